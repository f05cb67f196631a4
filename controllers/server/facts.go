package server

import (
	"maps"
	"slices"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/demand"
	"github.com/poolbudget/poolbudget/internal/observe/advice"
	"github.com/poolbudget/poolbudget/internal/observe/usage"
	"github.com/poolbudget/poolbudget/internal/pgbouncer"
	"github.com/poolbudget/poolbudget/internal/snapshot"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// facts is what the operator's snapshots say of one budget.
type facts struct {
	budget *v1alpha1.DatabaseBudget
	// holders are the workloads with their live pods, and pools what they declare.
	holders     []usage.Workload
	pools       []advice.Pool
	poolers     map[string]advice.Pooler
	freeReserve int
	// running are the workloads' direct pools as their pods have them, and objects what their events are about.
	running []advice.Running
	objects map[usage.Ref]eventObjects
	// roleLimits is empty unless spec.roleLimits is in force.
	roleLimits    map[string]int
	unlistedRoles []advice.UnlistedRole
}

func (f facts) roles() []string {
	var roles []string
	for _, holder := range f.holders {
		roles = append(roles, holder.Roles...)
	}
	for _, pooler := range f.poolers {
		roles = slices.AppendSeq(roles, maps.Keys(pooler.Shares))
	}
	return roles
}

func factsOf(snap *snapshot.Snapshot, consoles func(budget, pooler string) []pgbouncer.PodSnapshot) facts {
	f := facts{budget: snap.Budget.DatabaseBudget, poolers: map[string]advice.Pooler{}, objects: map[usage.Ref]eventObjects{}}
	spec := &f.budget.Spec
	for _, reserve := range spec.Reserves.Named {
		f.freeReserve += max(0, int(reserve.Connections)-snap.Held(workload.ReserveAccount(f.budget.Name, reserve.Name)))
	}
	for _, pooler := range spec.Poolers {
		f.poolers[pooler.Name] = advice.Pooler{Pooler: pooler, Shares: map[string]int{}, Consoles: consoles(f.budget.Name, pooler.Name)}
	}
	selectors := snap.Budget.RoleSelectors()
	for role, ref := range snap.UnlistedRoles() {
		listed := snap.Budget.ListsRole(role)
		f.unlistedRoles = append(f.unlistedRoles, advice.UnlistedRole{
			Name: role, Workload: usage.Ref(ref), Listed: listed, Inherited: !listed && selectors[role] != nil,
		})
	}
	claimed := claimedPods(snap)
	for _, u := range snap.Workloads {
		if u.Member != nil {
			f.addDeclaration(u)
		}
		if spec.Connection != nil && (u.Member != nil || len(u.Pods) > 0) {
			f.holders = append(f.holders, holderOf(f.budget.Name, u))
			f.running, f.objects[usage.Ref(u.Ref)] = append(f.running, runningOf(snap, u, claimed)), eventObjectsOf(u)
		}
	}
	return f
}

// addDeclaration enters a member's pools. A pooler's are its users' shares.
func (f *facts) addDeclaration(u *snapshot.WorkloadUsage) {
	ref, pods := usage.Ref(u.Ref), u.Member.Peak.SteadyPodsAt(u.Member.Peak.Ceiling)
	if u.Member.Pooler == nil {
		for i, size := range u.Sizes() {
			f.pools = append(f.pools, advice.Pool{Pool: u.Member.Pools[i].Pool, Workload: ref, Size: size, Pods: pods})
		}
		return
	}
	pooler := f.poolers[u.Member.Pooler.Name]
	pooler.Owners = append(pooler.Owners, ref)
	for i, size := range u.Sizes() {
		user := &u.Member.Pools[i]
		pooler.Shares[user.User] += size * user.Processes * pods
	}
	f.poolers[pooler.Name] = pooler
}

func holderOf(budget string, u *snapshot.WorkloadUsage) usage.Workload {
	holder := usage.Workload{Ref: usage.Ref(u.Ref), Roles: directRoles(u.Member)}
	for _, pod := range u.Pods {
		if pod.Terms != u.Member {
			holder.Roles = append(holder.Roles, directRoles(pod.Terms)...)
		}
		sized := pod.Granted && slices.ContainsFunc(pod.Terms.Pools, func(pool demand.Pool) bool { return pool.Injected || pod.Terms.Managed() })
		seen := usage.Pod{Name: pod.Name, Addresses: addressesOf(pod.Pod), Granted: pod.ServerCost(budget), Sized: sized}
		holder.Pods = append(holder.Pods, seen)
	}
	return holder
}

func addressesOf(pod *workload.Pod) []string {
	return slices.DeleteFunc([]string{pod.IP, pod.OtherIP}, func(address string) bool { return address == "" || pod.HostNetwork })
}

func directRoles(terms *demand.Member) []string {
	if terms == nil {
		return nil
	}
	var roles []string
	for _, pool := range terms.Pools {
		if pool.User != "" && (pool.Via == "" || pool.Overhead > 0) {
			roles = append(roles, pool.User)
		}
	}
	return roles
}
