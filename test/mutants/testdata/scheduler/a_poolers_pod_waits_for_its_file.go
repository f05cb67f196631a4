package scheduler

func (p *pass) fileCost(o *offer) (int, bool) {
	cost, _ := p.real(o)
	return cost, true
}
