package ledger

func (a *Account) lendable(e *Entry, place int) int {
	return a.least(e, func(l *Limit) int { return min(l.Free()+l.idle-e.idle(), place+l.freeAfterDrain()) })
}
