package ledger

func (a *Account) Unheld(e *Entry, needed int) int { return a.real(e, needed) + a.Limits[0].borrowed }
