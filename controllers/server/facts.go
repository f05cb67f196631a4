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
	// holders are the workloads with their live pods, and workloads their declarations.
	holders     []usage.Workload
	workloads   []advice.Workload
	poolers     []advice.Pooler
	freeReserve int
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
	f := facts{budget: snap.Budget.DatabaseBudget}
	spec := &f.budget.Spec
	for _, reserve := range spec.Reserves.Named {
		f.freeReserve += max(0, int(reserve.Connections)-snap.Held(workload.ReserveAccount(f.budget.Name, reserve.Name)))
	}
	for _, pooler := range spec.Poolers {
		f.poolers = append(f.poolers, poolerOf(snap, pooler.Name, consoles(f.budget.Name, pooler.Name)))
	}
	selectors := snap.Budget.RoleSelectors()
	for role, ref := range snap.UnlistedRoles() {
		listed := snap.Budget.ListsRole(role)
		f.unlistedRoles = append(f.unlistedRoles, advice.UnlistedRole{
			Name: role, Workload: boundedRef(usage.Ref(ref)), Listed: listed, Inherited: !listed && selectors[role] != nil,
		})
	}
	for _, u := range snap.Workloads {
		if u.Member != nil && u.Member.Pooler == nil && len(u.Member.Pools) > 0 {
			f.workloads = append(f.workloads, declarationOf(u))
		}
		if spec.Connection != nil && (u.Member != nil || len(u.Pods) > 0) {
			f.holders = append(f.holders, holderOf(f.budget.Name, u.Ref, u.Member, u.Pods))
		}
	}
	return f
}

func steadyPods(member *demand.Member) int { return member.Peak.SteadyPodsAt(member.Peak.Ceiling) }

func declarationOf(u *snapshot.WorkloadUsage) advice.Workload {
	declared := advice.Workload{Ref: usage.Ref(u.Ref), Pods: steadyPods(u.Member)}
	for i, size := range u.Sizes() {
		declared.Pools = append(declared.Pools, advice.Pool{Pool: u.Member.Pools[i].Pool, Size: size})
	}
	return declared
}

func poolerOf(snap *snapshot.Snapshot, name string, consoles []pgbouncer.PodSnapshot) advice.Pooler {
	pooler := advice.Pooler{Name: name, Shares: map[string]int{}, Consoles: consoles}
	for _, u := range snap.Workloads {
		if u.Member == nil || u.Member.Pooler == nil || u.Member.Pooler.Name != name {
			continue
		}
		pooler.Owners = append(pooler.Owners, usage.Ref(u.Ref))
		for i, size := range u.Sizes() {
			user := &u.Member.Pools[i]
			pooler.Shares[user.User] += size * user.Processes * steadyPods(u.Member)
		}
	}
	return pooler
}

func holderOf(budget string, ref workload.Ref, member *demand.Member, pods []snapshot.PodUsage) usage.Workload {
	holder := usage.Workload{Ref: boundedRef(usage.Ref(ref)), Roles: directRoles(member)}
	for _, pod := range pods {
		if pod.Terms != member {
			holder.Roles = append(holder.Roles, directRoles(pod.Terms)...)
		}
		seen := usage.Pod{Name: pod.Name, Granted: pod.ServerCost(budget)}
		for _, address := range []string{pod.IP, pod.OtherIP} {
			if address != "" && !pod.HostNetwork {
				seen.Addresses = append(seen.Addresses, address)
			}
		}
		holder.Pods = append(holder.Pods, seen)
	}
	return holder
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
