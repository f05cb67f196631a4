package pooler

import (
	"context"
	"errors"
	"fmt"

	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/poolbudget/poolbudget/internal/pgbouncer"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// regrant is the last patch of a pod's grant. The snapshot shows its outcome only once the pod's version has moved on.
type regrant struct {
	on workload.Version
	// connections is 0 if the patch failed. That stands until one succeeds: the gate may have sent it
	// for a later version than the view's, and counts a rise from then on, whether or not it lands.
	connections int
	failed      bool
}

// certainGrant is the least that the pod's grant can be in the API server.
func (pod livePod) certainGrant() int {
	if sent := pod.box.regrant; sent.failed || sent.on >= pod.Version {
		return sent.connections
	}
	return pod.grant
}

// settleGrants follows a file that holds the shares. A grant also rises without the file, with the overhead.
func (p *pooler) settleGrants(ctx context.Context, v *view) {
	if v.now.Before(p.regrants.retryAt) {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	err := errors.Join(p.lowerGrants(ctx, v), p.raiseGrants(ctx, v))
	p.regrants.record(err != nil, p.Clock.Now(), resyncInterval)
	if p.regrants.lasted(writeTimeout, v.now) {
		log.FromContext(ctx).Error(err, "Changing a grant")
	}
}

// raiseGrants gives every live pod at least what the shares let it open.
func (p *pooler) raiseGrants(ctx context.Context, v *view) (err error) {
	for _, pod := range v.pods {
		if pod.certainGrant() < v.podCost {
			// After a failed patch the old grant may stand, and may be the higher.
			err = errors.Join(err, p.regrant(ctx, pod, max(v.podCost, pod.grant)))
		}
	}
	return err
}

// lowerGrants hands on the connections that pods have been seen to give up.
func (p *pooler) lowerGrants(ctx context.Context, v *view) (err error) {
	for _, pod := range v.pods {
		holds, known := v.podCost, pod.progressWith(p.file.File).dormant
		if seen := pod.current(); seen != nil && seen.Loaded(p.file.File) {
			holds, known = pgbouncer.Holds(*v.pooler, p.file.File, seen.Snapshot)
		}
		grant, unwritten := pod.certainGrant(), !pod.Granted && pod.box.regrant == regrant{}
		if known && !pod.Terminating() && (holds < grant || holds == grant && unwritten) {
			err = errors.Join(err, p.regrant(ctx, pod, holds))
		}
	}
	return err
}

func (p *pooler) regrant(ctx context.Context, pod livePod, connections int) error {
	pod.box.regrant = regrant{failed: true}
	if err := p.Gate.Regrant(ctx, p.budget, pod.UID, connections); err != nil {
		return fmt.Errorf("granting %d connections to %s: %w", connections, pod.Pod, err)
	}
	pod.box.regrant = regrant{on: pod.Version, connections: connections}
	log.FromContext(ctx).Info("Changed a pooler pod's grant", "pod", pod.String(), "from", pod.grant, "to", connections)
	return nil
}
