package demand

import (
	"fmt"
	"slices"
	"sort"
	"strings"

	"github.com/poolbudget/poolbudget/internal/plan"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// Misfit explains why a member's floor does not fit under a limit.
type Misfit struct {
	Member *Member
	Limit  Limit
	// Needs is its floor, and Free what the other floors leave.
	Needs, Free int
	// Fixes are the changes of which each alone would make it fit, such as "min 2".
	Fixes []string
}

// Explain works out the misfit of a member beside others that count so many connections.
func Explain(b *Budget, m *Member, limit Limit, others int) Misfit {
	claim := limit.ClaimOf(m)
	misfit := Misfit{Member: m, Limit: limit, Needs: claim.Floor(), Free: max(0, limit.Capacity-others)}
	misfit.Fixes = slices.DeleteFunc([]string{
		misfit.fewerPods(claim), misfit.lessSurge(claim), misfit.smallerPools(claim),
		largerLimit(b, limit, plan.Total(others, 1, misfit.Needs)),
	}, func(fix string) bool { return fix == "" })
	return misfit
}

func (m Misfit) String() string {
	claim := m.Limit.ClaimOf(m.Member)
	slots := ""
	if m.Limit.PoolerPods > 0 {
		slots = fmt.Sprintf(" (max_client_conn %d × %s available in a rollout)", m.Limit.Capacity/m.Limit.PoolerPods, Count(m.Limit.PoolerPods, "pod"))
	}
	return fmt.Sprintf("%s does not fit %s: it needs at least %s (%s × %d: %s%s), and %d of %d%s are free above the other floors. It would fit with %s.",
		m.Member.Ref, &m.Limit, Count(m.Needs, "connection"), Count(claim.Peak, "pod"), claim.FloorCost(), m.Member.Peak, podArithmetic(claim),
		m.Free, m.Limit.Capacity, slots, strings.Join(m.Fixes, ", or "))
}

// Count writes a number with its noun, such as "1 pod" or "3 pods".
func Count[N ~int | ~int32 | ~int64](n N, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// podArithmetic shows how a pod's cost comes about, unless it is one plain pool.
func podArithmetic(claim *Claim) string {
	const shown = 6
	if len(claim.Pools) > shown || len(claim.Pools) == 1 && claim.FloorCost() == claim.Pools[0].Floor {
		return ""
	}
	var terms []string
	overhead := claim.Fixed
	for _, pool := range claim.Pools {
		term := fmt.Sprint(pool.Floor)
		if pool.Overflow > 0 {
			term = fmt.Sprintf("(%d + overflow %d)", pool.Floor, pool.Overflow)
		}
		if pool.Processes > 1 {
			term = fmt.Sprintf("%d × %s", pool.Processes, term)
		}
		terms, overhead = append(terms, term), overhead+pool.Overhead
	}
	if overhead > 0 {
		terms = append(terms, fmt.Sprintf("overhead %d", overhead))
	}
	return "; each pod " + strings.Join(terms, " + ")
}

// largest returns the largest n in [0, limit] that is ok; those below it must be ok too.
func largest(limit int, ok func(n int) bool) int {
	return sort.Search(limit, func(n int) bool { return !ok(n + 1) })
}

func (m Misfit) fewerPods(claim *Claim) string {
	peak, pods := m.Member.Peak, m.Free/claim.FloorCost()
	byLoad := slices.ContainsFunc(m.Member.Pools, func(pool Pool) bool { return pool.Load != nil })
	if pods == 0 || byLoad { // fewer pods would each need a larger pool
		return ""
	}
	var changes []string
	lowered := peak
	if peak.MaxPods > pods {
		lowered.MaxPods = pods
		changes = append(changes, fmt.Sprintf("max-pods %d", pods))
	}
	if peak.Field != "" && lowered.PodsAt(peak.Ceiling) > pods {
		ceiling := largest(peak.Ceiling, func(n int) bool { return lowered.PodsAt(n) <= pods })
		if ceiling == 0 {
			return ""
		}
		if peak.Range.Max > ceiling {
			changes = append(changes, fmt.Sprintf("%s %d", peak.Range.Field, ceiling))
		}
		if peak.Range.Min > ceiling {
			changes = append(changes, fmt.Sprintf("%s %d", strings.Replace(peak.Range.Field, "max", "min", 1), ceiling))
		}
		if peak.Replicas > ceiling {
			changes = append(changes, fmt.Sprintf("%s %d", workload.KindNamed(m.Member.Kind).ReplicasField, ceiling))
		}
	}
	return strings.Join(changes, " and ")
}

func (m Misfit) lessSurge(claim *Claim) string {
	peak, pods := m.Member.Peak, m.Free/claim.FloorCost()
	surge := pods - peak.SteadyPodsAt(peak.Ceiling)
	if surge < 1 || peak.FixedSurge || peak.MaxPods > pods {
		return ""
	}
	return fmt.Sprintf("maxSurge %d", surge)
}

// smallerPools looks for one size to which all larger floors could be lowered.
func (m Misfit) smallerPools(claim *Claim) string {
	least := m.Member.Sizes(claim, func(pool *Pool) int {
		unbound := pool.Pool
		unbound.Min = 1
		lowest, _ := floorOf(unbound, claim.Ceiling)
		return lowest.Floor
	})
	fits := func(limit int) bool {
		sizes := make([]int, len(least))
		for i, pool := range claim.Pools {
			sizes[i] = max(least[i], min(pool.Floor, limit))
		}
		return plan.Total(0, claim.Peak, claim.PodCost(sizes)) <= m.Free
	}
	size := largest(claim.FloorCost(), fits)
	if size == 0 || len(claim.Pools) == 0 { // only overhead, past a pooler
		return ""
	}
	field := m.Member.Pools[claim.Of[0]].FloorRule
	switch pooler := m.Member.Pooler; {
	case pooler != nil && pooler.PoolerRef != nil:
		return fmt.Sprintf("default_pool_size + reserve_pool_size %d", size)
	case len(claim.Pools) > 1:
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
