package ledger

func (*Account) Unheld(*Entry, int) int { return largestCost }
