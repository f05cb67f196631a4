package scheduler

import (
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/explain"
	"github.com/poolbudget/poolbudget/internal/snapshot"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// How long a pod waits at the gate before its budget is no longer Ready.
const (
	// stalledAfter is for a wait that nothing is about to end.
	stalledAfter = 30 * time.Second
	// slowAfter is for one behind pods that drain, start or run to completion.
	slowAfter = 10 * time.Minute
)

func (p *pass) noteLongWait(pod waitingPod, in *Budget, w *wait, since time.Time) {
	if in.Snapshot == nil || w.outside || p.clock.Before(since.Add(stalledAfter)) || in.LongWait != nil && in.LongWait.Stalled {
		return
	}
	var holders []snapshot.PodUsage
	if w.holders != nil {
		holders = w.holders()
	}
	ends := slices.ContainsFunc(holders, p.willMoveOn)
	if ends && (p.clock.Before(since.Add(slowAfter)) || in.LongWait != nil) {
		return
	}
	// A StatefulSet never replaces a pod that has not become ready.
	outdated := pod.of != nil && pod.of.Outdated(pod.Pod) && (len(holders) == 0 || !pod.Batch)
	in.LongWait = (&explain.LongWait{Pod: pod.Pod, Why: w.reason(), Outdated: outdated, Stalled: !ends})
	if !ends {
		in.LongWait.Holder = likeliestStuck(holders)
	}
}

// waitingSince is when a wait that this leader has just found began. What the last one reported still holds.
func (p *pass) waitingSince(pod *workload.Pod, in *Budget) time.Time {
	if created := time.Unix(pod.Created, 0); in.Snapshot != nil && in.Inherited && created.Before(p.clock.Now) {
		if ready := meta.FindStatusCondition(in.Snapshot.Persisted.Conditions, v1alpha1.ConditionReady); ready != nil && ready.Reason == v1alpha1.ReasonPodsWaiting {
			return created
		}
	}
	return p.clock.Now
}

// willMoveOn reports whether a pod drains, is starting, or runs to completion.
func (p *pass) willMoveOn(pod snapshot.PodUsage) bool {
	return pod.Terminating() || pod.Batch && (pod.Ready || pod.Started) || snapshot.WithinStartup(pod.Changed, p.clock)
}

// failure is a pod that is still gated, since the patch with its grant keeps failing.
type failure struct {
	pod   *workload.Pod
	since time.Time
	cause error
}

// NotePatch notes how the patch that starts a pod has fared: with a cause it will be sent again. It reports whether that is news.
func (b *Budget) NotePatch(pod *workload.Pod, cause error, now time.Time) bool {
	known, failed := b.failures[pod.UID]
	switch {
	case cause == nil && failed && known.pod == pod:
		delete(b.failures, pod.UID)
	case cause != nil && known.pod != pod:
		put(&b.failures, pod.UID, failure{pod, now, cause})
	default:
		return false
	}
	return true
}

func (p *pass) noteFailures(b *Budget) {
	for _, uid := range slices.Sorted(maps.Keys(b.failures)) {
		failed := b.failures[uid]
		p.noteLongWait(waitingPod{Pod: failed.pod}, b, because(explain.PatchFails{Cause: failed.cause}), failed.since)
	}
}
