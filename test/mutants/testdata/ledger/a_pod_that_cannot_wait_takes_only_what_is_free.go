package ledger

func (a *Account) offerBeyond(e *Entry, ask Ask) (int, Refusal) {
	if cost, refusal := a.real(e, ask); refusal == Offered || !ask.Pressing || ask.Floor > a.Capacity-a.Held() {
		return cost, refusal
	}
	return ask.Floor, Offered
}
