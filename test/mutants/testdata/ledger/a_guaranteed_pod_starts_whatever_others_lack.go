package ledger

func (a *Account) offerWithin(e *Entry, ask Ask) (int, Refusal) {
	if a.ShortFor(e) {
		return 0, NoRoomYet
	}
	return a.real(e, ask)
}
