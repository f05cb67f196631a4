package snapshot

import (
	"math"

	"github.com/poolbudget/poolbudget/internal/demand"
	"github.com/poolbudget/poolbudget/internal/ledger"
	"github.com/poolbudget/poolbudget/internal/plan"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// StepRoom is how far an autoscaled workload can scale in Shared, and what stops it there.
type StepRoom struct {
	Member   *demand.Member
	Replicas int
	// Limit is the one that allows the fewest pods, each of which costs PodCost.
	Limit   demand.Limit
	PodCost int
	// Free is the room that autoscalers share under that limit, and Holds what the workload has of it already.
	Free, Holds int
	// kept is what it must leave at least, where a fifth would be no use to the next.
	kept int
	// Promised is set while a guarantee waits for that room.
	Promised bool
}

// StepRoom is for this moment.
func (u *WorkloadUsage) StepRoom() StepRoom {
	return u.stepRoom(func(e *Entry, limit *ledger.Limit) (int, StepRoom) {
		room := StepRoom{PodCost: max(e.Floor.Connections, e.Guarantee.Connections), Free: max(0, limit.Free()), Holds: e.Stepped(), Promised: limit.Short()}
		if room.Promised || !e.Admitted || e.Short() {
			return max(e.Floor.Pods, e.Guarantee.Pods), room
		}
		room.kept = e.keptForNext(limit, room.Free+room.Holds)
		return e.Guarantee.Pods + room.pods(), room
	})
}

// pods lets a first one pass whenever it fits: that is what the others have left the room for.
func (r StepRoom) pods() int {
	pods := min(ledger.Share(r.Free, r.Holds), r.Free-r.kept) / r.PodCost
	if r.Holds == 0 && r.Free >= r.PodCost {
		return max(1, pods)
	}
	return max(0, pods)
}

// keptForNext is the largest pod, within half of the room, of an autoscaler that has taken no step, once another has.
func (e *Entry) keptForNext(limit *ledger.Limit, room int) (kept int) {
	stepped := false
	for _, other := range e.Account.Entries {
		switch cost := other.Floor.Connections; {
		case other == &e.Entry || other.Greatest <= other.Floor.Pods || !limit.Counts(other):
		case other.Guarantee.Pods > other.Floor.Pods:
			stepped = true
		case 2*cost <= room:
			kept = max(kept, cost)
		}
	}
	if !stepped {
		return 0
	}
	return kept
}

// stepRoom takes the most pods that each limit allows.
func (u *WorkloadUsage) stepRoom(under func(*Entry, *ledger.Limit) (int, StepRoom)) (tightest StepRoom) {
	fewest := math.MaxInt
	for _, e := range u.Entries {
		for limit := range e.Account.LimitsOf(&e.Entry) {
			if e.Floor.Cost() == 0 {
				break
			}
			if pods, room := under(e, limit); pods < fewest {
				room.Limit = e.Account.Declared(limit)
				fewest, tightest = pods, room
			}
		}
	}
	tightest.Member, tightest.Replicas = u.Member, u.Member.Guaranteed().ReplicasWithin(fewest, math.MaxInt32)
	return tightest
}

// ScalingLimited reports whether the workload's autoscaler has been refused a step, and would be again.
func (u *WorkloadUsage) ScalingLimited() bool {
	return u.Member != nil && u.Member.Peak.Refusal != "" && u.Member.Steps() && u.StepRoom().Replicas <= u.Member.Peak.Replicas
}

// Reaches says how far each autoscaled workload can scale while all others
// run their guaranteed replicas at the planned size. It depends on specs alone.
func (s *Snapshot) Reaches() map[workload.Ref]StepRoom {
	atRest := map[*ledger.Limit]int{}
	for _, u := range s.Workloads {
		for _, e := range u.Entries {
			for limit := range e.Account.LimitsOf(&e.Entry) {
				atRest[limit] += e.reservedAtRest()
			}
		}
	}
	reaches := map[workload.Ref]StepRoom{}
	for _, u := range s.Workloads {
		if u.Member == nil || !u.Member.Steps() || !u.Admitted() {
			continue
		}
		reach := u.stepRoom(func(e *Entry, limit *ledger.Limit) (int, StepRoom) {
			room := StepRoom{PodCost: e.placeAtRest(), Free: max(0, limit.Max-atRest[limit])}
			return e.Floor.Pods + room.pods(), room
		})
		reach.Replicas = min(reach.Replicas, u.Member.Peak.Range.Max)
		reaches[u.Ref] = reach
	}
	return reaches
}

// SurplusOverSteps returns what pods hold above their planned sizes under a limit, if the
// autoscalers could use that, and the room that the plan leaves to those.
func (s *Snapshot) SurplusOverSteps(a *Account, limit *ledger.Limit) (surplus, planned int) {
	planned, free, needed := limit.Max, limit.Max, 0
	for e := range s.EntriesIn(a) {
		if !limit.Counts(&e.Entry) {
			continue
		}
		steps := func(pods int) int {
			return ledger.Guarantee{Pods: max(0, pods-e.Floor.Pods), Connections: e.Floor.Connections}.Cost()
		}
		holds := e.ReservedByStaying(e.Guarantee) - steps(e.Guarantee.Pods)
		if e.ManagedPooler { // no pod is evicted for what a pooler has grown into
			holds = e.Floor.Cost()
		}
		planned, free = planned-e.reservedAtRest(), free-holds
		if e.Admitted {
			needed = plan.Total(needed, 1, steps(e.Greatest))
		}
		for _, pod := range e.Pods {
			if !pod.Leaving && !e.ManagedPooler && e.Floor.Pods > 0 {
				surplus += max(0, pod.Cost-e.Allowed())
			}
		}
	}
	if needed <= max(0, free, planned-surplus) {
		return 0, 0
	}
	return surplus, max(0, planned)
}

func (e *Entry) reservedAtRest() int {
	if !e.planned() || e.Floor.Pods == 0 {
		return e.Account.Counted(&e.Entry)
	}
	return ledger.Guarantee{Pods: e.Request.Ceiling, Connections: e.Planned}.Cost() + ledger.Guarantee{Pods: e.Floor.Pods - e.Request.Ceiling, Connections: e.placeAtRest()}.Cost()
}

// placeAtRest is what a guarantee keeps for a pod that does not run.
func (e *Entry) placeAtRest() int {
	if e.ManagedPooler {
		return e.Planned
	}
	return e.Floor.Connections
}

// BeyondGuaranteedReplicas reports whether a revision, less so many of its pods, has all the pods that are planned for it.
func (u *WorkloadUsage) BeyondGuaranteedReplicas(revision workload.Ref, less int) bool {
	return u.Member != nil && u.Member.Steps() && u.stayingOf(revision)-less >= u.Member.Guaranteed().Ceiling
}
