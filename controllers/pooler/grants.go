package pooler

import (
	"context"
	"errors"
	"fmt"

	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/poolbudget/poolbudget/controllers/apiserver"
	"github.com/poolbudget/poolbudget/internal/leader"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// regrant is the last patch of a pod's grant. The snapshot shows its outcome only once the pod's version has moved on.
type regrant struct {
	on workload.Version
	// Grant is zero if the patch failed. That stands until one succeeds: the gate may have sent it
	// for a later version than the view's, and counts a rise from then on, whether or not it lands.
	leader.Grant
	failed bool
}

// certainGrant is the least that the pod's grant can be in the API server.
func (pod livePod) certainGrant() leader.Grant {
	if sent := pod.box.regrant; sent.failed || sent.on >= pod.Version {
		return sent.Grant
	}
	return leader.Grant{Connections: pod.grant, Borrowed: pod.Borrowed}
}

// grantOf divides a pod's connections. Its own are those of the plan, and those that it
// had from an earlier plan and has yet to give up, unless so many of them may be a loan.
func (v *view) grantOf(pod livePod, connections, loan int) leader.Grant {
	planned, had := v.costOf(v.planned), pod.grant-pod.Borrowed
	if e := v.entry; e != nil && !e.Account.Unenforced && connections <= pod.grant {
		planned = min(planned, max(had, min(e.Persisted.Connections, e.InFlight.Connections))) // or the gate would refuse a fall
	}
	return leader.Grant{Connections: connections, Borrowed: connections - max(min(planned, connections), min(had, connections-loan))}
}

// settleGrants follows a file that holds the shares. A grant also rises without the file, with the overhead.
func (p *pooler) settleGrants(ctx context.Context, v *view) {
	if v.now.Before(p.regrants.retryAt) {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, apiserver.RequestTimeout)
	defer cancel()
	err := errors.Join(p.lowerGrants(ctx, v), p.raiseGrants(ctx, v, v.costOf(p.file.Shares()), false))
	p.regrants.record(err != nil, p.Clock.Now(), resyncInterval)
	if p.regrants.lasted(writeTimeout, v.now) {
		log.FromContext(ctx).Error(err, "Changing a grant")
	}
}

// raiseGrants gives every live pod at least so much. With fence it also patches those
// that this leader never has, which voids an earlier leader's fall that is still under way.
func (p *pooler) raiseGrants(ctx context.Context, v *view, connections int, fence bool) (err error) {
	for _, pod := range v.pods {
		if pod.certainGrant().Connections < connections || fence && pod.box.regrant == (regrant{}) {
			// After a failed patch the old grant may stand, and may be the higher.
			err = errors.Join(err, p.regrant(ctx, pod, v.grantOf(pod, max(connections, pod.grant), 0)))
		}
	}
	return err
}

// lowerGrants hands on the connections that pods have been seen to give up, but for those that another of their users is about to get.
func (p *pooler) lowerGrants(ctx context.Context, v *view) (err error) {
	target := v.costOf(v.target(p.file.File))
	for _, pod := range v.pods {
		holds, known := v.holds(pod, p.file.File)
		has, unwritten := pod.certainGrant(), !pod.Granted && pod.box.regrant == regrant{}
		next := v.grantOf(pod, max(holds, min(has.Connections, target)), max(0, target-v.costOf(v.planned)))
		if known && !pod.Terminating() && next.Connections <= has.Connections && (next != has || unwritten) {
			err = errors.Join(err, p.regrant(ctx, pod, next))
		}
	}
	return err
}

func (p *pooler) regrant(ctx context.Context, pod livePod, grant leader.Grant) error {
	pod.box.regrant = regrant{failed: true}
	replaced, err := p.Gate.Regrant(ctx, p.budget, pod.UID, grant) // it may be later than the view's
	if err != nil {
		return fmt.Errorf("granting %d connections to %s: %w", grant.Connections, pod.Pod, err)
	}
	pod.box.regrant = regrant{on: replaced, Grant: grant}
	log.FromContext(ctx).Info("Changed a pooler pod's grant", "pod", pod.String(), "from", pod.grant, "to", grant.Connections, "borrowed", grant.Borrowed)
	return nil
}
