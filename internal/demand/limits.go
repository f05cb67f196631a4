package demand

import (
	"fmt"
	"slices"

	"github.com/poolbudget/poolbudget/internal/plan"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// Limit is one bound on a budget's floors: its capacity, a quota, or a pooler's client slots.
type Limit struct {
	Account workload.Account
	// Quota is the quota's name, if it is one.
	Quota    string
	Capacity int
	// Floor and Most are the totals at every peak, with the smallest and the largest pools.
	Floor, Most int
	// PoolerPods is the number of pods that a pooler's Capacity is counted over.
	PoolerPods int

	quota int
}

// Over reports whether the floors do not fit.
func (l *Limit) Over() bool { return l.Floor > l.Capacity }

// ClaimOf returns the member's claim that counts against the limit, or nil.
func (l *Limit) ClaimOf(m *Member) *Claim {
	if m == nil || l.Quota != "" && !slices.Contains(m.Quotas, l.quota) {
		return nil
	}
	return m.Claim(l.Account)
}

// FloorOf is what the member counts against the limit.
func (l *Limit) FloorOf(m *Member) int {
	if claim := l.ClaimOf(m); claim != nil {
		return claim.Floor()
	}
	return 0
}

func (l *Limit) String() string {
	if l.Quota != "" {
		return fmt.Sprintf("quota %q of %s", l.Quota, l.Account.Describe())
	}
	return l.Account.Describe()
}

// Limits adds up a budget's members. The capacity comes first, then each quota, then each pooler.
func (x *Index) Limits(b *Budget) []Limit {
	server := workload.ServerAccount(b.Name)
	limits := []Limit{{Account: server, Capacity: b.Capacity}}
	for i, quota := range b.Spec.Quotas {
		limits = append(limits, Limit{Account: server, Quota: quota.Name, Capacity: int(quota.Max), quota: i})
	}
	for _, pooler := range b.Spec.Poolers {
		limits = append(limits, Limit{Account: workload.PoolerAccount(b.Name, pooler.Name)})
	}
	poolers := limits[1+len(b.Spec.Quotas):]
	for _, member := range x.Members(b.Name) {
		for i := range limits {
			if claim := limits[i].ClaimOf(member); claim != nil {
				limits[i].Floor = plan.Total(limits[i].Floor, claim.Peak, claim.FloorCost())
				limits[i].Most = plan.Total(limits[i].Most, claim.Peak, claim.MaxCost())
			}
		}
		for i := range poolers {
			if member.Pooler != nil && member.Pooler.Name == b.Spec.Poolers[i].Name {
				poolers[i].PoolerPods += member.Peak.Available
			}
		}
	}
	for i := range poolers {
		// Its clients may be applied before the pooler is.
		poolers[i].PoolerPods = max(1, poolers[i].PoolerPods)
		poolers[i].Capacity = min(poolers[i].PoolerPods*x.clientSlots(&b.Spec.Poolers[i]), mostClientSlots)
	}
	return limits
}

// mostClientSlots keeps the plan's arithmetic far from overflow.
const mostClientSlots = 1 << 31

// The most that one budget holds, so that its status stays within etcd's 1.5 MiB.
const (
	MaxWorkloads = 2500
	MaxPools     = 5000
	MaxNameBytes = 400_000
)

// Census counts members against those limits.
type Census struct{ workloads, pools, nameBytes int }

// Add counts one member, unless that would pass a limit, which the error then names.
// One from a namespace that is not allowed takes no place from the others.
func (c *Census) Add(m *Member) error {
	if m.Barred {
		return nil
	}
	next := Census{c.workloads + 1, c.pools + len(m.Pools), c.nameBytes + len(m.Kind) + len(m.Namespace) + len(m.Name)}
	for i := range m.Claims {
		next.nameBytes += len(m.Claims[i].Account.Pooler())
	}
	const advice = "; remove some, or divide the server's connections between two budgets"
	switch {
	case next.workloads > MaxWorkloads:
		return fmt.Errorf("a budget holds at most %d workloads"+advice, MaxWorkloads)
	case next.pools > MaxPools:
		return fmt.Errorf("a budget holds at most %d pools"+advice, MaxPools)
	case next.nameBytes > MaxNameBytes:
		return fmt.Errorf("the names of a budget's workloads add up to at most %d bytes"+advice, MaxNameBytes)
	}
	*c = next
	return nil
}
