package verdict

import (
	"fmt"
	"slices"
	"strings"

	"github.com/poolbudget/poolbudget/internal/decide"
	"github.com/poolbudget/poolbudget/internal/demand"
	"github.com/poolbudget/poolbudget/internal/plan"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// judgeTransition refuses a change whose end fits, but whose way there does not.
func (t *trial) judgeTransition(b *demand.Budget, old, member *demand.Member) {
	kind := workload.KindNamed(member.Kind)
	if !b.Enforces() || kind == nil || kind.Batch {
		return
	}
	unlabelled, stops := t.unlabelledAdded(kind, member), t.stopsAllPods(old, member)
	if unlabelled == 0 && !stops {
		return
	}
	book := decide.Preview(t.index, b, t.now)
	line := book.Line(member.Ref)
	if line.Member == nil {
		return
	}
	stops = stops && (old == nil || len(line.Pods) > 0) // one that has no pods has none to lose
	for i := range member.Claims {
		claim := &member.Claims[i]
		room := book.Room(line, claim.Account)
		if needs := plan.Total(room.Held, unlabelled, claim.MaxCost()); unlabelled > 0 && needs > room.Total {
			t.refuse(b, ReasonOverBudget, fmt.Sprintf("%s cannot add replicas while it joins %s: Kubernetes would add them to its old revision, "+
				"whose pods have no label and cannot be made to wait. With those at %d each it could hold %d connections, and there is room for %d. "+
				"Do it in two steps: join with %s %d, and raise that once the rollout has ended.",
				member.Ref, room.Limit, claim.MaxCost(), needs, room.Total, kind.ReplicasField, t.old.Replicas))
		}
		if needs := firstPodCost(old, member, claim, room.Guaranteed); stops && needs > room.FirstPod {
			t.refuse(b, ReasonOverBudget, fmt.Sprintf("%s would be left with no pod: it stops its pods before it starts one, that one needs %s of %s, "+
				"and there is room for %d until other workloads' pods have been replaced. It would pass with %s.",
				member.Ref, demand.Count(needs, "connection"), room.Limit, room.FirstPod, waysToStart(old, member, claim, room, needs)))
		}
	}
}

// unlabelledAdded counts the pods without the label that a change of replicas would bring
// into the budget: a controller scales the ReplicaSets that it has before it rolls out.
func (t *trial) unlabelledAdded(kind *workload.Kind, member *demand.Member) int {
	switch {
	case member.Ref != t.changed.Ref || kind.Runs == "" || t.old == nil || t.old.Replicas == 0 || t.changed.Replicas <= t.old.Replicas:
		return 0
	case len(t.index.Strays(member.Ref)) > 0:
		return t.changed.Replicas - t.old.Replicas
	case t.old.Declaration == nil && t.changed.Declaration != nil && t.old.TemplateFrom.IsZero() && t.old.Pooler == nil:
		return t.changed.Replicas
	}
	return 0
}

// stopsAllPods reports whether the change gives running pods another declaration, and none of them stays until a new one is ready.
func (t *trial) stopsAllPods(old, member *demand.Member) bool {
	if t.old == nil || t.old.Declaration.SamePools(t.changed.Declaration) || old != nil && old.Declaration.SamePools(member.Declaration) {
		return false
	}
	return member.Peak.StopsFirst() && (member.Ref != t.changed.Ref || t.old.Replicas > 0 || t.old.Placement != nil)
}

// firstPodCost is the least that a new pod starts with. Within a guarantee, an injected pool keeps its earlier floor until there is room.
func firstPodCost(old, member *demand.Member, claim *demand.Claim, guaranteed bool) int {
	return claim.PodCost(member.Sizes(claim, func(pool *demand.Pool) int {
		if guaranteed && old != nil {
			if i := slices.IndexFunc(old.Pools, func(was demand.Pool) bool { return was.Index == pool.Index }); i >= 0 {
				return max(demand.LeastSize(pool), min(pool.Smallest, old.Pools[i].Smallest))
			}
		}
		return pool.Smallest
	}))
}

func waysToStart(old, member *demand.Member, claim *demand.Claim, room decide.Room, needs int) string {
	ways := []string{fmt.Sprintf("%s more there", demand.Count(needs-room.FirstPod, "connection"))}
	if member.Peak.Recreate {
		ways = append(ways, "the strategy RollingUpdate")
	}
	injected := *member
	injected.Pools = slices.Clone(member.Pools)
	for i := range injected.Pools {
		injected.Pools[i].Injected = true
	}
	if firstPodCost(old, &injected, claim, room.Guaranteed) <= room.FirstPod {
		ways = append(ways, "a driver or an env through which the operator can keep the pool at its present size meanwhile")
	}
	return strings.Join(ways, ", or ")
}
