package forecast

import (
	"cmp"
	"slices"

	"github.com/poolbudget/poolbudget/internal/cli/inventory"
	"github.com/poolbudget/poolbudget/internal/demand"
	"github.com/poolbudget/poolbudget/internal/plan"
	"github.com/poolbudget/poolbudget/internal/snapshot"
)

func reaches(snap *snapshot.Snapshot) (all []Reach) {
	rooms := snap.Reaches()
	for _, u := range snap.Workloads {
		if room, autoscaled := rooms[u.Ref]; autoscaled {
			all = append(all, Reach{u.Ref, u.Member.Guaranteed().Ceiling, room.Replicas, u.Member.Peak.Range.Max})
		}
	}
	return all
}

func describe(snap *snapshot.Snapshot, state *inventory.Inventory) Budget {
	server := &snap.Limits[0]
	budget := Budget{
		Name: snap.Budget.Name, MaxConnections: int(snap.Budget.Spec.MaxConnections),
		Capacity: server.Capacity, Floor: server.Floor, Planned: snap.Accounts[0].Plan.Planned, Fits: true, Workloads: []Workload{},
	}
	_, budget.inFiles = state.BudgetSources[budget.Name]
	for _, u := range snap.Workloads {
		budget.inFiles = budget.inFiles || inFiles(state, u.Ref)
		if u.Problem != nil && inFiles(state, u.Ref) {
			budget.Fits, budget.Refusals = false, append(budget.Refusals, u.String()+": "+u.Problem.Error())
		}
		if u.Member != nil && !u.Member.NamespaceDenied {
			budget.Workloads = append(budget.Workloads, describeWorkload(snap, u))
		}
	}
	for i := range snap.Limits {
		limit := &snap.Limits[i]
		described := Limit{Quota: limit.Quota, Pooler: limit.Account.Pooler(), User: limit.User, Capacity: limit.Capacity, Floor: limit.Floor}
		for e := range snap.EntriesIn(snap.Account(limit.Account)) {
			if request := limit.RequestOf(e.Workload.Member); request != nil {
				described.Planned = plan.Total(described.Planned, request.Peak, e.Planned)
			}
		}
		if limit.Over() {
			budget.Fits, described.Fixes = false, fixes(snap, limit, state)
			// A set of changes is for where no workload alone can do it, or where it has a milder way than theirs.
			described.Ways = demand.WaysUnder(snap.Budget, *limit, slices.Collect(snap.Members))
			if len(described.Fixes) > 1 && !described.Milder {
				described.Together = nil
			}
			if ofBudget := &described.Fixes[len(described.Fixes)-1]; described.SharedFloor > 0 {
				ofBudget.Changes = append([]string{"autoscaling: Shared"}, ofBudget.Changes...)
			}
		}
		budget.Limits = append(budget.Limits, described)
	}
	return budget
}

func describeWorkload(snap *snapshot.Snapshot, u *snapshot.WorkloadUsage) Workload {
	member, server := u.Member, &snap.Limits[0]
	described := Workload{Ref: u.Ref, PeakPods: member.Guaranteed().Pods, Derivation: member.Guaranteed().String(), Floor: server.FloorOf(member), Pools: []Pool{}}
	if request := server.RequestOf(member); request != nil {
		described.Planned = plan.Total(0, request.Peak, u.EntryIn(snap.Accounts[0]).Planned)
	}
	for i, size := range u.Sizes() {
		described.Pools = append(described.Pools, PoolOf(member.Pools[i], size))
	}
	return described
}

// PoolOf describes a pool at a size.
func PoolOf(pool demand.Pool, size int) Pool {
	return Pool{
		Size: size, Floor: pool.Floor, FloorRule: pool.FloorRule, Max: pool.Max, Processes: pool.Processes,
		Overflow: pool.Overflow, Overhead: pool.Overhead, Weight: pool.Weight, User: pool.User, Via: pool.Via, Reserve: pool.Reserve,
	}
}

// fixes asks what admission would tell each of the largest workloads if it came last. Those in the files go first.
func fixes(snap *snapshot.Snapshot, limit *demand.Limit, state *inventory.Inventory) []Fix {
	const mostWorkloads = 5
	var members []*demand.Member
	for _, u := range snap.Workloads {
		if limit.FloorOf(u.Member) > 0 && (u.Member.PairedWith.IsZero() || u.Member.Object.CopyOf.IsZero()) { // Flagger overwrites its primary
			members = append(members, u.Member)
		}
	}
	slices.SortStableFunc(members, func(m, n *demand.Member) int {
		return cmp.Or(snapshot.Rank(inFiles(state, n.Ref))-snapshot.Rank(inFiles(state, m.Ref)), cmp.Compare(limit.FloorOf(n), limit.FloorOf(m)))
	})
	var found []Fix
	var larger []string
	for _, member := range members {
		shortfall, _ := snap.Fit(limit, member, 0)
		larger = []string{shortfall.LargerLimit} // the same for all
		if len(shortfall.Fixes) > 0 {
			found = append(found, Fix{member.String(), shortfall.Fixes})
		}
		if len(found) == mostWorkloads {
			break
		}
	}
	return append(found, Fix{snap.Budget.String(), larger})
}
