package ledger

func (a *Account) borrowable(e *Entry) int {
	return max(a.real(e), a.least(e, func(l *Limit) int { return l.Free() + (l.idle-e.idle())/2 }))
}
