package resize

import (
	"cmp"
	"slices"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/demand"
	"github.com/poolbudget/poolbudget/internal/explain"
	"github.com/poolbudget/poolbudget/internal/snapshot"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// health is how well a workload would take the loss of a pod.
type health struct {
	ready int
	// changing is set while pods drain, or are about to be created or deleted.
	changing bool
	starting bool
	// stuck is a pod that should have been ready long ago.
	stuck *workload.Pod
	// incomplete is set when pods that it wants are not being created, as under a ResourceQuota.
	incomplete bool
	// unreplaced is set while the last eviction has left it a ready pod short.
	unreplaced bool
	refused    explain.Blocker
}

func (r *Review) healthOf(u *snapshot.WorkloadUsage) health {
	h := health{changing: u.ReplacingUnlabelled, refused: r.refusals[u.Ref].blocker}
	for _, pod := range u.Pods {
		switch {
		case pod.Terminating():
			h.changing = true
		case pod.Ready:
			h.ready++
		case snapshot.WithinStartup(pod.Changed, r.clock):
			h.starting = true
		case h.stuck == nil || pod.Older(h.stuck) < 0:
			h.stuck = pod.Pod
		}
	}
	if u.Member == nil {
		return h
	}
	replicas := u.Member.Peak.Replicas
	// A StatefulSet creates no further pod behind one that is stuck.
	if u.WaitingPods == 0 && u.Staying < replicas && h.stuck == nil {
		h.incomplete = !r.clock.Before(cmp.Or(r.unevenSince, r.clock.Now).Add(snapshot.StartupTimeout))
		h.changing = h.changing || !h.incomplete
	}
	evicting, _ := r.InFlight()
	h.unreplaced = evicting != u.Ref && h.ready < min(r.expectedReady[u.Ref], replicas)
	// With more ready pods than it keeps, the controller is about to delete one, and an eviction could take the other.
	h.changing = h.changing || replicas > 0 && h.ready > keptPods(u) && u.JustChanged(r.clock)
	return h
}

// keptPods is how many ready pods the workload's controller leaves alone. At a pause, it keeps those of each revision.
func keptPods(u *snapshot.WorkloadUsage) (pods int) {
	replicas := u.Member.Peak.Replicas
	if u.Member.Peak.Paused || u.Member.Object.AtPause {
		for _, part := range u.Source.Parts {
			pods += min(part.Replicas, replicas)
		}
	}
	return max(pods, replicas)
}

func (r *Review) blockerOf(pod *snapshot.PodUsage, u *snapshot.WorkloadUsage, h health) (blocker explain.Blocker) {
	switch budget := r.snap.Budget; {
	case pod.Terms.CountOnly():
		blocker.Kind = explain.PoolerPod
	case !budget.Enforces():
		blocker = explain.Blocker{Kind: explain.ModeLenient, Detail: string(budget.Spec.Mode)}
	case budget.Spec.Resize == v1alpha1.ResizeNever:
		blocker.Kind = explain.ResizeNever
	case pod.Declaration == nil:
		blocker.Kind = explain.Unlabelled
	case pod.Batch:
		blocker.Kind = explain.RunsToCompletion
	case pod.Owner.Kind == workload.BarePodKind:
		blocker.Kind = explain.NoController
	case h.changing:
		blocker.Kind = explain.WorkloadChanging
	case h.incomplete:
		blocker.Kind = explain.PodsMissing
	case !r.replaceable(pod, u):
		blocker.Kind = explain.ReplacementCouldNotStart
	case h.unreplaced:
		blocker.Kind = explain.LastEvictionUnreplaced
	case h.refused.Lasts():
		blocker = h.refused
	case !pod.Ready:
	case h.starting:
		blocker.Kind = explain.WorkloadChanging
	case h.stuck != nil:
		blocker = explain.Blocker{Kind: explain.SiblingNotReady, Detail: h.stuck.String()}
	case h.ready < 2:
		blocker.Kind = explain.OnlyReadyPod
	case !hasReadySibling(pod, u): // a revision may have a Service of its own, or be promoted next
		blocker.Kind = explain.OnlyReadyPodOfRevision
	}
	return blocker
}

func hasReadySibling(pod *snapshot.PodUsage, u *snapshot.WorkloadUsage) bool {
	return slices.ContainsFunc(u.Pods, func(other snapshot.PodUsage) bool {
		return other.Owner == pod.Owner && other.UID != pod.UID && other.Ready && !other.Terminating()
	})
}

// replaceable reports whether a pod like this one is within its workload's guarantees.
func (r *Review) replaceable(pod *snapshot.PodUsage, u *snapshot.WorkloadUsage) bool {
	terms := u.SuccessorOf(pod)
	return len(terms.Requests) > 0 && !slices.ContainsFunc(terms.Requests, func(request demand.Request) bool {
		e := u.EntryIn(r.snap.Account(request.Account))
		return request.Account.Reserve() == "" &&
			(e == nil || u.Staying > e.Guarantee.Pods || request.PodCost(terms.Sizes(&request, demand.SizeWithoutLoad)) > e.Guarantee.Connections)
	})
}
