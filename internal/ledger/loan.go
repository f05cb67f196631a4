package ledger

// A pod may use room that others' guarantees keep idle, where draining pods will give it back:
//
//	staying pods   must fit the guarantees
//	all live pods  must fit the limit
//	on loan        at most half of the idle room
//
// A pooler's loan counts only as held. So guarantees, steps and sizes are decided as if there were none.

// idle is what the entry's guarantee keeps for pods that do not exist. The place of one that is at the gate or on its way there is not idle, so no loan overtakes it.
func (e *Entry) idle() int {
	return Guarantee{max(0, e.Guarantee.Pods-max(len(e.Pods)+e.Waiting, e.Wanted)), e.Guarantee.Connections}.Cost()
}

// Lent is what the guarantees lack only until the draining pods have stopped.
func (l *Limit) Lent() int { return max(0, l.reserved-max(l.Max, l.afterDrain)) }

// lendable is how far a new pod may raise what the entry reserves, given that
// so much of that is a place which the entry's own draining pods will leave.
func (a *Account) lendable(e *Entry, place int) int {
	return a.least(e, func(l *Limit) int { return min(l.Free()+(l.idle-e.idle())/2, place+l.freeAfterDrain()) })
}

// borrowable is the most for a new pod whose place in the guarantee a draining one still has; 0 for any other.
func (a *Account) borrowable(e *Entry) int {
	most := a.lendable(e, e.Guarantee.Connections)
	if e.podsWithout(draining) >= e.Guarantee.Pods || most < e.Guarantee.Connections || a.ShortFor(e) {
		return 0
	}
	return most
}

// Unheld is what no live pod holds under an entry's limits. It leaves out those where
// an overdraft is such that even the end of every drain and loan would not make the room that is needed.
func (a *Account) Unheld(e *Entry, needed int) int {
	return a.least(e, func(l *Limit) int {
		if l.held-l.draining-l.borrowed+needed > l.Max {
			return largestCost
		}
		return l.Max - l.held
	})
}

// Borrowed is what poolers hold of the limit on loan.
func (l *Limit) Borrowed() int { return l.borrowed }

// LoanFor is the most that a pooler may have on loan: half of the room that no
// pod holds as its own or awaits, less the other loans.
func (a *Account) LoanFor(e *Entry, awaited func(*Limit) int) int {
	return max(0, a.least(e, func(l *Limit) int {
		idle := l.Max - l.held + l.borrowed + l.Lent() - awaited(l)
		return idle/2 - l.Lent() - (l.borrowed - e.Borrowed)
	}))
}

// Unused is what no live pod holds under all of an entry's limits.
func (a *Account) Unused(e *Entry) int {
	return a.least(e, func(l *Limit) int { return l.Max - l.held })
}
