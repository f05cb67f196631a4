package snapshot

import (
	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/demand"
	"github.com/poolbudget/poolbudget/internal/ledger"
	"github.com/poolbudget/poolbudget/internal/shares"
)

// File is what a pooler's ConfigMap holds.
type File struct {
	// Shares is nil when it holds none, or they cannot be read.
	Shares []v1alpha1.Share
	// For holds the planned shares, once Shares are as near to what those call for as they can be now. New pods wait until then.
	For []v1alpha1.Share
	// Stuck is set when the operator cannot write it, so that pods do not wait for that.
	Stuck bool
}

// SharesIn returns the shares that a status holds for a pooler.
func SharesIn(status *v1alpha1.DatabaseBudgetStatus, pooler string) []v1alpha1.Share {
	return demand.PoolerStatus(status, pooler).Shares
}

// NextShares is a pooler's planned shares as the next status will hold them.
func (s *Snapshot) NextShares(pooler string) []v1alpha1.Share {
	if s.Budget.Pooler(pooler).ConfigMap == "" || !s.Budget.Injects() {
		return nil
	}
	current := SharesIn(s.InFlight, pooler)
	e := s.PoolerEntry(pooler)
	if e == nil {
		return current
	}
	member, allowance := e.Workload.Member, e.Guarantee.Connections
	if e.Account.Unenforced {
		allowance = e.Planned
	}
	// While the room for the plan is on its way, nobody gives up more than the plan takes.
	kept := member.Sizes(e.Request, func(pool *demand.Pool) int {
		return max(pool.Floor, min(int(shares.Of(current, pool.User).Size), e.Sizes[pool.Index]))
	})
	sizes := e.Request.Within(allowance, kept, e.Sizes)
	if e.Request.PodCost(kept) > allowance {
		sizes = e.Request.Within(allowance, member.Sizes(e.Request, demand.FloorSize), kept)
	}
	var next []v1alpha1.Share
	for i, pool := range member.Pools {
		next = append(next, v1alpha1.Share{User: pool.User, Size: int64(sizes[i]), Databases: int64(pool.Processes)})
	}
	if e.Request.PodCost(sizes) > allowance {
		return shares.Lesser(next, current)
	}
	return next
}

// PoolerEntry is that of the workload which runs a pooler, or nil. Admission allows one. Should two slip in, the older decides.
func (s *Snapshot) PoolerEntry(pooler string) (e *Entry) {
	for other := range s.EntriesIn(s.Accounts[0]) {
		if member := other.Workload.Member; other.Request != nil && member.Pooler != nil && member.Pooler.Name == pooler && (e == nil || other.Seniority < e.Seniority) {
			e = other
		}
	}
	return e
}

// LoanFor is the most that each of a pooler's pods may have on loan. It has none while a new pod waits to read its file.
func (s *Snapshot) LoanFor(e *Entry) int {
	if e.Waiting > 0 || len(e.Pods) == 0 {
		return 0
	}
	return e.Account.LoanFor(&e.Entry, func(limit *ledger.Limit) (awaited int) {
		for other := range s.EntriesIn(e.Account) {
			if limit.Counts(&other.Entry) {
				awaited += other.awaited()
			}
		}
		return awaited
	}) / len(e.Pods)
}

// awaited is what the entry's pods would like that are at the gate or on their way, and what its running ones are about to grow by.
func (e *Entry) awaited() (connections int) {
	u := e.Workload
	for _, pod := range u.Source.Waiting {
		switch request := pod.Terms.Request(e.Account.Name); {
		case request == nil || u.Outside(pod.Terms):
		case request == e.Request && request.Peak > 0:
			connections += max(e.Planned, e.Guarantee.Connections)
		default:
			connections += request.MaxCost()
		}
	}
	connections += max(0, min(e.Wanted, e.Guarantee.Pods)-len(e.Pods)-e.Waiting) * e.Guarantee.Connections
	for i := 0; e.ManagedPooler && i < len(e.Pods); i++ {
		connections += max(0, e.Guarantee.Connections-e.Pods[i].Cost)
	}
	return connections
}
