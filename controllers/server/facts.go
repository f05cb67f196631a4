package server

import (
	"maps"
	"slices"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/decide"
	"github.com/poolbudget/poolbudget/internal/demand"
	"github.com/poolbudget/poolbudget/internal/observe/advice"
	"github.com/poolbudget/poolbudget/internal/observe/usage"
	"github.com/poolbudget/poolbudget/internal/pgbouncer"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// facts is what the operator's books say of one budget.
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

func factsOf(book *decide.Book, consoles []pgbouncer.PodSnapshot) facts {
	f := facts{budget: book.Budget.DatabaseBudget}
	spec := &f.budget.Spec
	for _, reserve := range spec.Reserves.Named {
		f.freeReserve += max(0, int(reserve.Connections)-book.Held(workload.ReserveAccount(f.budget.Name, reserve.Name)))
	}
	for _, pooler := range spec.Poolers {
		f.poolers = append(f.poolers, poolerOf(book, pooler.Name, consoles))
	}
	selectors := book.Budget.RoleSelectors()
	for role, ref := range book.UnlistedRoles() {
		listed := book.Budget.ListsRole(role)
		f.unlistedRoles = append(f.unlistedRoles, advice.UnlistedRole{
			Name: role, Workload: boundedRef(usage.Ref(ref)), Listed: listed, Inherited: !listed && selectors[role] != nil,
		})
	}
	for _, line := range book.Lines {
		if line.Member != nil && line.Member.Pooler == nil && len(line.Member.Pools) > 0 {
			f.workloads = append(f.workloads, declarationOf(line))
		}
		if spec.Connection != nil {
			f.holders = append(f.holders, holdersOf(f.budget.Name, line)...)
		}
	}
	return f
}

func steadyPods(member *demand.Member) int { return member.Peak.SteadyPodsAt(member.Peak.Ceiling) }

func declarationOf(line *decide.Line) advice.Workload {
	declared := advice.Workload{Ref: usage.Ref(line.Ref), Pods: steadyPods(line.Member)}
	for i, size := range line.Sizes() {
		declared.Pools = append(declared.Pools, advice.Pool{Pool: line.Member.Pools[i].Pool, Size: size})
	}
	return declared
}

func poolerOf(book *decide.Book, name string, consoles []pgbouncer.PodSnapshot) advice.Pooler {
	pooler := advice.Pooler{Name: name, Shares: map[string]int{}}
	for _, pod := range consoles {
		if pod.Pooler == name {
			pooler.Consoles = append(pooler.Consoles, advice.Console{Snapshot: pod.Snapshot, Earlier: pod.Earlier})
		}
	}
	for _, line := range book.Lines {
		if line.Member == nil || line.Member.Pooler == nil || line.Member.Pooler.Name != name {
			continue
		}
		pooler.Owners = append(pooler.Owners, usage.Ref(line.Ref))
		for i, size := range line.Sizes() {
			user := &line.Member.Pools[i]
			pooler.Shares[user.User] += size * user.Processes * steadyPods(line.Member)
		}
	}
	return pooler
}

// holdersOf gives one holder for a workload, and one for each owner of the pods that belong to none.
func holdersOf(budget string, line *decide.Line) []usage.Workload {
	if line.Kind != "" {
		return []usage.Workload{holderOf(budget, line.Ref, line.Member, line.Pods)}
	}
	byOwner := map[workload.Ref][]decide.Holding{}
	for _, pod := range line.Pods {
		byOwner[pod.Owner] = append(byOwner[pod.Owner], pod)
	}
	var holders []usage.Workload
	for owner, pods := range byOwner {
		holders = append(holders, holderOf(budget, owner, nil, pods))
	}
	return holders
}

func holderOf(budget string, ref workload.Ref, member *demand.Member, pods []decide.Holding) usage.Workload {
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
