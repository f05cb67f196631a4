package pooler

import (
	"context"
	"errors"
	"fmt"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/poolbudget/poolbudget/internal/decide"
	"github.com/poolbudget/poolbudget/internal/pgbouncer"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// regrant is a patch whose outcome the book shows only once the pod's version has moved on.
type regrant struct {
	on workload.Version
	at time.Time
	// connections is 0 if the patch failed.
	connections int
}

// certainGrant is the least that the pod's grant can be in the API server.
func (w *worker) certainGrant(v *view, pod decide.Holding) int {
	if state := w.pods[pod.UID]; state != nil && state.regrant != nil && state.regrant.on >= pod.Version {
		return state.regrant.connections
	}
	return v.grantOf(pod)
}

// raiseGrants gives every live pod at least what the shares let it open.
func (w *worker) raiseGrants(ctx context.Context, v *view) (err error) {
	for _, pod := range v.pods {
		if w.certainGrant(v, pod) < v.podCost() {
			// After a failed patch the old grant may stand, and may be the higher.
			err = errors.Join(err, w.regrant(ctx, pod, max(v.podCost(), v.grantOf(pod))))
		}
	}
	return err
}

// lowerGrants hands on the connections that pods have been seen to give up.
func (w *worker) lowerGrants(ctx context.Context, v *view) (err error) {
	for _, pod := range v.pods {
		if pod.Terminating() {
			continue
		}
		holds, known := w.mayHold(v, w.pods[pod.UID])
		if grant := w.certainGrant(v, pod); known && (holds < grant || holds == grant && !pod.Granted && w.pods[pod.UID].regrant == nil) {
			err = errors.Join(err, w.regrant(ctx, pod, holds))
		}
	}
	return err
}

// mayHold is the most that a pod can hold from now on, if that is known.
func (w *worker) mayHold(v *view, p *podState) (connections int, known bool) {
	if seen := p.current(); seen != nil && seen.Loaded(w.file.File) {
		return pgbouncer.Holds(*v.pooler, w.file.File, seen.Snapshot)
	}
	return v.podCost(), p.dormancy.startsWith == w.file.Revision
}

// settleGrants follows a file that holds the shares. A grant also rises without the file, with the overhead.
func (w *worker) settleGrants(ctx context.Context, v *view, now time.Time) {
	if !w.file.known() || !w.holdsShares(v) || !w.due(w.regrants.at, now) {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	err := errors.Join(w.lowerGrants(ctx, v), w.raiseGrants(ctx, v))
	if err == nil {
		w.regrants = retry{}
		return
	}
	w.regrants.fail(now, lookInterval)
	w.due(w.regrants.at, now)
	if w.regrants.failingFor(writePatience, now) {
		log.FromContext(ctx).Error(err, "Changing a grant")
	}
}

func (w *worker) regrant(ctx context.Context, pod decide.Holding, connections int) error {
	sent := &regrant{on: pod.Version, at: time.Now()}
	w.track(pod).regrant = sent
	if err := w.gate.Regrant(ctx, w.budget, pod.UID, connections); err != nil {
		return fmt.Errorf("granting %d connections to %s: %w", connections, pod.Pod, err)
	}
	sent.connections = connections
	return nil
}
