package ledger

func (a *Account) Durable(e *Entry) int {
	return max(a.real(e), a.least(e, func(l *Limit) int { return e.mostUnder(e.InFlight, l.Max-l.afterDrainInFlight) }))
}
