package demand

import (
	"fmt"
	"iter"
	"slices"
	"sort"
	"strings"

	"github.com/poolbudget/poolbudget/internal/driver"
	"github.com/poolbudget/poolbudget/internal/plan"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// Shortfall explains why a member's floor does not fit under a limit.
type Shortfall struct {
	Member *Member
	Limit  Limit
	// Needs is its floor, and Free what the other floors leave to it and the other half of its pair.
	Needs, Free int
	// Fixes are the changes to it of which each alone would make it fit, such as "min 2". LargerLimit would too.
	Fixes       []string
	LargerLimit string
	// Ways are those that go beyond the member.
	Ways
}

// ShortfallOf works out the shortfall of a member beside others that count so many connections.
func ShortfallOf(b *Budget, m *Member, limit Limit, others int) Shortfall {
	request := limit.RequestOf(m)
	shortfall := Shortfall{Member: m, Limit: limit, Needs: request.Floor(), Free: max(0, limit.Capacity-others)}
	shortfall.Fixes = slices.DeleteFunc([]string{
		shortfall.fewerPods(request), shortfall.lessSurge(request), shortfall.smallerPools(request),
	}, func(fix string) bool { return fix == "" })
	shortfall.LargerLimit = largerLimit(b, limit, plan.Total(others, m.PairSize(), shortfall.Needs))
	return shortfall
}

func (s Shortfall) room() int { return s.Free / s.Member.PairSize() }

// WithWays adds the ways that involve the budget's other members, so that a larger limit is not left as the only one.
func (s Shortfall) WithWays(b *Budget, members iter.Seq[*Member]) Shortfall {
	all := []*Member{s.Member}
	for other := range members {
		if other.Ref != s.Member.Ref {
			all = append(all, other)
		}
	}
	if s.SharedFloor = sharedFloor(b, s.Limit, all); s.SharedFloor > 0 || len(s.Fixes) > 0 {
		return s
	}
	s.Ways = changesFor(b, s.Limit, all[:1], s.room(), false)
	if s.Together == nil {
		s.Ways = WaysUnder(b, s.Limit, all)
	}
	return s
}

// largest returns the largest n in [0, limit] that is ok; those below it must be ok too.
func largest(limit int, ok func(n int) bool) int {
	return sort.Search(limit, func(n int) bool { return !ok(n + 1) })
}

func (s Shortfall) fewerPods(request *Request) string {
	if s.Member.hasLoad() {
		return ""
	}
	fewer := fewerPods(s.Member, s.Member.Guaranteed(), s.room()/request.FloorCost())
	if fewer != "" && s.Member.Shared && s.Member.Traits().Scalable && !s.Member.Steps() {
		fewer += " (leave them out if an autoscaler follows)"
	}
	return fewer
}

// hasLoad reports whether fewer pods would each need a larger pool.
func (m *Member) hasLoad() bool {
	return slices.ContainsFunc(m.Pools, func(pool Pool) bool { return pool.Load != nil })
}

// fewerPods names the fields that bring a peak down to so many pods; none if that cannot be done.
func fewerPods(member *Member, peak workload.Peak, pods int) string {
	if pods == 0 {
		return ""
	}
	var changes []string
	lowered := peak
	if peak.MaxPods > pods {
		lowered.MaxPods = pods
		changes = append(changes, fmt.Sprintf("max-pods %d", pods))
	}
	if peak.Field != "" && lowered.PodsAt(peak.Ceiling) > pods {
		ceiling := lowered.ReplicasWithin(pods, peak.Ceiling)
		if ceiling == 0 {
			return ""
		}
		if peak.Range.Max > ceiling {
			changes = append(changes, fmt.Sprintf("%s %d", peak.Range.Field, ceiling))
		}
		if peak.Range.Min > ceiling {
			changes = append(changes, fmt.Sprintf("%s %d", peak.Range.MinField(), ceiling))
		}
		if peak.Replicas > ceiling {
			changes = append(changes, fmt.Sprintf("%s %d", workload.KindNamed(member.Kind).ReplicasField, ceiling))
		}
		if peak.Autoscaler.Kind == member.Kind {
			changes = append(changes, fmt.Sprintf("%s %d for %q", peak.Field, ceiling, peak.Autoscaler.Name))
		}
		if peak.GuaranteedReplicas > ceiling && peak != member.Peak {
			changes = append(changes, fmt.Sprintf("guaranteed-replicas %d", ceiling))
		}
	}
	return strings.Join(changes, " and ")
}

func (s Shortfall) lessSurge(request *Request) string {
	peak, pods := s.Member.Guaranteed(), s.room()/request.FloorCost()
	surge := pods - peak.SteadyPodsAt(peak.Ceiling) - peak.Experiment
	if surge < 1 || peak.FixedSurge || peak.MaxPods > pods {
		return ""
	}
	return fmt.Sprintf("maxSurge %d", surge)
}

// lowestSizes are the floors that a request's pools would have with the lowest min that may be suggested.
func (m *Member) lowestSizes(request *Request) []int {
	return m.Sizes(request, func(pool *Pool) int {
		return max(floorWithoutMin(pool, m.Peak.SteadyPodsAt(m.Peak.Ceiling)), min(pool.Min, driver.LeastSuggested(pool.Driver)))
	})
}

// smallerPools looks for one size to which all larger floors could be lowered.
func (s Shortfall) smallerPools(request *Request) string {
	least, counted := s.Member.lowestSizes(request), s.Member.PoolerLimits != nil
	fits := func(limit int) bool {
		sizes := make([]int, len(least))
		for i, pool := range request.Pools {
			sizes[i] = max(least[i], min(pool.Floor, limit))
		}
		cost := request.PodCost(sizes)
		if counted { // the auth user's pool shrinks with the others
			cost -= request.Fixed - max(int(s.Member.Pooler.Overhead), min(request.Fixed, limit))
		}
		return plan.Total(0, request.Peak, cost) <= s.room()
	}
	size := largest(request.FloorCost(), fits)
	if size == 0 || len(request.Pools) == 0 { // only overhead, past a pooler
		return ""
	}
	field := s.Member.Pools[request.Of[0]].FloorRule
	switch {
	case counted:
		return fmt.Sprintf("default_pool_size + reserve_pool_size %d", size)
	case len(request.Pools) > 1:
		return fmt.Sprintf("no min or size above %d", size)
	case field != RuleSize:
		field = RuleMin
	}
	return fmt.Sprintf("%s %d", field, size)
}

func largerLimit(b *Budget, limit Limit, total int) string {
	switch {
	case limit.Quota != "":
		return fmt.Sprintf("the quota's max %d", total)
	case limit.User != "":
		return limit.raisedTo(total)
	case limit.PoolerPods > 0:
		return fmt.Sprintf("maxClientConnections %d", (total+limit.PoolerPods-1)/limit.PoolerPods)
	}
	return b.raisedTo(total)
}

// raisedTo says what would give the budget this capacity.
func (b *Budget) raisedTo(capacity int) string {
	slots := capacity + setAside(&b.Spec)
	declared := fmt.Sprintf("maxConnections %d", int(b.Spec.MaxConnections)+slots-DeclaredSlots(&b.Spec))
	server := b.observedServer()
	if server == nil || int(server.MaxConnections-server.Reserved) >= slots {
		return declared
	}
	actual := fmt.Sprintf("max_connections %d on the server", slots+int(server.Reserved))
	if DeclaredSlots(&b.Spec) >= slots {
		return actual
	}
	return declared + " and " + actual
}
