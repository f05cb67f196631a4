package snapshot

import (
	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/demand"
	"github.com/poolbudget/poolbudget/internal/ledger"
	"github.com/poolbudget/poolbudget/internal/plan"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// Admission asks these of every change. Each has a short way for the usual budget, which saves making a snapshot.

// Planned is a member with the planned sizes of its pools.
type Planned struct {
	*demand.Member
	Sizes []int
}

// Planned lists the members, in order.
func (s *Snapshot) Planned() (planned []Planned) {
	for _, u := range s.Workloads {
		if u.Member != nil {
			planned = append(planned, Planned{u.Member, u.Sizes()})
		}
	}
	return planned
}

// Plan is Snapshot.Planned for the pools that the plan divides the server among. It
// returns false unless those are all, and every floor fits, so that the pods do not matter.
func (in Input) Plan() ([]Planned, bool) {
	if len(in.Budget.Spec.Poolers) > 0 || in.Budget.Switching() {
		return nil, false
	}
	limits := in.Budget.Limits(Input{}.Members) // the plan adds the floors up itself
	planned, workloads := make([]Planned, 0, len(in.Workloads)), make([]*plan.Workload, 0, len(in.Workloads))
	for member := range in.Members {
		if request := member.Request(limits[0].Account); request != nil {
			planned, workloads = append(planned, Planned{Member: member}), append(workloads, &request.Workload)
		}
	}
	divided := divide(in.Budget, limits, workloads)
	if !divided.Fits {
		return nil, false
	}
	for i, sizes := range divided.Sizes {
		planned[i].Sizes = sizes
	}
	return planned, true
}

// SurelyHasRoom reports whether every guarantee would fit even on top of all that pods hold now.
func (in Input) SurelyHasRoom() bool {
	server, most := workload.ServerAccount(in.Budget.Name), 0
	if len(in.Budget.Spec.Poolers)+len(in.Budget.Spec.Quotas) > 0 {
		return false
	}
	records, limit := in.Budget.Status.Workloads, demand.Limit{Account: server}
	for _, w := range in.Workloads {
		// Both lists are in the same order, so the next one is nearly always it.
		var record *v1alpha1.WorkloadStatus
		if len(records) > 0 && workload.RefOfRecord(&records[0]) == w.Ref {
			record, records = &records[0], records[1:]
		} else {
			record = in.Budget.Records[w.Ref]
		}
		g, _ := GuaranteeIn(record, server)
		if request := limit.RequestOf(w.Member); request != nil {
			g = ledger.Guarantee{Pods: max(g.Pods, request.Scaled), Connections: max(g.Connections, request.FloorCost())}
		}
		for i := range w.Started {
			most += w.Started[i].ServerCost(in.Budget.Name)
			if !w.Started[i].Granted {
				return false
			}
		}
		g.Pods = max(g.Pods, len(w.Started))
		if len(w.Unlabelled) > 0 {
			return false
		}
		most += g.Cost()
	}
	return most <= in.Budget.Capacity && in.Budget.Status.ObservedGeneration > 0
}
