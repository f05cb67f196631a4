package plan

import (
	"cmp"
	"slices"
	"sort"
	"strings"
)

// level is a cost for a weight. Growth is water filling: the pool with the lowest level grows next.
type level struct{ cost, weight int }

// candidate is a pool that may still grow. It holds its own numbers, since the search for a level reads them ten times or more.
type candidate struct {
	workload *Workload
	size     *int
	// cost is the pool's in all pods at the peak. Each step adds perStep to that, and steadyPerStep between rollouts.
	cost, perStep, steadyPerStep int
	stepsLeft, weight            int
}

func candidateOf(w *Workload, pool *Pool, size *int) candidate {
	return candidate{
		workload: w, size: size, cost: w.Peak * pool.Cost(*size), perStep: w.Peak * pool.Processes, steadyPerStep: w.Ceiling * pool.Processes,
		stepsLeft: pool.Max - *size, weight: pool.Weight,
	}
}

// stepsBelow is how often the pool grows before its level reaches the given one.
func (c *candidate) stepsBelow(l level) int {
	gap, step := l.cost*c.weight-c.cost*l.weight, c.perStep*l.weight
	if gap <= 0 {
		return 0
	}
	return min(c.stepsLeft, (gap+step-1)/step)
}

func (c *candidate) grow(steps int, left *room) {
	left.take(c, steps)
	*c.size, c.cost, c.stepsLeft = *c.size+steps, c.cost+steps*c.perStep, c.stepsLeft-steps
}

// room is what is left under each limit.
type room struct {
	capacity, useful int
	quotas           []int
}

// quotasOf does not read the workload where there are none, as in most budgets.
func (r *room) quotasOf(c *candidate) []int {
	if len(r.quotas) == 0 {
		return nil
	}
	return c.workload.Quotas
}

func (r *room) allows(c *candidate, steps int) bool {
	for _, quota := range r.quotasOf(c) {
		if steps*c.perStep > r.quotas[quota] {
			return false
		}
	}
	return steps*c.perStep <= r.capacity && steps*c.steadyPerStep <= r.useful
}

func (r *room) take(c *candidate, steps int) {
	for _, quota := range r.quotasOf(c) {
		r.quotas[quota] -= steps * c.perStep
	}
	r.capacity -= steps * c.perStep
	r.useful -= steps * c.steadyPerStep
}

// reaches reports whether there is room to raise every pool to the level.
func (r *room) reaches(pools []candidate, l level) bool {
	left := *r
	left.quotas = slices.Clone(r.quotas)
	for i := range pools {
		steps := pools[i].stepsBelow(l)
		if !left.allows(&pools[i], steps) {
			return false
		}
		left.take(&pools[i], steps)
	}
	return true
}

// grow raises all pools together to the highest level that there is room for,
// and then those at that level one at a time, in order. Room only shrinks, so a
// pool that cannot grow once never can, and each round retires at least one.
func grow(pools []candidate, left *room) {
	for {
		pools = slices.DeleteFunc(pools, func(c candidate) bool { return c.stepsLeft == 0 || !left.allows(&c, 1) })
		if len(pools) == 0 {
			return
		}
		// Levels are counted at the greatest weight, so that no pool grows twice between two.
		top, weight := 0, 0
		for i := range pools {
			top, weight = max(top, pools[i].cost+min(pools[i].stepsLeft*pools[i].perStep, left.capacity)), max(weight, pools[i].weight)
		}
		cost := sort.Search(top*weight+1, func(cost int) bool { return !left.reaches(pools, level{cost + 1, weight}) })

		next := make([]*candidate, 0, len(pools))
		for i := range pools {
			c := &pools[i]
			c.grow(c.stepsBelow(level{cost, weight}), left)
			if c.stepsBelow(level{cost + 1, weight}) > 0 {
				next = append(next, c)
			}
		}
		slices.SortStableFunc(next, func(a, b *candidate) int {
			return cmp.Or(cmp.Compare(a.cost*b.weight, b.cost*a.weight), strings.Compare(a.workload.ID, b.workload.ID))
		})
		for _, c := range next {
			if left.allows(c, 1) {
				c.grow(1, left)
			}
		}
	}
}
