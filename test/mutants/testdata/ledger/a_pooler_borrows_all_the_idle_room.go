package ledger

func (a *Account) LoanFor(e *Entry, awaited func(*Limit) int) int { return 2 * a.real(e, awaited) }
