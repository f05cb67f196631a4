package verdict

import (
	"slices"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/demand"
	"github.com/poolbudget/poolbudget/internal/explain"
	"github.com/poolbudget/poolbudget/internal/snapshot"
)

// judgeReload refuses higher limits that a pooler's running pods would load at once, unless the room is free now.
func (v *Verdict) judgeReload(before, after *snapshot.Snapshot, pooler *demand.Member) {
	was, will := before.Workload(pooler.Ref), after.Workload(pooler.Ref)
	if was == nil || will == nil || was.EntryIn(before.Accounts[0]) == nil || will.EntryIn(after.Accounts[0]) == nil {
		return
	}
	old, e := was.EntryIn(before.Accounts[0]), will.EntryIn(after.Accounts[0])
	needs := e.Held() - old.Held()
	for limit := range old.Account.LimitsOf(&old.Entry) {
		if free := max(0, min(limit.Free(), limit.Max-limit.Held())); needs > free {
			v.refuseOrWarn(after.Budget, v1alpha1.ReasonOverBudget, explain.PoolerRiseNotFree{
				Pooler: pooler.Ref, Limit: old.Account.Declared(limit), PodCost: e.Floor.Connections, Needs: needs, Free: free, Growing: growing(after),
			})
		}
	}
	v.warnOfLag(old, e)
}

// growing names a pooler whose shares grow into whatever is free.
func growing(s *snapshot.Snapshot) string {
	for member := range s.Members {
		if member.Managed() && member.Requests[0].MaxCost() > member.Requests[0].FloorCost() {
			return member.Pooler.Name
		}
	}
	return ""
}

// warnOfLag is for lower limits of a pooler that is only counted.
func (v *Verdict) warnOfLag(old, e *snapshot.Entry) {
	if old != nil && e != nil && e.Workload.Member.CountOnly() && e.Floor.Connections < old.Floor.Connections && len(e.Pods) > 0 {
		v.warn(explain.PoolerFallLags{Pooler: e.Workload.Ref, Holds: old.Floor.Connections})
	}
}

// warnOfClientSlots says when a change leaves a pooler too small for its clients.
// That raises no floor, so it passes, as a lowered maxConnections does.
func (v *Verdict) warnOfClientSlots(limits []demand.Limit, pooler *demand.Member) {
	for _, limit := range limits {
		if limit.Account.Pooler() == pooler.Pooler.Name && limit.Over() {
			v.warn(explain.PoolerTooSmall{Pooler: pooler.Ref, Limit: limit})
		}
	}
}

// warnOfMissingPoolers is for the poolers that a client connects through, or with nil for all.
func (v *Verdict) warnOfMissingPoolers(b *demand.Budget, limits []demand.Limit, client *demand.Member) {
	for _, limit := range limits {
		if limit.NoWorkload && (client == nil || limit.RequestOf(client) != nil) {
			v.warn(explain.PoolerWithoutWorkload{Pooler: b.Pooler(limit.Account.Pooler())})
		}
	}
}

// warnOfPoolers is for a change of the budget. before is nil for a new one.
func (v *Verdict) warnOfPoolers(before, after *snapshot.Snapshot) {
	v.warnOfMissingPoolers(after.Budget, after.Limits, nil)
	for _, pooler := range after.Budget.Spec.Poolers {
		written := before != nil && injects(before.Budget) &&
			slices.ContainsFunc(before.Budget.Spec.Poolers, func(was v1alpha1.Pooler) bool { return was.Name == pooler.Name && was.ConfigMap != "" })
		if pooler.ConfigMap != "" && injects(after.Budget) && !written {
			v.warn(explain.LinesReplaced{Pooler: pooler.Name})
		}
		if before != nil {
			v.warnOfLag(before.PoolerEntry(pooler.Name), after.PoolerEntry(pooler.Name))
		}
	}
}
