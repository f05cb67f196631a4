package ledger

// Refusal says why a pod must wait.
type Refusal int

// The refusals.
const (
	// Offered is no refusal.
	Offered Refusal = iota
	// NotAdmitted: the workload asks for more than fits, and this pod is beyond what it had.
	NotAdmitted
	// NoRoomYet: the workload's guarantee waits for room.
	NoRoomYet
	// NoSpare: the pod is beyond its workload's guarantee, and too little is spare.
	NoSpare
	// NoSpareInQuota: the same within one of its quotas.
	NoSpareInQuota
	// Overdrawn: the pod replaces none, and would take what is held past a limit.
	Overdrawn
	// KeptForTraffic: the places that are left belong to a revision that takes traffic.
	KeptForTraffic
	// OnLoan: there is room for the pod, and draining pods or a pooler still hold it.
	OnLoan
	// Overstepped: the pod is of a step that there is no room for.
	Overstepped
)

// Ask is what a new pod needs.
type Ask struct {
	// Floor is the least that it should have, and it has no use for more than Wish.
	Floor, Wish int
	// Least is below Floor for a pod that had better start at its workload's earlier size than wait.
	Least int
	// Pressing is set when waiting costs availability, or no drain will end it.
	Pressing bool
	// Adds is set when it is one more than its workload ran, and not a replacement.
	Adds bool
	// Step is set for a pod beyond the guaranteed replicas of an autoscaled workload.
	Step bool
	// Behind is the number of places in the guarantee that other pods come first for.
	Behind int
}

// Offer says how many connections a new pod of the entry may have.
func (a *Account) Offer(e *Entry, ask Ask) (int, Refusal) {
	if ask.Step && (!a.leavesRoomToScale(e, ask.Wish) || !a.leavesRoomForStep(e, ask.Wish)) {
		ask.Wish = min(ask.Wish, max(ask.Floor, e.Floor.Connections))
	}
	switch {
	case a.Unenforced:
		return ask.Wish, Offered
	case ask.Behind > 0 && len(e.Pods)+ask.Behind >= e.Guarantee.Pods:
		return 0, KeptForTraffic
	case len(e.Pods) < e.Guarantee.Pods:
		return a.offerWithin(e, ask)
	case !e.Admitted:
		return 0, NotAdmitted
	case e.Short():
		return 0, NoRoomYet
	case e.Overstepped() && e.podsWithout(draining) >= e.Guarantee.Pods:
		return 0, Overstepped
	}
	cost, refusal := a.offerBeyond(e, ask)
	if refusal == Offered && cost > a.Unheld(e, cost) {
		return 0, OnLoan
	}
	return cost, refusal
}

func (a *Account) offerWithin(e *Entry, ask Ask) (int, Refusal) {
	room := e.Guarantee.Connections
	switch {
	case !e.Admitted:
	case !a.ShortFor(e):
		room += max(0, a.lendable(e, 0))
	case ask.Least < ask.Floor:
		room = max(room, min(ask.Floor, room+max(0, a.FreeFor(e))))
	}
	cost := min(ask.Wish, room)
	unheld := a.Unheld(e, min(cost, ask.Floor))
	switch {
	case room < ask.Least && !e.Admitted:
		return 0, NotAdmitted
	case room < ask.Least:
		return 0, NoRoomYet
	case unheld < min(cost, ask.Floor):
		return 0, OnLoan
	case ask.Adds && min(cost, unheld) > a.Unused(e):
		return 0, Overdrawn
	}
	return min(cost, unheld), Offered
}

func (a *Account) offerBeyond(e *Entry, ask Ask) (int, Refusal) {
	g, spare, loan := e.Guarantee, a.least(e, (*Limit).Spare), a.borrowable(e)
	if e.addedBy(ask.Wish, g) <= spare || ask.Wish <= loan {
		return ask.Wish, Offered
	}
	// Past the spare connections, it takes what neighbours' pods would have grown into, so no more than it must.
	smaller := min(ask.Wish, max(ask.Floor, spare))
	switch {
	case ask.Pressing && ask.Floor <= loan:
		return loan, Offered
	case ask.Pressing && g.Pods > 0 && !a.ShortFor(e) && e.addedBy(smaller, g) <= a.FreeFor(e):
		return smaller, Offered
	case spare < a.Limits[0].Spare():
		return 0, NoSpareInQuota
	}
	return 0, NoSpare
}

// Durable is the most that a new pod of the entry may have under the guarantees
// that a new leader might find in the status. For more, it waits for the next write.
func (a *Account) Durable(e *Entry) int {
	if a.Unenforced {
		return largestCost
	}
	return a.least(e, func(l *Limit) int {
		return min(e.mostUnder(e.Persisted, l.Max-l.afterDrainPersisted), e.mostUnder(e.InFlight, l.Max-l.afterDrainInFlight))
	})
}

func (e *Entry) mostUnder(g Guarantee, free int) int {
	switch {
	case e.podsWithout(draining) < g.Pods:
		return g.Connections + max(0, free)
	case g.Connections <= free:
		return free
	}
	return 0
}

// Take counts a new pod.
func (a *Account) Take(e *Entry, cost int) {
	a.change(e, func() { e.Pods, e.Waiting = append(e.Pods, Pod{Cost: cost}), max(0, e.Waiting-1) })
}
