package ledger

import (
	"iter"
	"slices"
)

// Account is a capacity and what draws on it.
type Account struct {
	Capacity int
	// Quotas holds each quota's maximum.
	Quotas  []int
	Entries []*Entry
	// Unenforced is set when every floor counts, admitted or not, and every pod gets what it wishes.
	Unenforced bool

	// Limits is set by Admit: the capacity, and then each quota.
	Limits []Limit
	// unsettled holds, by seniority, the entries whose guarantees depend on what is free.
	unsettled []*Entry
}

// Limit is the capacity or a quota. Every rule of the ledger holds for both alike.
type Limit struct {
	Max int
	// Quota is the quota's index, or -1 for the capacity.
	Quota int

	// The running totals of its entries: their floors, what their pods hold, their goals, and the larger of reserved and planned.
	floors, held, goals, claimed int
	// What they reserve under their guarantees, and once all have risen. short counts those that have not.
	reserved, reservedAtGoals, short int
	// What they reserve once the draining pods have stopped: under their guarantees, and under those of the two statuses.
	afterDrain, afterDrainPersisted, afterDrainInFlight int
	// What those pods hold, what poolers have borrowed, and what the guarantees keep idle.
	draining, borrowed, idle int
}

// count adds an entry to the running totals, or with a sign of -1 takes it out.
func (a *Account) count(e *Entry, sign int) {
	reserved := e.Reserved()
	claimed, short := reserved, 0
	if e.Admitted {
		claimed = max(reserved, Guarantee{e.Floor.Pods, e.Planned}.Cost())
	}
	if e.Short() {
		short = 1
	}
	for l := range a.LimitsOf(e) {
		l.held += sign * (e.Held() + e.Borrowed)
		l.borrowed += sign * e.Borrowed
		l.goals += sign * e.Goal.Cost()
		l.claimed += sign * claimed
		l.reserved += sign * reserved
		l.reservedAtGoals += sign * e.reservedAt(e.Goal)
		l.short += sign * short
		l.afterDrain += sign * e.reservedAfterDrain(e.Guarantee)
		l.afterDrainPersisted += sign * e.reservedAfterDrain(e.Persisted)
		l.afterDrainInFlight += sign * e.reservedAfterDrain(e.InFlight)
		l.draining += sign * (e.Held() - e.reservedAfterDrain(Guarantee{}))
		l.idle += sign * e.idle()
	}
}

// change keeps the totals true across a change to an entry.
func (a *Account) change(e *Entry, change func()) {
	a.count(e, -1)
	change()
	a.count(e, 1)
}

// Counts reports whether the entry counts against the limit.
func (l *Limit) Counts(e *Entry) bool { return l.Quota < 0 || slices.Contains(e.Quotas, l.Quota) }

// Free is what no pod holds and no guarantee needs; below 0 in an overdraft, and during a loan.
func (l *Limit) Free() int { return l.Max - l.reserved }

// Held is what its live pods may open.
func (l *Limit) Held() int { return l.held }

// Spare is what the plan has no use for either.
func (l *Limit) Spare() int { return max(0, l.Max-l.claimed) }

// Short reports whether a guarantee lacks room under the limit.
func (l *Limit) Short() bool { return l.afterDrain > l.Max || l.short > 0 && l.reservedAtGoals > l.Max }

// Overdrawn reports whether pods may hold more than the limit now, or could once the draining ones have stopped.
func (l *Limit) Overdrawn() bool { return max(l.held, l.afterDrain) > l.Max }

func (l *Limit) freeAfterDrain() int { return l.Max - l.afterDrain }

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
func (a *Account) ShortFor(e *Entry) bool { return a.any(e, (*Limit).Short) }

// OverdrawnFor reports whether any of an entry's limits is overdrawn.
func (a *Account) OverdrawnFor(e *Entry) bool { return a.any(e, (*Limit).Overdrawn) }

func (a *Account) any(e *Entry, holds func(*Limit) bool) bool {
	return holds(&a.Limits[0]) || slices.ContainsFunc(e.Quotas, func(quota int) bool { return holds(&a.Limits[1+quota]) })
}

// Held is what all live pods may open.
func (a *Account) Held() int { return a.Limits[0].held }

// Shortfall is the room that the guarantees will still lack under a limit once every leaving pod has gone.
func (a *Account) Shortfall(limit *Limit) int {
	if !limit.Short() {
		return 0
	}
	needed := 0
	for _, e := range a.Entries {
		if limit.Counts(e) {
			needed += e.ReservedByStaying(e.Goal)
		}
	}
	return max(0, needed-limit.Max)
}
