package scheduler

import (
	"maps"
	"slices"
	"time"

	"github.com/poolbudget/poolbudget/internal/explain"
	"github.com/poolbudget/poolbudget/internal/snapshot"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// roleTimeout bounds a pod's wait for a role's limit to be raised: a slow server blocks no pod.
const roleTimeout = 3 * time.Second

// PromisedToRoles is what the pods need that wait for a role's limit.
func (b *Budget) PromisedToRoles() map[string]int {
	sums := map[string]int{}
	for _, costs := range b.promised {
		for role, cost := range costs {
			sums[role] += cost
		}
	}
	return sums
}

func (p *pass) awaitRoleLimits(o *offer, pod *workload.Pod) *wait {
	b, s := o.budget, o.budget.Snapshot
	if len(b.RoleLimits) == 0 || !o.enforced {
		return nil
	}
	since := p.clock.Now
	if note := p.noteOf(pod); note.code == explain.ReasonWaitingForRoleLimit {
		since = note.since
	}
	costs := s.RoleCosts(&snapshot.PodUsage{Pod: pod, Terms: o.terms, Charges: pod.Grant, Granted: true})
	for _, role := range slices.Sorted(maps.Keys(costs)) {
		if limit, limited := b.RoleLimits[role]; limited && s.HeldByRole[role]+costs[role] > limit && p.clock.Before(since.Add(roleTimeout)) {
			put(&b.promised, pod.UID, costs)
			return because(explain.RoleLimitRising{Role: role, Limit: limit, Timeout: roleTimeout})
		}
	}
	return nil
}
