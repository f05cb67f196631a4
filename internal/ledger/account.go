package ledger

import (
	"iter"
	"slices"

	"github.com/poolbudget/poolbudget/internal/plan"
)

// Account is a capacity and what draws on it.
type Account struct {
	Capacity int
	// Quotas holds each quota's maximum.
	Quotas  []int
	Entries []*Entry

	// Limits is set by Admit: the capacity, and then each quota.
	Limits []Limit
}

// Limit is the capacity or a quota. Every rule of the ledger holds for both alike.
type Limit struct {
	Max int
	// Quota is the quota's index, or -1 for the capacity.
	Quota int

	floor, held                 int
	free, spare                 int
	freeRecorded, freeRecording int
	// freeAtGoals is what would be free if every guarantee had risen.
	freeAtGoals int
}

// Counts reports whether the entry counts against the limit.
func (l *Limit) Counts(e *Entry) bool { return l.Quota < 0 || slices.Contains(e.Quotas, l.Quota) }

// Free is what no pod holds and no guarantee needs; below 0 in an overdraft.
func (l *Limit) Free() int { return l.free }

// Spare is what the plan has no use for either.
func (l *Limit) Spare() int { return max(0, l.spare) }

// Short reports whether a guarantee lacks room under the limit.
func (l *Limit) Short() bool { return l.free < 0 || l.freeAtGoals < 0 }

// LimitsOf yields the limits that an entry counts against.
func (a *Account) LimitsOf(e *Entry) iter.Seq[*Limit] {
	return func(yield func(*Limit) bool) {
		if !yield(&a.Limits[0]) {
			return
		}
		for _, quota := range e.Quotas {
			if !yield(&a.Limits[1+quota]) {
				return
			}
		}
	}
}

// least is the smallest of some figure over an entry's limits.
func (a *Account) least(e *Entry, figure func(*Limit) int) int {
	least := figure(&a.Limits[0])
	for limit := range a.LimitsOf(e) {
		least = min(least, figure(limit))
	}
	return least
}

// FreeFor is what is free under all of an entry's limits.
func (a *Account) FreeFor(e *Entry) int { return a.least(e, (*Limit).Free) }

// Reserved is what the entry's pods and its guarantee keep from the others.
func (e *Entry) Reserved() int { return e.reservedAt(e.Guarantee) }

// ShortFor reports whether a guarantee lacks room under any of an entry's limits.
func (a *Account) ShortFor(e *Entry) bool {
	return a.least(e, func(l *Limit) int { return min(l.free, l.freeAtGoals) }) < 0
}

// Held is what all live pods may open.
func (a *Account) Held() int {
	held := 0
	for _, e := range a.Entries {
		held += e.Held()
	}
	return held
}

// Shortfall is the room that the guarantees will still lack under a limit once every leaving pod has gone.
func (a *Account) Shortfall(limit *Limit) int {
	if !limit.Short() {
		return 0
	}
	needed := 0
	var staying []Pod
	for _, e := range a.Entries {
		if limit.Counts(e) {
			staying = e.staying(staying[:0])
			needed = plan.Total(needed, 1, reserved(staying, e.Goal))
		}
	}
	return max(0, needed-limit.Max)
}

// less subtracts a cost from what is left. An absurd input stays far below 0 instead of wrapping.
func less(left, cost int) int { return max(left-cost, -plan.Huge) }
