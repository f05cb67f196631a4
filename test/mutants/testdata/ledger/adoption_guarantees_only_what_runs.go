package ledger

func (e *Entry) adopted() Guarantee {
	had := e.real()
	if had != e.InFlight {
		had.Pods = e.Floor.Pods
	}
	return had
}
