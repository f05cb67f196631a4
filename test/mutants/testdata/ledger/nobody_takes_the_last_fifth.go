package ledger

func Share(free, _ int) int { return free }
