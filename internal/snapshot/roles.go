package snapshot

import (
	"cmp"
	"maps"
	"math"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/demand"
	"github.com/poolbudget/poolbudget/internal/shares"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// RoleLimits is the most that each limited role may hold without another
// decision: its live pods, and its guaranteed ones at the planned size. A role
// is limited while a namespace that is selected for it needs connections. Pools
// elsewhere then count too, or their pods would use up the others' room.
func (s *Snapshot) RoleLimits() map[string]int {
	selectors := s.Budget.RoleSelectors()
	if len(selectors) == 0 || !s.Budget.Enforces() {
		return nil
	}
	needs, limited := map[string]int{}, map[string]bool{}
	maps.Copy(needs, s.PromisedToRoles)
	add := func(terms *demand.Member, role string, connections int) {
		if selector := selectors[role]; selector != nil && connections > 0 {
			needs[role] += connections
			limited[role] = limited[role] || selector.Matches(terms.NamespaceLabels)
		}
	}
	for _, u := range s.Workloads {
		planned, slots := map[string]int{}, 0
		if u.Member != nil {
			sizes := u.Sizes()
			planned = roleCosts(u.Member, func(i int) int { return sizes[i] })
			if e := u.EntryIn(s.Accounts[0]); e != nil {
				slots = e.Guarantee.Pods
			}
		}
		for role, cost := range planned {
			add(u.Member, role, cost*max(slots, len(u.Pods)))
		}
		for i := range u.Pods {
			for role, cost := range s.RoleCosts(&u.Pods[i]) {
				add(u.Pods[i].Terms, role, cost-planned[role])
			}
		}
	}
	maps.DeleteFunc(needs, func(role string, _ int) bool { return !limited[role] })
	return needs
}

// ReliableLimits is how far each recorded role can be relied on: one that is above its wanted limit may fall to that at any moment,
// and one with none wanted keeps its limit until that is taken off.
func ReliableLimits(recorded []v1alpha1.LimitedRole, wanted map[string]int) map[string]int {
	limits := map[string]int{}
	for _, role := range recorded {
		if limit := min(int(role.Limit), cmp.Or(wanted[role.Name], math.MaxInt)); limit > 0 {
			limits[role.Name] = limit
		}
	}
	return limits
}

// UnlistedRoles holds each role that is declared from a namespace which
// spec.roleLimits.roles does not select for it, with the first such workload.
func (s *Snapshot) UnlistedRoles() map[string]workload.Ref {
	if s.Budget.Spec.RoleLimits == nil {
		return nil
	}
	selectors, unlisted := s.Budget.RoleSelectors(), map[string]workload.Ref{}
	for _, u := range s.Workloads {
		if u.Member == nil {
			continue
		}
		for role := range roleCosts(u.Member, func(int) int { return 0 }) {
			_, known := unlisted[role]
			if !known && (!s.Budget.ListsRole(role) || !selectors[role].Matches(u.Member.NamespaceLabels)) {
				unlisted[role] = u.Ref
			}
		}
	}
	return unlisted
}

// roleCosts is one pod's connections to the server, by role.
func roleCosts(terms *demand.Member, size func(pool int) int) map[string]int {
	costs := map[string]int{}
	for i, pool := range terms.Pools {
		switch {
		case pool.User == "":
		case pool.Via == "":
			costs[pool.User] += pool.Processes*(size(i)+pool.Overflow) + pool.Overhead
		case pool.Overhead > 0:
			costs[pool.User] += pool.Overhead
		}
	}
	return costs
}

// RoleCosts is what a pod past the gate may open as each role.
func (s *Snapshot) RoleCosts(pod *PodUsage) map[string]int {
	var planned []v1alpha1.Share
	unconfirmed, aboveFloors := 0, 0
	if cost := pod.Cost(s.Accounts[0].Name); pod.Terms.Managed() {
		// Until a fall is confirmed, any of its users may hold the difference. And demand may move all that is above the floors to one.
		planned = SharesIn(s.Persisted, pod.Terms.Pooler.Name)
		unconfirmed, aboveFloors = max(0, cost-shares.PodCost(pod.Terms.Pooler, planned)), cost-pod.Terms.Requests[0].FloorCost()
	}
	return roleCosts(pod.Terms, func(i int) int {
		pool := &pod.Terms.Pools[i]
		if share := shares.Of(planned, pool.User); share.Size > 0 {
			return max(int(share.Size)+(unconfirmed+pool.Processes-1)/pool.Processes, min(pool.Max, pool.Floor+aboveFloors/pool.Processes))
		}
		if pod.Granted && pool.Index < len(pod.Sizes) && pod.Sizes[pool.Index] > 0 {
			return pod.Sizes[pool.Index]
		}
		return pool.Max
	})
}

func (s *Snapshot) countRoles(pod *PodUsage, sign int) {
	if s.Budget.Spec.RoleLimits != nil || len(s.Budget.Status.LimitedRoles) > 0 {
		for role, cost := range s.RoleCosts(pod) {
			if s.HeldByRole[role] += sign * cost; s.HeldByRole[role] == 0 {
				delete(s.HeldByRole, role)
			}
		}
	}
}
