package ledger

import (
	"cmp"
	"slices"

	"github.com/poolbudget/poolbudget/internal/plan"
)

// Admit decides whose floors count. A change that got past admission although
// it does not fit is left out, and keeps the guarantee that it had.
func (a *Account) Admit() {
	a.Limits = []Limit{{Max: a.Capacity, Quota: -1}}
	for i, most := range a.Quotas {
		a.Limits = append(a.Limits, Limit{Max: most, Quota: i})
	}
	count := func(e *Entry, cost int) {
		for limit := range a.LimitsOf(e) {
			limit.floor = plan.Total(limit.floor, 1, cost)
		}
	}
	var asking []*Entry
	for _, e := range a.Entries {
		e.had = e.adopted()
		e.Admitted = e.Floor.Cost() <= e.had.Cost()
		count(e, min(e.Floor.Cost(), e.had.Cost()))
		if !e.Admitted {
			asking = append(asking, e)
		}
	}
	slices.SortStableFunc(asking, bySeniority)
	for _, e := range asking {
		rise := e.Floor.Cost() - e.had.Cost()
		if e.Admitted = rise <= a.least(e, func(l *Limit) int { return l.Max - l.floor }); e.Admitted {
			count(e, rise)
		}
	}
}

// adopted guarantees what already runs and what that needs to roll, room or
// not: nothing that runs is starved. Anything more rises as anyone's does.
func (e *Entry) adopted() Guarantee {
	had := e.Recording
	runs := Guarantee{min(e.Floor.Pods, e.Running.Pods+e.Surge), min(max(e.Floor.Connections, e.Former), e.Running.Connections)}
	switch {
	case e.Running.Pods == 0 || e.Floor.Cost() == 0:
		return had
	case had.Pods == 0:
		return runs
	// Once it has joined, the surge comes only with pods beyond the guarantee. Else each use of it would earn another.
	case min(e.Floor.Pods, e.Running.Pods) > had.Pods, e.Joining && runs.Pods > had.Pods:
		return Guarantee{runs.Pods, max(runs.Connections, had.Connections)}
	// Its floor has risen, and its pods already run above the old one: it trades the places that it does not use.
	case min(runs.Connections, e.Floor.Connections) > had.Connections:
		runs.Connections = min(runs.Connections, e.Floor.Connections)
		return Guarantee{max(min(had.Pods, runs.Pods), had.Cost()/runs.Connections), runs.Connections}
	}
	return had
}

// Counted is what the entry takes of the capacity at its floor.
func (e *Entry) Counted() int {
	if e.Admitted {
		return e.Floor.Cost()
	}
	return e.had.Cost()
}

// bySeniority puts those first that were admitted before, so that none loses its place to a later change.
// Where the status is lost, one that runs in full was admitted, and one that is held back may not have been.
func bySeniority(a, b *Entry) int {
	rank := func(e *Entry) int {
		switch {
		case e.Rising:
			return 0
		case e.Running.Pods > 0 && !e.HeldBack:
			return 1
		}
		return 2
	}
	return cmp.Or(rank(a)-rank(b), cmp.Compare(a.Seniority, b.Seniority))
}
