package snapshot

import (
	"fmt"
	"slices"
	"strings"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/demand"
	"github.com/poolbudget/poolbudget/internal/plan"
)

// Status is the snapshot as the budget records it, without conditions or observations.
func (s *Snapshot) Status() v1alpha1.DatabaseBudgetStatus {
	server := s.Accounts[0]
	status := v1alpha1.DatabaseBudgetStatus{
		ObservedGeneration: s.Budget.Generation,
		Capacity:           int64(s.Budget.Capacity),
		Floor:              int64(s.Limits[0].Floor),
		Planned:            int64(server.Plan.Planned),
		Held:               int64(server.Held()),
	}
	if s.Budget.Shared && (!s.Budget.Switching() || s.SwitchLacks() != nil) {
		status.Autoscaling = v1alpha1.AutoscalingShared
	}
	for _, u := range s.Workloads {
		status.WaitingPods += int64(u.WaitingPods)
		if record := u.Record(); len(record.Guarantees) > 0 || u.Listed() {
			status.Workloads = append(status.Workloads, record)
		} else if listed := status.UnplannedNamespaces; len(u.Pods) > 0 && len(listed) < v1alpha1.MaxUnplannedNamespaces {
			status.UnplannedNamespaces = slices.Compact(append(listed, u.Namespace))
		}
	}
	for _, a := range s.Accounts {
		if name := a.Name.Reserve(); name != "" {
			status.Reserves = append(status.Reserves, v1alpha1.ReserveStatus{Name: name, Held: int64(a.Held())})
		}
		if name := a.Name.Pooler(); name != "" {
			status.Poolers = append(status.Poolers, s.poolerStatus(name, a))
		}
	}
	return status
}

func (s *Snapshot) poolerStatus(name string, slots *Account) v1alpha1.PoolerStatus {
	status := v1alpha1.PoolerStatus{
		Name: name, ClientCapacity: int64(slots.Capacity), ClientPlanned: int64(slots.Plan.Planned), ClientHeld: int64(slots.Held()),
		Shares: s.NextShares(name), Pods: s.countedPods(name),
	}
	if s.Budget.Pooler(name).ConsoleSecretRef != nil { // what its consoles last showed stands until they are read again
		status.SessionUsers = demand.PoolerStatus(s.InFlight, name).SessionUsers
	}
	return status
}

// Record is the workload's part of the status.
func (u *WorkloadUsage) Record() v1alpha1.WorkloadStatus {
	record := v1alpha1.WorkloadStatus{Kind: u.Kind, Namespace: u.Namespace, Name: u.Name, Adopting: u.Adopting() && !u.Member.ByReference()}
	if u.Member != nil {
		record.PeakPods, record.Replicas = int64(u.Member.Guaranteed().Pods), int64(u.Replicas())
		if u.Member.Steps() {
			record.GuaranteedReplicas, record.ScalingLimited = int64(u.Member.Guaranteed().Ceiling), u.ScalingLimited()
		}
		record.Pools = slices.Grow(record.Pools, len(u.Member.Pools))[:len(u.Member.Pools)]
	}
	for _, e := range u.Entries {
		for i, size := range e.Sizes {
			pool := &u.Member.Pools[e.Request.Of[i]]
			record.Pools[e.Request.Of[i]] = v1alpha1.PoolStatus{Size: int64(size), Floor: int64(pool.Floor), FloorRule: pool.FloorRule, Bound: e.bound(i)}
		}
		record.OverBudget = record.OverBudget || e.OverBudget()
		if e.Guarantee.Pods > 0 && e.Guarantee.Connections > 0 || e.Short() {
			record.Guarantees = append(record.Guarantees, v1alpha1.Guarantee{
				Pooler: e.Account.Name.Pooler(), Pods: int64(e.Guarantee.Pods), Connections: int64(e.Guarantee.Connections), Rising: e.Short(),
			})
		}
	}
	slices.SortFunc(record.Guarantees, func(g, h v1alpha1.Guarantee) int { return strings.Compare(g.Pooler, h.Pooler) })
	return record
}

// bound is PoolStatus.Bound.
func (e *Entry) bound(pool int) string {
	switch bound := e.Account.Plan.BoundOf(&e.Request.Workload, pool, e.Sizes[pool]); {
	case !e.planned():
	case bound == plan.BoundUseful:
		return "server"
	case bound >= 0 && e.Account.Name.Pooler() == "":
		return fmt.Sprintf("quotas[%d]", bound)
	}
	return ""
}
