package ledger

func (l *Limit) Spare() int { return max(0, l.Free()) }
