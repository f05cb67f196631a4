package plan

import (
	"cmp"
	"slices"
	"sort"
)

// Growth is water filling. A pool's level is its cost for its weight, and the
// lowest pool grows next. Levels are counted in steps so fine that no pool
// grows twice within one, which holds while weights are below levelScale.
const levelScale = 1024

// candidate is a pool that may still grow.
type candidate struct {
	*Pool
	workload *Workload
	size     *int
}

func (c *candidate) cost() int { return c.workload.Peak * c.Cost(*c.size) }

// stepsBelow is how often the pool grows before its level reaches the given one.
func (c *candidate) stepsBelow(level int) int {
	gap := level*c.Weight - c.cost()*levelScale
	if gap <= 0 {
		return 0
	}
	step := c.workload.Peak * c.Processes * levelScale
	return min(c.Max-*c.size, (gap+step-1)/step)
}

// room is what is left under each limit.
type room struct {
	capacity, useful int
	quotas           []int
}

func (r *room) allows(c *candidate, steps int) bool {
	copies := steps * c.Processes
	for _, quota := range c.workload.Quotas {
		if copies*c.workload.Peak > r.quotas[quota] {
			return false
		}
	}
	return copies*c.workload.Peak <= r.capacity && copies*c.workload.Ceiling <= r.useful
}

func (r *room) take(c *candidate, steps int) {
	copies := steps * c.Processes
	for _, quota := range c.workload.Quotas {
		r.quotas[quota] -= copies * c.workload.Peak
	}
	r.capacity -= copies * c.workload.Peak
	r.useful -= copies * c.workload.Ceiling
}

// reaches reports whether there is room to raise every pool to the level.
func (r *room) reaches(pools []candidate, level int) bool {
	left := *r
	left.quotas = slices.Clone(r.quotas)
	for i := range pools {
		steps := pools[i].stepsBelow(level)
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
		pools = slices.DeleteFunc(pools, func(c candidate) bool { return *c.size == c.Max || !left.allows(&c, 1) })
		if len(pools) == 0 {
			return
		}
		top := 0
		for i := range pools {
			top = max(top, min(pools[i].workload.Peak*pools[i].Cost(pools[i].Max), pools[i].cost()+left.capacity)*levelScale)
		}
		level := sort.Search(top+1, func(level int) bool { return !left.reaches(pools, level+1) })

		var next []*candidate
		for i := range pools {
			c := &pools[i]
			steps := c.stepsBelow(level)
			left.take(c, steps)
			*c.size += steps
			if c.stepsBelow(level+1) > 0 {
				next = append(next, c)
			}
		}
		slices.SortStableFunc(next, func(a, b *candidate) int { return cmp.Compare(a.cost()*b.Weight, b.cost()*a.Weight) })
		for _, c := range next {
			if left.allows(c, 1) {
				left.take(c, 1)
				*c.size++
			}
		}
	}
}
