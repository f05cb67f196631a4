package demand

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/plan"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// Ways are how the floors under a limit could be made to fit it as it is.
type Ways struct {
	// SharedFloor is what they take with autoscaling Shared, if that alone is enough; else 0.
	SharedFloor int `json:"sharedFloor,omitempty"`
	// Together is otherwise a set of changes that is, if there is any.
	Together []string `json:"together,omitempty"`
	// Milder is set when those include one that no single fix offers: less overflow, or Jobs that take turns in a reserve.
	Milder bool `json:"-"`
}

// WaysUnder is for a limit that the members' floors exceed.
func WaysUnder(b *Budget, limit Limit, members []*Member) Ways {
	if floor := sharedFloor(b, limit, members); floor > 0 {
		return Ways{SharedFloor: floor}
	}
	return changesFor(b, limit, members, limit.Capacity, gainsByShared(b, limit, members))
}

func gainsByShared(b *Budget, limit Limit, members []*Member) bool {
	return !b.Shared && slices.ContainsFunc(members, func(m *Member) bool {
		return limit.RequestOf(m) != nil && !m.Peak.Range.Of.IsZero() && m.SharedPeak().Pods < m.Peak.Pods
	})
}

// sharedFloor is 0 unless every limit of the budget fits in Shared.
func sharedFloor(b *Budget, limit Limit, members []*Member) int {
	total := func(limit Limit) int { return totalOf(draftsOf(limit, members, true)) }
	if !gainsByShared(b, limit, members) || slices.ContainsFunc(b.Limits(slices.Values(members)), func(l Limit) bool { return total(l) > l.Capacity }) {
		return 0
	}
	return total(limit)
}

// draft is a member's request with some of its numbers lowered.
type draft struct {
	*Member
	request *Request
	// was is the peak that peak is lowered from.
	was, peak workload.Peak
	pools     []plan.Pool
}

func draftsOf(limit Limit, members []*Member, shared bool) (drafts []draft) {
	for _, m := range members {
		if request, peak := limit.RequestOf(m), m.Guaranteed(); request != nil {
			if shared {
				peak = m.SharedPeak()
			}
			drafts = append(drafts, draft{m, request, peak, peak, request.Pools})
		}
	}
	return drafts
}

func (d draft) podCost() int {
	return (&plan.Workload{Fixed: d.request.Fixed, Most: d.request.Most, Pools: d.pools}).FloorCost()
}

func (d draft) floor() int { return plan.Total(0, d.peak.PodsAt(d.peak.Ceiling), d.podCost()) }

func totalOf(drafts []draft) (total int) {
	for _, d := range drafts {
		total = plan.Total(total, 1, d.floor())
	}
	return total
}

// changesFor brings the members' floors within some room, if it can. What harms least comes first, and the largest workloads give the most.
func changesFor(b *Budget, limit Limit, members []*Member, room int, shared bool) Ways {
	var first []string
	if shared {
		first = []string{"spec.autoscaling: Shared"}
	}
	drafts := draftsOf(limit, members, shared)
	slices.SortStableFunc(drafts, func(d, e draft) int { return cmp.Compare(e.floor(), d.floor()) })
	if rest, change, takes := reserveForJobs(b, limit, drafts); totalOf(rest)+takes < totalOf(drafts) {
		if lowered, enough := lower(rest, room-takes); enough {
			return Ways{Together: slices.Concat(first, []string{change}, lowered.Together), Milder: true}
		}
	}
	if lowered, enough := lower(drafts, room); enough {
		return Ways{Together: append(first, lowered.Together...), Milder: lowered.Milder}
	}
	return Ways{}
}

// lower takes overflow away first, and then sizes and replicas.
func lower(drafts []draft, room int) (ways Ways, enough bool) {
	drafts = slices.Clone(drafts)
	for i := range drafts {
		drafts[i].pools = slices.Clone(drafts[i].pools)
	}
	lacking := totalOf(drafts) - room
	for _, d := range drafts {
		for i := range d.pools {
			if each := d.peak.Pods * d.pools[i].Processes; lacking > 0 && each > 0 {
				less := min(d.pools[i].Overflow, (lacking+each-1)/each)
				d.pools[i].Overflow, lacking = d.pools[i].Overflow-less, lacking-less*each
				ways.Milder = ways.Milder || less > 0
			}
		}
	}
	cutTo := func(most int) (cut []draft) {
		for _, d := range drafts {
			cut = append(cut, d.within(most))
		}
		return cut
	}
	if lacking > 0 {
		drafts = cutTo(largest(max(0, room), func(most int) bool { return totalOf(cutTo(most)) <= room }))
	}
	for _, d := range drafts {
		if fields := d.changes(); len(fields) > 0 {
			ways.Together = append(ways.Together, strings.Join(fields, " and ")+" in "+d.String())
		}
	}
	return ways, totalOf(drafts) <= room
}

// reserveForJobs has the one-off Jobs that are not stored yet take turns in a reserve. takes is what a new one costs the limit.
func reserveForJobs(b *Budget, limit Limit, drafts []draft) (rest []draft, change string, takes int) {
	var jobs []string
	size, reserves := 0, slices.Clone(b.Spec.Reserves.Named)
	for _, d := range drafts {
		if !workload.KindNamed(d.Kind).RunsOnce() || d.Object != nil && d.Object.Version > 0 || limit.Account.Pooler() != "" || d.request.Fixed > 0 {
			rest = append(rest, d)
			continue
		}
		jobs, size = append(jobs, d.String()), max(size, d.podCost())
		reserves = slices.DeleteFunc(reserves, func(r v1alpha1.NamedReserve) bool {
			return int(r.Connections) < size || b.reserves[r.Name] != nil && !b.reserves[r.Name].Matches(d.NamespaceLabels)
		})
	}
	if len(reserves) > 0 {
		roomiest := slices.MaxFunc(reserves, func(r, q v1alpha1.NamedReserve) int { return cmp.Compare(r.Connections, q.Connections) })
		return rest, fmt.Sprintf("reserve: %s in %s", roomiest.Name, strings.Join(jobs, " and ")), 0
	}
	if limit.Quota == "" {
		takes = size
	}
	return rest, fmt.Sprintf("a named reserve of %d for the pools of %s", size, strings.Join(jobs, " and ")), takes
}

// within lowers the sizes and the replicas by about the same factor, until the floor is at most so much or they can go no lower.
func (d draft) within(most int) draft {
	if d.floor() <= most {
		return d
	}
	pools, lowest := d.pools, d.lowestSizes(d.request)
	const whole = 1000
	resize := func(part int) bool {
		d.pools = slices.Clone(pools)
		for i := range pools {
			if d.Pooler == nil || d.Pooler.PoolerRef == nil {
				d.pools[i].Floor = max(lowest[i], (pools[i].Floor*part+whole-1)/whole)
			}
		}
		return d.floor() <= most
	}
	if !d.hasLoad() && !resize(int(whole*math.Sqrt(float64(most)/float64(d.floor())))) {
		pods := most / d.podCost()
		if d.peak.MaxPods > 0 {
			d.peak.MaxPods = min(d.peak.MaxPods, max(pods, d.peak.SteadyPodsAt(1)+d.peak.SurgeAt(1)))
		}
		d.peak.Ceiling = min(d.peak.Ceiling, max(1, d.peak.ReplicasWithin(pods, d.peak.Ceiling)))
	}
	if !resize(largest(whole, resize)) && !d.peak.FixedSurge && d.peak.SurgeAt(d.peak.Ceiling) > 1+d.peak.Experiment {
		d.peak.Surge = intstr.FromInt32(1)
	}
	return d
}

// changes names the fields that differ from the member's.
func (d draft) changes() (fields []string) {
	was := d.was
	if was.Surge != d.peak.Surge {
		was.Surge, fields = d.peak.Surge, append(fields, "maxSurge 1")
	}
	if fewer := fewerPods(d.Member, was, d.peak.PodsAt(d.peak.Ceiling)); fewer != "" {
		fields = append(fields, fewer)
	}
	for i, pool := range d.pools {
		declared, of, field := &d.Pools[d.request.Of[i]], "", RuleMin
		if d.Pooler != nil {
			of = fmt.Sprintf(" for user %q", declared.User)
		} else if len(d.Declaration.Pools) > 1 {
			of = fmt.Sprintf(" for pools[%d]", declared.Index)
		}
		if declared.Fixed {
			field = RuleSize
		}
		if pool.Floor < declared.Floor {
			fields = append(fields, fmt.Sprintf("%s %d%s", field, pool.Floor, of))
		}
		if pool.Overflow < declared.Overflow {
			fields = append(fields, fmt.Sprintf("overflow %d%s", pool.Overflow, of))
		}
	}
	return fields
}
