package decide

import (
	"slices"
	"strings"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// Status is the book as the budget records it, without conditions or observations.
func (b *Book) Status() v1alpha1.DatabaseBudgetStatus {
	status := v1alpha1.DatabaseBudgetStatus{
		ObservedGeneration: b.Budget.Generation,
		Capacity:           int64(b.Budget.Capacity),
		Floor:              int64(b.Limits[0].Floor),
		Planned:            int64(b.Planned),
		Held:               int64(b.accounts[0].Held()),
		WaitingPods:        int64(len(b.Waiting) - b.started),
	}
	for _, line := range b.Lines {
		if record := line.record(); len(record.Guarantees) > 0 || b.lists(line) {
			status.Workloads = append(status.Workloads, record)
		}
	}
	slices.SortStableFunc(status.Workloads, func(w, v v1alpha1.WorkloadStatus) int {
		return workload.Ref{Kind: w.Kind, Namespace: w.Namespace, Name: w.Name}.Compare(workload.Ref{Kind: v.Kind, Namespace: v.Namespace, Name: v.Name})
	})
	for _, a := range b.accounts {
		if name := a.name.Reserve(); name != "" {
			status.Reserves = append(status.Reserves, v1alpha1.ReserveStatus{Name: name, Held: int64(a.Held())})
		}
		if name := a.name.Pooler(); name != "" {
			status.Poolers = append(status.Poolers, v1alpha1.PoolerStatus{
				Name: name, ClientCapacity: int64(a.Capacity), ClientPlanned: int64(a.planned), ClientHeld: int64(a.Held()), Shares: b.shares[name],
			})
		}
	}
	return status
}

// lists leaves out a workload from a namespace that is not allowed, unless it was once and still has pods.
func (b *Book) lists(line *Line) bool {
	return line.Member != nil && (!line.Member.Barred || line.latest != nil && len(line.Pods) > 0)
}

func (l *Line) record() v1alpha1.WorkloadStatus {
	record := v1alpha1.WorkloadStatus{Kind: l.Kind, Namespace: l.Namespace, Name: l.Name, Adopting: l.strays}
	if l.Member != nil {
		record.PeakPods, record.Replicas = int64(l.Member.Peak.Pods), int64(l.replicas)
	}
	for i, size := range l.Sizes() {
		pool := &l.Member.Pools[i]
		record.Pools = append(record.Pools, v1alpha1.PoolStatus{Size: int64(size), Floor: int64(pool.Floor), FloorRule: pool.FloorRule})
	}
	for _, e := range l.entries {
		if e.Guarantee.Pods > 0 && e.Guarantee.Connections > 0 || e.Short() {
			record.Guarantees = append(record.Guarantees, v1alpha1.Guarantee{
				Pooler: e.account.name.Pooler(), Pods: int64(e.Guarantee.Pods), Connections: int64(e.Guarantee.Connections), Rising: e.Short(),
			})
		}
	}
	slices.SortFunc(record.Guarantees, func(g, h v1alpha1.Guarantee) int { return strings.Compare(g.Pooler, h.Pooler) })
	return record
}
