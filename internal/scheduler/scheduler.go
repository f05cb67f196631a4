// Package scheduler turns the pods at the gate into grants, or into reasons to wait.
package scheduler

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/poolbudget/poolbudget/internal/demand"
	"github.com/poolbudget/poolbudget/internal/explain"
	"github.com/poolbudget/poolbudget/internal/recovery"
	"github.com/poolbudget/poolbudget/internal/resize"
	"github.com/poolbudget/poolbudget/internal/snapshot"
	"github.com/poolbudget/poolbudget/internal/wakeup"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// Budget is what the scheduler is told of one budget, and what it remembers. Losing the latter never makes a grant unsafe.
type Budget struct {
	// Snapshot is nil if the budget does not exist, or with Fault if it cannot be worked out. Input then has its pods.
	Snapshot *snapshot.Snapshot
	Fault    *recovery.Panic
	Input    snapshot.Input
	// Fenced is set once no status of an earlier leader can still land. Inherited is set while the stored one is such a leader's.
	Fenced, Inherited bool
	// Files is by pooler, and RoleLimits holds the CONNECTION LIMIT of each limited role.
	Files      map[string]snapshot.File
	RoleLimits map[string]int
	Resizer    *resize.Resizer
	// DemandChanged is when the workloads last came to ask something else of the capacity.
	DemandChanged time.Time

	// LongWait is a pod that has waited too long; one that needs a person before any other.
	LongWait *explain.LongWait
	// promised holds the needs of the pods that wait for a role's limit.
	promised map[types.UID]map[string]int
	// first holds, for each reserve, a waiting pod that no younger one may overtake.
	first map[workload.Account]*workload.Pod
	// waits and failures are for the pods whose label names this budget.
	waits    map[types.UID]waitNote
	failures map[types.UID]failure
}

// Waiting lists the workloads that have pods at the gate.
func (b *Budget) Waiting() []*snapshot.Workload {
	if b.Snapshot != nil {
		return b.Snapshot.Waiting()
	}
	return b.Input.Workloads
}

// Outcome is what one pass wants done.
type Outcome struct {
	// Grants already count in the snapshots.
	Grants  []explain.Granted
	Notices []Notice
	// Unlisted are workloads whose pods wait until their unlabelled pods are known.
	Unlisted []workload.Ref
	// Unwritten holds the budgets whose pods wait for the status to be written.
	Unwritten sets.Set[string]
	// Faults are the panics that were caught.
	Faults []*recovery.Panic
}

type pass struct {
	Outcome
	budgets map[string]*Budget
	clock   *wakeup.Clock
	reviews map[*Budget]*resize.Review
}

// Schedule decides for one budget's pods. budgets must have those of their labels, and all others that exist: a pod gets its grant in all of them, or in none.
func Schedule(name string, budgets map[string]*Budget, clock *wakeup.Clock) Outcome {
	p := &pass{Outcome: Outcome{Unwritten: sets.New[string]()}, budgets: budgets, clock: clock, reviews: map[*Budget]*resize.Review{}}
	b := budgets[name]
	b.LongWait, b.promised, b.first = nil, nil, nil
	waiting := sets.New[types.UID]()
	for _, pod := range queueOf(b) {
		waiting.Insert(pod.UID)
		if fault := recovery.Catch(func() { p.consider(pod) }); fault != nil {
			p.Faults = append(p.Faults, fault)
			p.hold(pod, budgets[pod.Declaration.Budget], because(explain.InternalError{Fault: fault}))
		}
	}
	maps.DeleteFunc(b.waits, func(uid types.UID, _ waitNote) bool { return !waiting.Has(uid) })
	p.noteFailures(b)
	return p.Outcome
}

// waitingPod is a pod with its workload, as one of its budgets has them.
type waitingPod struct {
	*workload.Pod
	of *snapshot.Workload
	// rank puts a revision that takes traffic before all, and an outdated declaration
	// last: where room is short, only a new pod moves a rollout on.
	rank int
}

func queueOf(b *Budget) (queue []waitingPod) {
	for _, w := range b.Waiting() {
		for _, pod := range w.Waiting {
			rank := snapshot.Rank(w.Outdated(pod.Pod))
			if w.Serves(pod.Owner) {
				rank = -1
			}
			queue = append(queue, waitingPod{pod.Pod, w, rank})
		}
	}
	slices.SortFunc(queue, func(p, q waitingPod) int { return cmp.Or(p.rank-q.rank, p.Older(q.Pod)) })
	return queue
}

func (p *pass) consider(pod waitingPod) {
	grant := explain.Granted{Waited: p.clock.Now.Sub(pod.Seen)}
	sizes := make([]int, len(pod.Declaration.Pools))
	for i, pool := range pod.Declaration.Pools {
		sizes[i] = demand.SmallestSize(pool)
	}
	var offers []*offer
	var charges []workload.Charge
	planned, wanted := 0, 0
	for _, name := range pod.Declaration.Budgets {
		o, wait := p.offer(name, pod)
		if wait != nil {
			p.hold(pod, cmp.Or(p.budgets[name], &Budget{}), wait)
			return
		}
		for _, part := range o.parts {
			charges, planned = append(charges, workload.Charge{Account: part.request.Account, Connections: part.cost}), planned+part.wish
			for i, size := range part.sizes {
				sizes[o.terms.Pools[part.request.Of[i]].Index] = size
			}
		}
		if o.usage == nil {
			grant.Unbudgeted = name
		} else {
			offers, wanted = append(offers, o), max(wanted, o.wantedBefore())
		}
	}

	for _, index := range pod.Unsized {
		sizes[index] = 0
	}
	grant.Pod = pod.Granted(charges, sizes)
	grant.Reduced = grant.Pod.GrantTotal() < planned
	if wanted = max(planned, wanted); wanted > grant.Pod.GrantTotal() {
		grant.Pod.Wanted = wanted
	}
	for _, o := range offers {
		if wait := p.awaitRoleLimits(o, grant.Pod); wait != nil {
			p.hold(pod, o.budget, wait)
			return
		}
	}
	for _, o := range offers {
		o.budget.Snapshot.Take(o.usage, snapshot.PodUsage{Pod: grant.Pod, Terms: o.terms, Charges: charges, Granted: true})
		delete(p.reviews, o.budget)
	}
	p.Grants = append(p.Grants, grant)
}

func (p *pass) review(b *Budget) *resize.Review {
	if p.reviews[b] == nil {
		p.reviews[b] = b.Resizer.Review(b.Snapshot, p.clock)
	}
	return p.reviews[b]
}

// put adds to a map that may be nil.
func put[K comparable, V any](in *map[K]V, key K, value V) {
	if *in == nil {
		*in = map[K]V{}
	}
	(*in)[key] = value
}
