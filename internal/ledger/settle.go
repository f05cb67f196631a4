package ledger

import (
	"slices"
	"sort"

	"github.com/poolbudget/poolbudget/internal/plan"
)

// Settle moves each guarantee toward its floor: down at once, and up only out of what is free.
func (a *Account) Settle() {
	goals := 0
	for _, e := range a.Entries {
		e.fall()
		goals = plan.Total(goals, 1, e.Goal.Cost())
	}
	var short []*Entry
	used := 0
	for _, e := range a.Entries {
		if e.Yielding && goals > a.Capacity {
			// Two rollouts could each keep the room that the other waits for.
			e.Former = 0
			e.fall()
		}
		e.adopt()
		used = plan.Total(used, 1, e.reservedAt(e.Guarantee))
		if e.Short() {
			short = append(short, e)
		}
	}
	a.free = a.Capacity - used

	slices.SortStableFunc(short, bySeniority)
	a.rising = false
	for _, e := range short {
		a.rise(e)
		a.rising = a.rising || e.Short()
	}
	for _, e := range a.Entries {
		if e.Shared && e.Admitted && !a.Short() {
			a.widen(e)
		}
	}
	a.balance()
}

// fall drops whatever the entry no longer needs.
func (e *Entry) fall() {
	former := e.Former
	if e.Shared {
		former = e.Planned
	}
	e.Goal = Guarantee{e.Floor.Pods, max(e.Floor.Connections, min(former, e.Recording.Connections))}
	if e.Floor.Connections == 0 && former > 0 {
		// It has left this account, but its rollout has not ended.
		e.Goal.Pods = e.Recording.Pods
	}
	e.Guarantee = Guarantee{min(e.Recording.Pods, e.Goal.Pods), min(e.Recording.Connections, e.Goal.Connections)}
	if !e.Admitted {
		e.Goal = e.Guarantee
	} else if e.Goal.Pods > 0 && e.Goal.Connections > e.Recording.Connections && e.Goal.Cost() <= e.Recording.Cost() {
		// Fewer, larger pods: it trades what it has in one step, since in an overdraft nothing that it gave up would come back.
		e.Guarantee = e.Recording
	}
}

// adopt guarantees what already runs, room or not: nothing that runs is starved.
func (e *Entry) adopt() {
	if !e.Adopting || e.Floor.Cost() == 0 {
		return
	}
	if e.Recording.Pods > 0 && !e.Ungated {
		// It was adopted before: further pods wait for room, like anyone's.
		e.Guarantee.Pods = max(e.Guarantee.Pods, min(e.Floor.Pods, len(e.staying(nil))))
		e.Goal.Pods = max(e.Goal.Pods, min(e.Floor.Pods, e.Guarantee.Pods))
		return
	}
	e.Goal.Connections = max(e.Goal.Connections, e.Floor.Connections)
	if e.Admitted || e.Recording.Pods == 0 {
		e.Goal.Pods = e.Floor.Pods
	} else {
		e.Goal.Pods = max(e.Goal.Pods, min(e.Floor.Pods, len(e.Pods)))
	}
	e.Guarantee = e.Goal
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
	pods := max(wider.Pods, len(e.Pods)) + a.free/wider.Connections
	if a.free < 0 { // the place of a draining pod goes to end the overdraft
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
	return e.reservedAt(g)-e.reservedAt(e.Guarantee) <= max(0, a.free)
}

func (a *Account) move(e *Entry, g Guarantee) {
	a.free -= e.reservedAt(g) - e.reservedAt(e.Guarantee)
	e.Guarantee = g
}

func (a *Account) balance() {
	claimed, recorded, recording := 0, 0, 0
	a.quotaSpare = slices.Clone(a.Quotas)
	for _, e := range a.Entries {
		claim := e.claimed()
		claimed = plan.Total(claimed, 1, claim)
		recorded = plan.Total(recorded, 1, e.reservedAt(e.Recorded))
		recording = plan.Total(recording, 1, e.reservedAt(e.Recording))
		for _, quota := range e.Quotas {
			a.quotaSpare[quota] = max(-1, a.quotaSpare[quota]-claim)
		}
	}
	a.spare, a.freeRecorded, a.freeRecording = a.Capacity-claimed, a.Capacity-recorded, a.Capacity-recording
}
