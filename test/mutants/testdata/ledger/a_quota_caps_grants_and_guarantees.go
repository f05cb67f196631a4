package ledger

func (a *Account) FreeFor(*Entry) int { return a.Limits[0].Free() }
