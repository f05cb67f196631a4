package ledger

func (*Account) takeSteps() {}
