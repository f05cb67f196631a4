package recommend

import (
	"cmp"
	"fmt"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/driver"
	"github.com/poolbudget/poolbudget/internal/observe/history"
)

// client is what one claim selects, which is nearly always one workload.
type client struct {
	workloads []seen
	// use is that of all of them, and floor what they count in the budget so far.
	use    history.Use
	joined bool
	floor  int
	// spec is the declaration that the sizes go into.
	spec  v1alpha1.PoolClaimSpec
	pools []direct
	// claim is nil if none can be proposed.
	claim *v1alpha1.PoolClaim
	notes []string

	// leastMax keeps each max to what its running pods may open.
	leastMax bool
	// guaranteed is the replicas of the last proposal.
	guaranteed int
}

// direct is a pool that connects to the server itself.
type direct struct {
	// index is its place in the spec, and place that among the pools on this budget.
	index, place int
	// today is 0 if it is unknown. least is the smallest that it works at, and ceiling its declared max.
	today, least, ceiling int
	counted               bool
	// min and max are those of the last proposal.
	min, max int
}

func (c *client) note(format string, args ...any) {
	c.notes = append(c.notes, fmt.Sprintf(format, args...))
}

func processesOf(pool v1alpha1.Pool) int {
	return cmp.Or(int(pool.Processes), driver.DefaultProcesses(pool.Driver))
}

// propose chooses the sizes. With guarantee, an autoscaled workload is promised the replicas that carry its load at those.
func (c *client) propose(percentile float64, guarantee bool) {
	spec, inPod := c.spec.DeepCopy(), 0
	for i := range c.pools {
		p := &c.pools[i]
		pool := &spec.Pools[p.index]
		c.size(p, *pool, percentile)
		inPod += p.min * processesOf(*pool)
		if !p.counted {
			pool.Min, pool.Max, pool.Size = int32(p.min), int32(p.max), 0
		} else if !c.joined {
			pool.Size = int32(p.min)
		}
	}
	for _, w := range c.workloads {
		if scaling := w.Peak.Range; !scaling.Of.IsZero() && guarantee && inPod > 0 {
			replicas := min(scaling.Max, max(w.use.Pods.Usual(), ceilDiv(w.use.Total.Percentile(percentile), inPod)))
			if replicas > max(1, scaling.Min) {
				spec.GuaranteedReplicas = max(spec.GuaranteedReplicas, int32(replicas))
			}
		}
	}
	c.guaranteed = int(spec.GuaranteedReplicas)
	if c.claim != nil {
		c.claim.Spec = *spec
	}
}

// size takes the whole pod's use for each of its pools, since the server cannot tell them apart.
func (c *client) size(p *direct, pool v1alpha1.Pool, percentile float64) {
	processes := processesOf(pool)
	if p.counted {
		if p.min = p.today; p.min == 0 {
			p.min = max(1, ceilDiv(c.use.Open, processes)-int(pool.Overflow))
		}
		p.max = p.min
		return
	}
	today := p.today
	if c.use.SaturatedFor() > 0 { // at a size that may not be today's
		today = 0
	}
	p.min = Min(c.use, percentile, today, processes)
	if len(c.pools) > 1 && today > 0 && c.fullFor(c.use) == 0 {
		p.min = min(p.min, today)
	}
	p.min = max(p.min, p.least)
	// Running pods count at max until they are replaced, so it must cover what they may open.
	p.max = max(p.min, p.ceiling, p.today, ceilDiv(min(c.use.AtMost, c.use.Open), processes))
	if !c.leastMax {
		p.max = max(p.max, 2*p.min)
	}
}
