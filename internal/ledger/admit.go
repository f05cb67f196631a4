package ledger

import (
	"cmp"
	"slices"
)

// Admit decides whose floors count. A change that got past admission although
// it does not fit is left out, and keeps the guarantee that it had.
func (a *Account) Admit() {
	a.Limits = []Limit{{Max: a.Capacity, Quota: -1}}
	for i, most := range a.Quotas {
		a.Limits = append(a.Limits, Limit{Max: most, Quota: i})
	}
	add := func(e *Entry, cost int) {
		for limit := range a.LimitsOf(e) {
			limit.floors += cost
		}
	}
	var asking []*Entry
	for i, e := range a.Entries {
		e.index, e.had = i, e.adopted()
		add(e, min(e.Floor.Cost(), e.hadForSpec()))
		if e.Admitted = !e.asks(); !e.Admitted {
			asking = append(asking, e)
		}
	}
	slices.SortFunc(asking, bySeniority)
	for _, e := range asking {
		e.Admitted = true
		for limit := range a.LimitsOf(e) {
			e.Admitted = e.Admitted && limit.Fits(e.Floor.Cost(), limit.Others(e.hadForSpec()))
		}
		if e.Admitted {
			add(e, e.Floor.Cost()-e.hadForSpec())
		}
	}
	for _, e := range asking {
		if !e.Admitted {
			add(e, a.Counted(e)-e.hadForSpec())
		}
	}
}

// Fits is the rule that admission, the ledger, the conditions and the plugin all go by.
func (l *Limit) Fits(floor, others int) bool { return floor <= l.Max-others }

// Others is what the entries count against the limit, less one that counts so much.
func (l *Limit) Others(own int) int { return l.floors - own }

func (e *Entry) asks() bool { return e.Floor.Cost() > e.hadForSpec() }

// hadForSpec is the cost of the guarantee that it had, less an autoscaler's steps: who is admitted depends on specs alone.
func (e *Entry) hadForSpec() int {
	if max(e.Scaled, e.Greatest) > e.Floor.Pods {
		return Guarantee{min(e.had.Pods, e.Floor.Pods), e.had.Connections}.Cost()
	}
	return e.had.Cost()
}

// adopted guarantees what already runs and what that needs to roll, room or
// not: nothing that runs is starved. Anything more rises as anyone's does.
func (e *Entry) adopted() Guarantee {
	had, wanted := e.InFlight, max(e.Floor.Pods, e.Scaled)
	runs := Guarantee{min(wanted, e.Ungranted.Running.Pods+e.Ungranted.Surge), min(max(e.Floor.Connections, e.OldTemplateFloor), e.Ungranted.Running.Connections)}
	switch {
	case e.Ungranted.Running.Pods == 0 || e.Floor.Cost() == 0:
		return had
	case had.Pods == 0:
		return runs
	// Once it has joined, the surge comes only with pods beyond the guarantee. Else each use of it would earn another.
	case min(wanted, e.Ungranted.Running.Pods) > had.Pods, e.Ungranted.Joining && runs.Pods > had.Pods:
		return Guarantee{runs.Pods, max(runs.Connections, had.Connections)}
	// Its floor has risen, and its pods already run above the old one: it trades the places that it does not use.
	case min(runs.Connections, e.Floor.Connections) > had.Connections:
		runs.Connections = min(runs.Connections, e.Floor.Connections)
		return Guarantee{max(min(had.Pods, runs.Pods), had.Cost()/runs.Connections), runs.Connections}
	}
	return had
}

// Counted is what an entry counts against the floors. One that is not admitted counts as its guarantee, so that it locks nobody out.
func (a *Account) Counted(e *Entry) int {
	if e.Admitted || a.Unenforced {
		return e.Floor.Cost()
	}
	return e.hadForSpec()
}

// bySeniority puts those first that were admitted before, so that none loses its place to a later change.
// Where the status is lost, one that runs in full was admitted, and one that is held back may not have been.
func bySeniority(a, b *Entry) int {
	rank := func(e *Entry) int {
		switch {
		case e.Pending:
			return 0
		case e.Ungranted.Running.Pods > 0 && !e.Ungranted.HeldBack:
			return 1
		}
		return 2
	}
	return cmp.Or(rank(a)-rank(b), cmp.Compare(a.Seniority, b.Seniority), a.index-b.index)
}
