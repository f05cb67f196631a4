// Package resize decides which pod to evict so that its replacement gets another size.
package resize

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/explain"
	"github.com/poolbudget/poolbudget/internal/snapshot"
	"github.com/poolbudget/poolbudget/internal/wakeup"
	"github.com/poolbudget/poolbudget/internal/workload"
)

const (
	// evictionDelay lets the objects of one release arrive before any pod pays for the first of them.
	evictionDelay = 2 * time.Second
	// evictionRetry is how long a workload gives up its turn after a refused eviction.
	evictionRetry = 5 * time.Second
)

// Eviction is a command.
type Eviction struct {
	Workload workload.Ref
	Pod      *workload.Pod
	Reason   explain.Resized
}

// Resizer is what a leader remembers of one budget's evictions. Losing it delays things, and harms nothing.
type Resizer struct {
	// unevenSince is when there were first pods to evict, and lacking whether that was for lack of room.
	unevenSince time.Time
	lacking     bool
	// shrinkingForSteps is set while pods can be evicted for the autoscalers' room.
	shrinkingForSteps bool
	inFlight          *inFlightEviction
	// expectedReady is the ready pods that a workload had before its last eviction, until it has them again.
	expectedReady map[workload.Ref]int
	refusals      map[workload.Ref]refusal
	shrunk        map[workload.Ref]*shrunk
}

// New remembers nothing.
func New() *Resizer {
	return &Resizer{expectedReady: map[workload.Ref]int{}, refusals: map[workload.Ref]refusal{}, shrunk: map[workload.Ref]*shrunk{}}
}

// Copy is for a Review outside the budget's lock.
func (r *Resizer) Copy() *Resizer {
	copied := &Resizer{unevenSince: r.unevenSince, expectedReady: maps.Clone(r.expectedReady), refusals: maps.Clone(r.refusals)}
	if r.inFlight != nil {
		copied.inFlight = new(*r.inFlight)
	}
	return copied
}

// inFlightEviction is the one eviction that a budget has under way.
type inFlightEviction struct {
	workload workload.Ref
	pod      types.UID
	// until is when a replacement that is still not ready stops holding up other workloads.
	until time.Time
	// held is what the pod was granted, and draining is set while it is seen to drain.
	held     int
	draining bool
	// repeatAt is set while it is not known whether the request arrived.
	repeatAt time.Time
}

type refusal struct {
	// blocker is none after a failure that says nothing about the workload.
	blocker explain.Blocker
	retryAt time.Time
}

// InFlight returns the workload whose eviction is under way, and what its pod was granted; else zeros.
func (r *Resizer) InFlight() (workload.Ref, int) {
	if r.inFlight == nil {
		return workload.Ref{}, 0
	}
	return r.inFlight.workload, r.inFlight.held
}

// Refused ends an eviction's turn, so that another workload gets one. With no blocker the
// request merely failed. It may then have arrived, so it keeps its turn and is repeated.
func (r *Resizer) Refused(eviction *Eviction, blocker explain.Blocker, now time.Time) {
	switch {
	case r.inFlight == nil || r.inFlight.pod != eviction.Pod.UID:
	case blocker.Kind == explain.NotBlocked:
		r.inFlight.repeatAt = now.Add(evictionRetry)
		r.refusals[eviction.Workload] = refusal{retryAt: r.inFlight.until.Add(evictionRetry)}
	default:
		retry := evictionRetry
		if !r.lacking { // nobody waits for it
			retry *= 6
		}
		r.inFlight, r.refusals[eviction.Workload] = nil, refusal{blocker, now.Add(retry)}
		delete(r.expectedReady, eviction.Workload)
	}
}

// Next returns the eviction that is due, or nil. A workload that draws on two budgets
// gives up a pod to one at a time: busy reports whether another has its turn.
func (r *Resizer) Next(s *snapshot.Snapshot, busy func(workload.Ref) bool, clock *wakeup.Clock) *Eviction {
	review := r.Review(s, clock)
	underWay := review.followEvictions()
	candidates := review.inTheWay()
	lacking := len(candidates) > 0
	if growing := review.dueToGrow(); !lacking {
		candidates = review.aboveThePlan()
		r.shrinkingForSteps = slices.ContainsFunc(candidates, func(c candidate) bool { return !c.blocker.Lasts() })
		candidates = append(candidates, review.offPlan(growing)...)
	}
	if lacking != r.lacking || len(candidates) == 0 {
		r.lacking, r.unevenSince = lacking, time.Time{}
	}
	if len(candidates) == 0 {
		clear(r.refusals)
		return nil
	}
	if r.unevenSince = cmp.Or(r.unevenSince, clock.Now); clock.Before(r.unevenSince.Add(evictionDelay)) {
		return nil
	}
	for _, c := range candidates {
		u := c.entry.Workload
		switch {
		case underWay:
			// Late in its turn it is not repeated: the turn could end before the watch has shown the outcome.
			if t := r.inFlight; t != nil && t.pod == c.UID && !t.repeatAt.IsZero() && c.blocker.Kind == explain.NotBlocked &&
				!clock.Before(t.repeatAt) && t.until.Sub(clock.Now) > snapshot.StartupTimeout/2 {
				return review.evict(c)
			}
		case busy(u.Ref):
			clock.WakeAt(clock.Now.Add(evictionRetry))
		case review.mayEvict(c):
			r.inFlight = &inFlightEviction{workload: u.Ref, pod: c.UID, held: max(c.GrantTotal(), c.Wanted), until: clock.Now.Add(snapshot.StartupTimeout)}
			r.expectedReady[u.Ref] = review.healthOf(u).ready
			return review.evict(c)
		}
	}
	return nil
}

// mayEvict lets a workload whose only blocker is an earlier refusal try again.
func (r *Review) mayEvict(c candidate) bool {
	u := c.entry.Workload
	refused, ever := r.refusals[u.Ref]
	if !ever {
		return c.blocker.Kind == explain.NotBlocked
	}
	health := r.healthOf(u)
	health.refused = explain.Blocker{}
	return !r.clock.Before(refused.retryAt) && r.blockerOf(c.PodUsage, u, health).Kind == explain.NotBlocked
}

func (r *Review) evict(c candidate) *Eviction {
	e := c.entry
	r.inFlight.repeatAt = time.Time{}
	r.clock.WakeAt(r.inFlight.until)
	reason := explain.Resized{Account: e.Account.Name, Holds: c.Cost(e.Account.Name), Planned: e.Planned, Lacking: e.Account.Shortfall(e.Tightest())}
	always := r.snap.Budget.Spec.Resize == v1alpha1.ResizeAlways
	if reason.ForSteps = reason.Lacking == 0 && !always && reason.Holds > e.Planned; reason.Lacking > 0 || reason.ForSteps {
		reason.Planned = e.Allowed()
		r.shrunk[e.Workload.Ref].noteShrinking(r.clock.Now)
	} else if reason.GrowsBack = !always; reason.GrowsBack {
		r.shrunk[e.Workload.Ref].noteGrowing(c.Pod, r.clock.Now)
	}
	return &Eviction{e.Workload.Ref, c.Pod, reason}
}

// followEvictions reports whether an eviction, this leader's or anyone's, is still under way.
func (r *Review) followEvictions() (underWay bool) {
	t := r.inFlight
	var evicted *snapshot.PodUsage
	if t != nil {
		evicted = r.find(t.workload, t.pod)
	}
	for ref, expected := range r.expectedReady {
		u, own := r.snap.Workload(ref), t != nil && t.workload == ref
		switch {
		case u == nil || u.Member == nil:
			delete(r.expectedReady, ref)
		case own && evicted != nil:
			// A long drain keeps only its own workload waiting.
			if evicted.Terminating() {
				t.until, t.draining = time.Unix(evicted.Changed, 0).Add(snapshot.StartupTimeout), true
				delete(r.refusals, ref)
			}
		case r.healthOf(u).ready >= min(expected, u.Member.Peak.Replicas):
			delete(r.expectedReady, ref)
			if own {
				delete(r.refusals, ref)
			}
		case own && t.draining:
			t.until, t.draining = r.clock.Now.Add(snapshot.StartupTimeout), false
		}
	}
	if t != nil {
		if _, expected := r.expectedReady[t.workload]; (expected || evicted != nil) && r.clock.Before(t.until) {
			return true
		}
		r.inFlight = nil
	}
	return slices.ContainsFunc(r.snap.Workloads, func(u *snapshot.WorkloadUsage) bool {
		return slices.ContainsFunc(u.Pods, func(pod snapshot.PodUsage) bool { return pod.Evicted && snapshot.WithinStartup(pod.Changed, r.clock) })
	})
}

func (r *Review) find(ref workload.Ref, pod types.UID) *snapshot.PodUsage {
	u := r.snap.Workload(ref)
	if u == nil {
		return nil
	}
	for i := range u.Pods {
		if u.Pods[i].UID == pod {
			return &u.Pods[i]
		}
	}
	return nil
}
