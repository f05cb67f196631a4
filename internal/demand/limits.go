package demand

import (
	"fmt"
	"iter"
	"slices"

	"github.com/poolbudget/poolbudget/internal/plan"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// Limit is one bound on a budget's floors: its capacity, a quota, a pooler's client slots, or one user's part of those.
type Limit struct {
	Account workload.Account
	// Quota is the quota's name, if it is one.
	Quota    string
	Capacity int
	// Floor is the total of the guaranteed pods with the smallest pools, and Most that of the most pods with the largest.
	Floor, Most int
	// PoolerPods is the number of pods that a pooler's Capacity is counted over.
	PoolerPods int
	// NoWorkload is set on the client slots of a pooler that no workload runs.
	NoWorkload bool
	UserLimit

	quota int
}

// Over reports whether the floors do not fit.
func (l *Limit) Over() bool { return l.Floor > l.Capacity }

// RequestOf returns the member's request that counts against the limit, or nil.
func (l *Limit) RequestOf(m *Member) *Request {
	if m == nil || l.Quota != "" && !slices.Contains(m.Quotas, l.quota) || l.User != "" && m.UserVia(l.Account.Pooler()) != l.User {
		return nil
	}
	return m.Request(l.Account)
}

// FloorOf is what the member counts against the limit.
func (l *Limit) FloorOf(m *Member) int {
	if request := l.RequestOf(m); request != nil {
		return request.Floor()
	}
	return 0
}

func (l *Limit) String() string {
	if l.Quota != "" {
		return fmt.Sprintf("quota %q of %s", l.Quota, l.Account.Describe())
	}
	if l.User != "" {
		return fmt.Sprintf("the clients of user %q of pooler %q in %s", l.User, l.Account.Pooler(), workload.ServerAccount(l.Account.Budget()).Describe())
	}
	return l.Account.Describe()
}

// Limits adds up a budget's members. The capacity comes first, then each quota, then each pooler with its users' limits.
func (b *Budget) Limits(members iter.Seq[*Member]) []Limit {
	server := workload.ServerAccount(b.Name)
	limits := []Limit{{Account: server, Capacity: b.Capacity}}
	for i, quota := range b.Spec.Quotas {
		limits = append(limits, Limit{Account: server, Quota: quota.Name, Capacity: int(quota.Max), quota: i})
	}
	limits = append(limits, b.poolerLimits(members)...)
	for member := range members {
		for i := range limits {
			if request := limits[i].RequestOf(member); request != nil {
				limits[i].Floor = plan.Total(limits[i].Floor, request.Peak, request.FloorCost())
				limits[i].Most = plan.Total(limits[i].Most, request.Greatest, request.MaxCost())
			}
		}
	}
	return limits
}
