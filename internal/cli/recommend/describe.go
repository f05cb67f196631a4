package recommend

import (
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/poolbudget/poolbudget/internal/cli/forecast"
	"github.com/poolbudget/poolbudget/internal/observe/history"
)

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
		row.Notes = append(row.Notes, c.notes...)
		if c.claim != nil {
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
