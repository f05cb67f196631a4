package ledger

import (
	"cmp"
	"slices"

	"github.com/poolbudget/poolbudget/internal/plan"
)

// Admit decides whose floors count. A change that got past admission although
// it does not fit is left out, and keeps the guarantee that it had.
func (a *Account) Admit() {
	total, quotas := 0, make([]int, len(a.Quotas))
	count := func(e *Entry, cost int) {
		total = plan.Total(total, 1, cost)
		for _, quota := range e.Quotas {
			quotas[quota] = plan.Total(quotas[quota], 1, cost)
		}
	}
	var asking []*Entry
	for _, e := range a.Entries {
		e.Admitted = e.Floor.Cost() <= e.Recording.Cost()
		count(e, min(e.Floor.Cost(), e.Recording.Cost()))
		if !e.Admitted {
			asking = append(asking, e)
		}
	}
	slices.SortStableFunc(asking, bySeniority)
	for _, e := range asking {
		rise := e.Floor.Cost() - e.Recording.Cost()
		overQuota := slices.ContainsFunc(e.Quotas, func(quota int) bool { return quotas[quota]+rise > a.Quotas[quota] })
		if e.Admitted = total+rise <= a.Capacity && !overQuota; e.Admitted {
			count(e, rise)
		}
	}
}

// Counted is what the entry takes of the capacity at its floor.
func (e *Entry) Counted() int {
	if e.Admitted {
		return e.Floor.Cost()
	}
	return e.Recording.Cost()
}

// bySeniority puts those first that were admitted before, so that none loses its place to a later change.
func bySeniority(a, b *Entry) int {
	if a.Rising != b.Rising {
		if a.Rising {
			return -1
		}
		return 1
	}
	return cmp.Compare(a.Seniority, b.Seniority)
}
