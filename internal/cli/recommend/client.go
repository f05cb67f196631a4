package recommend

import (
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/cli/forecast"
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

func processesOf(pool v1alpha1.Pool) int { return max(1, int(pool.Processes)) }

// propose chooses the sizes. With guarantee, an autoscaled workload is promised the replicas that carry its load at those.
func (c *client) propose(percentile float64, guarantee bool) {
	spec, inPod := c.spec.DeepCopy(), 0
	for i := range c.pools {
		p := &c.pools[i]
		pool := &spec.Pools[p.index]
		c.size(p, *pool, percentile)
		if inPod += p.min * processesOf(*pool); !p.counted {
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
	if c.guaranteed = int(spec.GuaranteedReplicas); c.claim != nil {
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
	p.max = max(2*p.min, p.ceiling, p.today, ceilDiv(min(c.use.AtMost, c.use.Open), processes))
}

func brief(use history.Use) bool { return use.Last.Sub(use.First) < enough || use.Seen() < enoughSeen }

// fullFor is how long a pod had all of today's pools in use, or all of the smaller ones that it ran with.
func (c *client) fullFor(use history.Use) time.Duration {
	most := 0
	for _, p := range c.pools {
		if p.today == 0 {
			return use.SaturatedFor()
		}
		pool := c.spec.Pools[p.index]
		most += processesOf(pool) * (p.today + int(pool.Overflow))
	}
	if most == 0 {
		return 0
	}
	return max(use.InUse.Above(most-1), use.SaturatedFor())
}

// describe gives the last proposal with its evidence, and what the plan would have meant.
func (c *client) describe(plan forecast.Budget) (all []*Workload) {
	for _, w := range c.workloads {
		row := &Workload{
			Ref: w.Ref, Joined: c.joined, Seen: seconds(w.use.Seen()), FullFor: seconds(c.fullFor(w.use)), Pools: []Pool{},
			Replicas: Spread{w.use.Pods.Usual(), w.use.Pods.Peak}, InUse: Spread{w.use.InUse.Usual(), w.use.InUse.Peak},
		}
		c.judge(row, w.use)
		if row.Notes = append(row.Notes, c.notes...); c.claim != nil {
			row.Claim = c.claim.Name
		}
		if scaling := w.Peak.Range; !scaling.Of.IsZero() {
			row.GuaranteedReplicas = min(scaling.Max, max(1, scaling.Min, c.guaranteed))
		}
		c.replay(row, w.use, plan)
		all = append(all, row)
	}
	return all
}

// judge gives the least of the certainties that apply, and a note for each doubt.
func (c *client) judge(row *Workload, use history.Use) {
	row.Certainty = Sure
	doubt := func(applies bool, certainty Certainty, format string, args ...any) {
		if applies {
			row.Certainty, row.Notes = certainty, append(row.Notes, fmt.Sprintf(format, args...))
		}
	}
	doubt(4*use.AtMost > 5*use.InUse.Peak+4, Rough, "Up to %d were used between two readings, probably one after another. A rare burst may have been missed.", use.AtMost)
	doubt(use.Averaged, Rough, "Some connections came from the address of no pod, and are averaged over its pods.")
	doubt(len(c.pools) > 1, Rough, "The server cannot tell its pools apart, so each is sized for the whole pod.")
	doubt(row.FullFor > 0, Full, "Its pool was full for %s, so it may need more than was seen.", duration.HumanDuration(time.Duration(row.FullFor)*time.Second))
	if brief(use) {
		row.Certainty = Brief
	}
}

// replay holds the history against the plan.
func (c *client) replay(row *Workload, use history.Use, plan forecast.Budget) {
	var planned []forecast.Pool
	if i := slices.IndexFunc(plan.Workloads, func(w forecast.Workload) bool { return w.Ref == row.Ref }); i >= 0 {
		planned = plan.Workloads[i].Pools
	}
	least := 0
	for _, p := range c.pools {
		if p.min == 0 {
			continue
		}
		pool := Pool{Today: p.today, Min: p.min, Max: p.max, Counted: p.counted}
		if p.place < len(planned) {
			terms := planned[p.place]
			pool.Planned, least = terms.Size, least+terms.Processes*(terms.Floor+terms.Overflow)+terms.Overhead
		}
		row.Pools = append(row.Pools, pool)
	}
	if least > 0 {
		row.ShortFor = seconds(use.InUse.Above(least))
	}
	for _, reach := range plan.Reaches {
		if reach.Ref == row.Ref && reach.Replicas < min(reach.MaxReplicas, use.Pods.Peak) {
			row.HeldAt, row.HeldFor = reach.Replicas, seconds(use.Pods.Above(reach.Replicas))
		}
	}
}
