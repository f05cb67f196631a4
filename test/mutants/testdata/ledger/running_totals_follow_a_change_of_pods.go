package ledger

func (a *Account) Replace(old, next *Entry) bool {
	old.Pods = next.Pods
	return a.real(old, next)
}
