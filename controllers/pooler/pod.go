package pooler

import (
	"context"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/poolbudget/poolbudget/controllers/internal/loop"
	"github.com/poolbudget/poolbudget/internal/pgbouncer"
)

const (
	// drainInterval is how often a pod is read while its pools shrink. It leaves
	// PgBouncer time to close idle connections by itself, which needs no RECONNECT.
	drainInterval = 500 * time.Millisecond
	// drainPeriod is how long that goes on before the pod is read as usual.
	drainPeriod = 30 * time.Second
	// demandInterval is how often a pod is read whose shares follow demand. A new queue is confirmed after drainInterval.
	demandInterval = 2 * time.Second
	// longestReloadPause spares a pod that never loads the file: up to 1.23 each RELOAD replaces its connections.
	longestReloadPause = 2 * time.Minute
)

// Mailbox is where the two controllers meet for one pod.
type Mailbox struct {
	orders   atomic.Pointer[orders]
	findings atomic.Pointer[findings]
	// These are for the budget's controller alone. observed is the last snapshot that demand has been read from.
	regrant  regrant
	observed *pgbouncer.PodSnapshot
}

// findings are what has been seen of one pod.
type findings struct {
	// last is the last snapshot taken. failure is why the latest visit took none.
	last     *pgbouncer.PodSnapshot
	failure  error
	failures failures
	progress progress
	// queued are the users whose clients waited in the last snapshot, and newQueue is set if one's did not before.
	queued   sets.Set[string]
	newQueue bool
}

// progress is how far a pod has come with one revision of the file.
type progress struct {
	revision int
	since    time.Time
	// visits are those that took no snapshot, and reloads those after which the pod still had another file.
	visits, reloads failures
	shrunk          bool
	// refusal is why the last command failed.
	refusal error
	// dormant is set once the pod is sure to start with this revision. checks are those that could not tell.
	dormant bool
	checks  failures
}

// current returns nil unless the latest visit took a snapshot.
func (f findings) current() *pgbouncer.PodSnapshot {
	if f.failure != nil {
		return nil
	}
	return f.last
}

// progressWith is zero unless the pod has been worked on since the file was written.
func (f findings) progressWith(file pgbouncer.File) progress {
	if f.progress.revision != file.Revision {
		return progress{}
	}
	return f.progress
}

// ReconcilePod carries out a pod's orders once, and wakes its budget with the findings.
func (r *Reconciler) ReconcilePod(ctx context.Context, box *Mailbox) (reconcile.Result, error) {
	o, f := box.orders.Load(), ptr.Deref(box.findings.Load(), findings{})
	switch {
	case o == nil:
		return reconcile.Result{}, nil
	case r.Clock.Now().After(o.expires):
		return loop.After(resyncInterval), nil
	case f.progress.revision != o.revision:
		f.progress = progress{revision: o.revision, since: r.Clock.Now()}
	}
	ctx = log.IntoContext(ctx, log.FromContext(ctx).WithValues("budget", o.budget, "pooler", o.pooler, "pod", o.pod.String()))
	if o.login.User == "" {
		f.last = nil
	}

	read := false
	if o.console.IsValid() {
		if err := loop.Recover(ctx, func() { f.failure = r.visit(ctx, o, &f) }); err != nil {
			f.failure = err
		}
		read = f.failure == nil
		f.failures.record(!read, r.Clock.Now(), 0)
	}
	if read || !o.mayBeDormant {
		f.progress.checks = failures{}
	} else if !f.progress.dormant {
		replace := o.replaceable && f.progress.checks.lasted(creationTimeout, r.Clock.Now())
		_ = loop.Recover(ctx, func() { f.progress.dormant = r.checkDormant(ctx, o, replace) }) // The pod then keeps its grant, which is reported.
		f.progress.checks.record(true, r.Clock.Now(), 0)
	}
	retry := !read && (o.console.IsValid() || o.mayBeDormant && !f.progress.dormant)
	f.progress.visits.record(retry, r.Clock.Now(), resyncInterval)
	box.findings.Store(&f)
	loop.Wake(r.Budgets, o.budget, false)

	switch {
	case read:
		return loop.After(o.pauseAfter(f, r.Clock.Now())), nil
	case retry:
		return loop.After(f.progress.visits.retryAt.Sub(r.Clock.Now())), nil
	}
	return reconcile.Result{}, nil
}

// pauseAfter is the time from a visit that took a snapshot to the next.
func (o *orders) pauseAfter(f findings, now time.Time) time.Duration {
	switch {
	case !o.apply || !canLoad(f.last.Snapshot, o.file):
	case !f.last.Loaded(o.file):
		return min(f.progress.reloads.retryAt.Sub(now), resyncInterval)
	case o.draining && now.Sub(f.progress.since) < drainPeriod, o.watched && f.newQueue:
		return drainInterval
	case o.watched:
		return demandInterval
	}
	return resyncInterval
}
