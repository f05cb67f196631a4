package ledger

func (a *Account) rise(e *Entry) { a.move(e, e.Goal) }
