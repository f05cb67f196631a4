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
)

// Offer says how many connections a new pod of the entry may have. The pod
// needs at least floor, and has no use for more than wish.
func (a *Account) Offer(e *Entry, floor, wish int) (int, Refusal) {
	g := e.Guarantee
	within := len(e.Pods) < g.Pods
	if within {
		room := g.Connections
		if !a.Short() && e.Admitted {
			room += a.free
		}
		if floor <= room {
			return min(wish, room), Offered
		}
	}
	switch {
	case !e.Admitted:
		return 0, NotAdmitted
	case within || e.Short():
		return 0, NoRoomYet
	}
	added := e.addedBy(wish, g)
	if added > a.spare {
		return 0, NoSpare
	}
	for _, quota := range e.Quotas {
		if added > a.quotaSpare[quota] {
			return 0, NoSpareInQuota
		}
	}
	return wish, Offered
}

// Durable is the most that a new pod of the entry may have under the guarantees
// that a new leader might find in the status. For more, it waits for the next write.
func (a *Account) Durable(e *Entry) int {
	return min(e.mostUnder(e.Recorded, a.freeRecorded), e.mostUnder(e.Recording, a.freeRecording))
}

func (e *Entry) mostUnder(g Guarantee, free int) int {
	switch {
	case len(e.Pods) < g.Pods:
		return g.Connections + max(0, free)
	case g.Connections <= free:
		return free
	}
	return 0
}

// Take counts a new pod.
func (a *Account) Take(e *Entry, cost int) {
	a.free -= e.addedBy(cost, e.Guarantee)
	a.freeRecorded -= e.addedBy(cost, e.Recorded)
	a.freeRecording -= e.addedBy(cost, e.Recording)
	claimed := e.claimed()
	e.Pods = append(e.Pods, Pod{Cost: cost})
	claimed = e.claimed() - claimed
	a.spare -= claimed
	for _, quota := range e.Quotas {
		a.quotaSpare[quota] -= claimed
	}
}
