package verdict

import (
	"slices"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/demand"
	"github.com/poolbudget/poolbudget/internal/explain"
	"github.com/poolbudget/poolbudget/internal/plan"
	"github.com/poolbudget/poolbudget/internal/snapshot"
)

// judgeTransition refuses a change whose end fits, but whose way there does not.
func (t *trial) judgeTransition(b *demand.Budget, old, member *demand.Member, after func() *snapshot.Snapshot) {
	if !member.Known() || member.Traits().Batch {
		return
	}
	unlabelled, stops := t.unlabelledAdded(member), t.stopsAllPods(old, member)
	if unlabelled == 0 && !stops {
		return
	}
	u := after().Workload(member.Ref)
	if u.Member == nil {
		return
	}
	// Once it has joined, it loses only pods of another declaration, whose size a new one may keep.
	if outdated := slices.IndexFunc(u.Pods, func(pod snapshot.PodUsage) bool { return pod.Terms != u.Member }); outdated >= 0 && old != nil {
		old = u.Pods[outdated].Terms
	} else if old != nil && (len(u.Pods) == 0 || old.Declaration.SamePools(member.Declaration)) {
		stops = false
	}
	for i := range member.Requests {
		request := &member.Requests[i]
		room := after().Room(u, request.Account)
		if needs := plan.Total(room.Held, unlabelled, request.MaxCost()); unlabelled > 0 && needs > room.Total {
			t.refuseOrWarn(b, v1alpha1.ReasonOverBudget, explain.ScalesWhileJoining{
				Workload: member.Ref, Limit: room.Limit, PodCost: request.MaxCost(), Needs: needs, Room: room.Total, Replicas: t.old.Replicas,
			})
		}
		if needs := firstPodCost(old, member, request, room.Guaranteed); stops && needs > room.FirstPod {
			t.refuseOrWarn(b, v1alpha1.ReasonOverBudget, explain.LeftWithoutPod{
				Workload: member.Ref, Limit: room.Limit, Needs: needs, Room: room.FirstPod,
				RollingHelps: member.Peak.Recreate, InjectingHelps: firstPodCost(old, injected(*member), request, room.Guaranteed) <= room.FirstPod,
			})
		}
	}
}

// unlabelledAdded counts the pods without the label that a change of replicas would bring into the budget. A
// controller scales the ReplicaSets that it has before it rolls out, and keeps the old template below a partition.
func (t *trial) unlabelledAdded(member *demand.Member) int {
	old, changed := t.old, t.changed
	if member.Ref != changed.Ref || !member.JoinsByRollout() || old == nil || changed.Idle || changed.Replicas <= old.Replicas {
		return 0
	}
	added := changed.Replicas - old.Replicas
	if member.Traits().Runs == "" {
		added = min(changed.Replicas, changed.Partition) - old.Replicas
	} else if old.Replicas == 0 && !changed.Paused {
		added = 0
	}
	switch unlabelled, _ := t.fork.Unlabelled(member.Ref); {
	case added <= 0:
	case len(unlabelled) > 0:
		return added
	case old.Declaration == nil && changed.Declaration != nil && old.TemplateFrom.IsZero() && old.Pooler == nil, changed.Paused && !t.fork.HasParts(member.Ref):
		return old.Replicas + added
	}
	return 0
}

// stopsAllPods reports whether the change may have all running pods stop, and be replaced by ones of another declaration.
func (t *trial) stopsAllPods(old, member *demand.Member) bool {
	if t.changed.Claim != nil { // it stops no pod, but the next to stop is replaced under it
		return member.Peak.StopsFirst() && slices.ContainsFunc(t.before, func(was *demand.Member) bool {
			return was.Ref == member.Ref && !was.Declaration.SamePools(member.Declaration)
		})
	}
	if t.old == nil || !member.Peak.StopsFirst() || member.Ref == t.changed.Ref && t.old.Replicas == 0 && t.old.Placement == nil {
		return false
	}
	if old != nil && old.Declaration.SamePools(member.Declaration) {
		return !old.Peak.StopsFirst() && member.Peak.Replicas >= old.Peak.Replicas // a change of strategy, in the middle of a rollout
	}
	return !t.old.Declaration.SamePools(t.changed.Declaration)
}

// firstPodCost is the least that a new pod starts with. Within a guarantee, an injected pool keeps its earlier floor until there is room.
func firstPodCost(old, member *demand.Member, request *demand.Request, guaranteed bool) int {
	return request.PodCost(member.Sizes(request, func(pool *demand.Pool) int {
		if guaranteed && old != nil {
			if i := slices.IndexFunc(old.Pools, func(was demand.Pool) bool { return was.Index == pool.Index }); i >= 0 {
				return max(demand.LeastSize(pool), min(pool.Smallest, old.Pools[i].Smallest))
			}
		}
		return pool.Smallest
	}))
}

func injected(member demand.Member) *demand.Member {
	member.Pools = slices.Clone(member.Pools)
	for i := range member.Pools {
		member.Pools[i].Injected = true
	}
	return &member
}
