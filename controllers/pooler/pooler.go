package pooler

import (
	"cmp"
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/controllers/internal/loop"
	"github.com/poolbudget/poolbudget/internal/pgbouncer"
	"github.com/poolbudget/poolbudget/internal/shares"
	"github.com/poolbudget/poolbudget/internal/snapshot"
)

// pooler is what is remembered of one pooler between reconciles.
type pooler struct {
	*Reconciler
	budget, name string
	identity     identity
	// The ConfigMap and the Secret are read at resyncAt, or once the budget has left this generation.
	generation int64
	resyncAt   time.Time
	panicked   bool

	file  fileState
	login pgbouncer.Login
	// loginProblem is why there is no login.
	loginProblem *pgbouncer.Problem
	mailboxes    map[types.UID]*Mailbox
	regrants     failures
	demand       shares.Demand
	// laggingRoles holds since when each role's limit has been too low for a loan.
	laggingRoles map[string]time.Time
	report       report
	settled      settled
}

// identity is what cannot change without making the pooler another one.
type identity struct {
	budget               types.UID
	namespace, configMap string
}

func (p *pooler) isIn(snap *snapshot.Snapshot) bool {
	if snap == nil {
		return false
	}
	spec := snap.Budget.Pooler(p.name)
	return spec != nil && p.identity == identity{snap.Budget.UID, spec.Namespace, spec.ConfigMap}
}

// keepOnly withdraws the orders of every other pod, and forgets it.
func (p *pooler) keepOnly(live []livePod) {
	for uid, box := range p.mailboxes {
		if !slices.ContainsFunc(live, func(pod livePod) bool { return pod.UID == uid }) {
			box.orders.Store(nil)
			delete(p.mailboxes, uid)
		}
	}
}

// reconcile returns when it is next due though nothing changes.
func (p *pooler) reconcile(ctx context.Context, snap *snapshot.Snapshot) time.Time {
	now := p.Clock.Now()
	resync := p.generation != snap.Budget.Generation || !now.Before(p.resyncAt)
	if resync {
		p.generation, p.resyncAt = snap.Budget.Generation, now.Add(resyncInterval)
	} else if p.panicked {
		return p.resyncAt // A write may have been cut short, so only a resync may follow.
	}
	err := loop.Recover(ctx, func() { p.sync(ctx, p.viewOf(snap), resync) })
	if p.panicked = err != nil; p.panicked {
		p.tellFile(&snapshot.File{Shares: p.file.Shares(), Stuck: true}) // New pods then start regardless.
		p.report = report{generation: p.generation, problems: []pgbouncer.Problem{*pgbouncer.Problemf(v1alpha1.ReasonWorkerFailed, "Pooler %q: %v.", p.name, err)}}
	}
	due := p.resyncAt
	for _, retryAt := range []time.Time{p.file.failures.retryAt, p.regrants.retryAt} {
		if retryAt.After(now) && retryAt.Before(due) {
			due = retryAt
		}
	}
	return due
}

// sync keeps every pod's grant at or above what it can hold: a grant rises before
// the file does, and falls only once the pod is found to keep to the new file.
func (p *pooler) sync(ctx context.Context, v *view, resync bool) {
	p.keepOnly(v.pods)
	p.followDemand(v)
	if v.managed {
		p.keepFile(ctx, v, resync)
	}
	if resync {
		p.login, p.loginProblem = p.readLogin(ctx, v.pooler)
	}
	if p.holdsShares(v) {
		p.settleGrants(ctx, v)
	}
	p.sendOrders(v)
	p.report = p.reportOn(v)
}

// failures is an unbroken run of them, and the pause that follows. A queue's own
// pause would not do, since each wake-up cuts it short. The zero value has none.
type failures struct {
	count          int
	since, retryAt time.Time
}

// record notes how an attempt went. The pause doubles with each failure, up to the longest.
func (f *failures) record(failed bool, now time.Time, longest time.Duration) {
	if !failed {
		*f = failures{}
		return
	}
	f.since, f.retryAt = cmp.Or(f.since, now), now.Add(min(firstPause<<min(f.count, 20), longest))
	f.count++
}

func (f failures) lasted(period time.Duration, now time.Time) bool {
	return f.count > 0 && now.Sub(f.since) >= period
}
