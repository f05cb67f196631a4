package ledger

import (
	"slices"
	"sort"

	"github.com/poolbudget/poolbudget/internal/plan"
)

// Settle moves each guarantee toward its floor: down at once, and up only out of what is free.
func (a *Account) Settle() {
	goals := make([]int, len(a.Limits))
	for _, e := range a.Entries {
		e.fall()
		for limit := range a.LimitsOf(e) {
			goals[1+limit.Quota] = plan.Total(goals[1+limit.Quota], 1, e.Goal.Cost())
		}
	}
	var short []*Entry
	for _, e := range a.Entries {
		if e.Yielding && a.least(e, func(l *Limit) int { return l.Max - goals[1+l.Quota] }) < 0 {
			// Two rollouts could each keep the room that the other waits for.
			e.Former = 0
			e.fall()
		}
		if e.Short() {
			short = append(short, e)
		}
	}
	a.balance()
	slices.SortStableFunc(short, bySeniority)
	for _, e := range short {
		a.rise(e)
	}
	if len(short) > 0 {
		a.balance()
	}
	for _, e := range a.Entries {
		if e.Shared && e.Admitted && !e.Short() && !a.ShortFor(e) {
			a.widen(e)
			a.balance()
		}
	}
}

// fall drops whatever the entry no longer needs.
func (e *Entry) fall() {
	former := e.Former
	if e.Shared {
		former = e.Planned
	}
	e.Goal = Guarantee{e.Floor.Pods, max(e.Floor.Connections, min(former, e.had.Connections))}
	if e.Floor.Connections == 0 && former > 0 {
		// It has left this account, but its rollout has not ended.
		e.Goal.Pods = e.had.Pods
	}
	e.Guarantee = Guarantee{min(e.had.Pods, e.Goal.Pods), min(e.had.Connections, e.Goal.Connections)}
	if !e.Admitted {
		e.Goal = e.Guarantee
	} else if e.Goal.Pods > 0 && e.Goal.Connections > e.had.Connections && e.Goal.Cost() <= e.had.Cost() {
		// Fewer, larger pods: it trades what it has in one step, since in an overdraft nothing that it gave up would come back.
		e.Guarantee = e.had
	}
}

// rise raises first f, then g.
func (a *Account) rise(e *Entry) {
	if e.Goal.Connections > max(e.Floor.Connections, e.Planned) && !a.affords(e, e.Goal) {
		// More pods at the former floor are more than the plan makes room for.
		e.Goal.Connections = e.Floor.Connections
	}
	wider := Guarantee{min(e.Guarantee.Pods, e.Goal.Pods), e.Goal.Connections}
	if !a.affords(e, wider) {
		return
	}
	a.move(e, wider)
	free := a.FreeFor(e)
	pods := max(wider.Pods, len(e.Pods)) + free/wider.Connections
	if free < 0 { // the place of a draining pod goes to end the overdraft
		pods = max(wider.Pods, len(e.staying(nil)))
	}
	a.move(e, Guarantee{min(e.Goal.Pods, pods), wider.Connections})
}

// widen gives pods that share one size as much of the plan as there is room for in all of them.
func (a *Account) widen(e *Entry) {
	g := e.Guarantee
	g.Connections += sort.Search(max(0, e.Planned-g.Connections), func(more int) bool {
		return !a.affords(e, Guarantee{g.Pods, g.Connections + more + 1})
	})
	a.move(e, g)
	e.Goal = g
}

func (a *Account) affords(e *Entry, g Guarantee) bool {
	return e.reservedAt(g)-e.reservedAt(e.Guarantee) <= max(0, a.FreeFor(e))
}

func (a *Account) move(e *Entry, g Guarantee) {
	added := e.reservedAt(g) - e.reservedAt(e.Guarantee)
	for limit := range a.LimitsOf(e) {
		limit.free -= added
	}
	e.Guarantee = g
}

// balance works out what is left under each limit.
func (a *Account) balance() {
	for i := range a.Limits {
		l := &a.Limits[i]
		l.held, l.free, l.spare, l.freeRecorded, l.freeRecording, l.freeAtGoals = 0, l.Max, l.Max, l.Max, l.Max, l.Max
	}
	for _, e := range a.Entries {
		now := e.reservedAt(e.Guarantee)
		under := func(g Guarantee) int {
			if g == e.Guarantee {
				return now
			}
			return e.reservedAt(g)
		}
		held, claimed, recorded, recording, atGoal := e.Held(), e.claimed(), under(e.Recorded), under(e.Recording), under(e.Goal)
		for l := range a.LimitsOf(e) {
			l.held, l.free, l.spare = l.held+held, less(l.free, now), less(l.spare, claimed)
			l.freeRecorded, l.freeRecording, l.freeAtGoals = less(l.freeRecorded, recorded), less(l.freeRecording, recording), less(l.freeAtGoals, atGoal)
		}
	}
}
