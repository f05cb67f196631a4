package server

import (
	"github.com/poolbudget/poolbudget/internal/demand"
	"github.com/poolbudget/poolbudget/internal/observe/advice"
	"github.com/poolbudget/poolbudget/internal/observe/usage"
	"github.com/poolbudget/poolbudget/internal/poolspec"
	"github.com/poolbudget/poolbudget/internal/snapshot"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// runningOf leaves out poolers and the pools behind them, whose queues the consoles show.
func runningOf(snap *snapshot.Snapshot, u *snapshot.WorkloadUsage, claimed map[workload.Ref]int) advice.Running {
	running := advice.Running{Workload: usage.Ref(u.Ref), Planned: map[int]advice.PlannedPool{}}
	if u.Member != nil {
		for _, pool := range u.Member.Pools {
			running.Planned[pool.Index] = advice.PlannedPool{Pool: pool.Pool, Floor: pool.Floor, LargestFloor: largestFloor(snap, u.Member, pool, claimed[claimOf(u.Member)])}
		}
	}
	for _, pod := range u.Pods {
		// A migration's one connection is always in use, and nothing waits for it.
		if pod.Terminating() || pod.Terms.Pooler != nil || pod.Batch && pod.ServerCost(snap.Budget.Name) == 1 {
			continue
		}
		seen := advice.RunningPod{Name: pod.Name, Addresses: addressesOf(pod.Pod)}
		for _, pool := range pod.Terms.Pools {
			if pool.Via == "" {
				seen.Pools = append(seen.Pools, advice.RunningPool{Pool: pool.Pool, Index: pool.Index, Size: pod.GivenSize(pool.Index)})
			}
		}
		running.Pods = append(running.Pods, seen)
	}
	return running
}

func claimOf(member *demand.Member) workload.Ref {
	return workload.ClaimNamed(member.Namespace, member.Declaration.Claim)
}

// claimedPods adds up each claim's guaranteed pods, since a higher min holds for all that it selects.
func claimedPods(snap *snapshot.Snapshot) map[workload.Ref]int {
	pods := map[workload.Ref]int{}
	for _, u := range snap.Workloads {
		if u.Member.Claimed() {
			pods[claimOf(u.Member)] += u.Member.Guaranteed().Pods
		}
	}
	return pods
}

// largestFloor is how far the pool's floor can rise before the floors pass a limit.
func largestFloor(snap *snapshot.Snapshot, member *demand.Member, pool demand.Pool, claimedPods int) int {
	spare := poolspec.MaxPodConnections
	if request := member.Request(workload.ReserveAccount(member.Budget, pool.Reserve)); request != nil {
		return pool.Floor + (snap.Budget.Reserve(pool.Reserve)-request.FloorCost())/max(1, pool.Processes)
	}
	for _, limit := range snap.Limits {
		if request := limit.RequestOf(member); request != nil && limit.Account.Pooler() == "" {
			spare = min(spare, (limit.Capacity-limit.Floor)/max(1, request.Peak, claimedPods))
		}
	}
	return pool.Floor + spare/max(1, pool.Processes)
}
