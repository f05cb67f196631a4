package decide

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// How long a pod waits at the gate before its budget is no longer Ready.
const (
	// stalledAfter is for a wait that nothing is about to end.
	stalledAfter = 30 * time.Second
	// slowAfter is for one behind pods that drain, start or run to completion.
	slowAfter = 10 * time.Minute
)

// noteLongWait keeps, for the budget's conditions, the first pod that has waited too long; one that needs a person before any other.
func (p *pass) noteLongWait(pod *workload.Pod, budget string, w *wait, since time.Time) {
	book, _ := p.book(budget)
	if book == nil || w.outside {
		return
	}
	m := p.memory(budget)
	if due := since.Add(stalledAfter); p.now.Before(due) {
		book.wakeAt(due)
		return
	}
	if m.longWait != nil && m.longWait.stalled {
		return
	}
	var holders []Holding
	if w.holders != nil {
		holders = w.holders()
	}
	ends := slices.ContainsFunc(holders, book.willMoveOn)
	if due := since.Add(slowAfter); ends && (m.longWait != nil || p.now.Before(due)) {
		book.wakeAt(due)
		return
	}
	message := fmt.Sprintf("%s has waited long at the gate. %s", pod, w.explain())
	if p.outdated(pod) && (len(holders) == 0 || !pod.Batch) {
		// A StatefulSet never replaces a pod that has not become ready.
		message += " It is left from an earlier revision. Remove it: " + removal(pod)
	} else if !ends && len(holders) > 0 {
		holder := likeliestStuck(holders)
		state := "will not end by itself"
		if !holder.Ready {
			state = "has not become ready"
		}
		message += fmt.Sprintf(" %s is in its way, and %s. Mend it, or remove it: %s", holder.Pod, state, removal(holder.Pod))
	}
	m.longWait = &trouble{v1alpha1.ReasonPodsWaiting, message, !ends}
}

// waitingSince is when a wait that this leader has just found began. What the last one reported still holds.
func (p *pass) waitingSince(pod *workload.Pod, budget string) time.Time {
	if b := p.index.Budget(budget); b != nil && b.Status.Leader != p.leader {
		if ready := meta.FindStatusCondition(b.Status.Conditions, v1alpha1.ConditionReady); ready != nil && ready.Reason == v1alpha1.ReasonPodsWaiting {
			return earliest(p.now, time.Unix(pod.Created, 0))
		}
	}
	return p.now
}

// willMoveOn reports whether a pod drains, is starting, or runs to completion.
func (b *Book) willMoveOn(pod Holding) bool {
	return pod.Terminating() || pod.Batch && (pod.Ready || pod.Started) || b.lately(pod.Changed)
}

type failedGrant struct {
	on      workload.Version
	since   time.Time
	failure string
}

// GrantFailed notes that the patch that starts a pod has failed, and will be sent again.
func (d *Decider) GrantFailed(pod *workload.Pod, failure string, now time.Time) {
	if known, failed := d.failedGrants[pod.UID]; !failed || known.on != pod.Version {
		d.failedGrants[pod.UID] = failedGrant{pod.Version, now, failure}
	}
}

func (p *pass) noteFailedGrants() {
	for _, uid := range slices.Sorted(maps.Keys(p.failedGrants)) {
		pod, failed := p.index.Pod(uid), p.failedGrants[uid]
		if pod == nil || pod.Version != failed.on {
			delete(p.failedGrants, uid)
		} else if _, looked := p.Books[pod.Declaration.Budget]; looked {
			p.noteLongWait(pod, pod.Declaration.Budget, &wait{explain: func() string {
				return fmt.Sprintf("The patch that starts it fails: %s. Let the operator's ServiceAccount patch it.", failed.failure)
			}}, failed.since)
		}
	}
}
