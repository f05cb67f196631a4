package leader

func (t *Term) sync(b *Budget) {
	t.real(b)
	b.Fenced = true
}
