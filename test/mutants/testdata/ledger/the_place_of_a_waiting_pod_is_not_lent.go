package ledger

func (e *Entry) idle() int {
	return Guarantee{max(0, e.Guarantee.Pods-len(e.Pods)), e.Guarantee.Connections}.Cost()
}
