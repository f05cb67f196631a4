// Package budget is the only writer of a budget's status.
package budget

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/record"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/controllers/apiserver"
	"github.com/poolbudget/poolbudget/controllers/internal/loop"
	"github.com/poolbudget/poolbudget/internal/bounded"
	"github.com/poolbudget/poolbudget/internal/demand"
	"github.com/poolbudget/poolbudget/internal/explain"
	"github.com/poolbudget/poolbudget/internal/leader"
	"github.com/poolbudget/poolbudget/internal/metrics"
	"github.com/poolbudget/poolbudget/internal/recovery"
	"github.com/poolbudget/poolbudget/internal/wakeup"
)

// wholeRetry is how long only the guarantees are written after the whole status was refused.
const wholeRetry = 15 * time.Second

// API is what the controller asks of the API server.
type API interface {
	// Check returns an error unless this replica may still write.
	Check() error
	UpdateStatus(ctx context.Context, budget *v1alpha1.DatabaseBudget) error
	GetBudget(ctx context.Context, name string) (*v1alpha1.DatabaseBudget, error)
}

// Reconciler writes each budget's status.
type Reconciler struct {
	*leader.Term
	API      API
	Events   record.EventRecorder
	Statuses loop.Queue[string]
	// Budgets is the scheduler's, whose pods may wait for a write's outcome.
	Budgets loop.Queue[string]

	writers sync.Map
}

// writer is the controller's memory of one budget, used under that budget's lock.
type writer struct {
	uid types.UID
	// amendments are what other controllers add, by owner.
	amendments map[string]func(*v1alpha1.DatabaseBudgetStatus)
	written    time.Time
	// refusal is why the API server last refused the whole status, which is tried again from wholeAt.
	refusal error
	wholeAt time.Time
	// resumeAt ends the pause after a failed write. The queue's own is cut short by each decision.
	resumeAt time.Time
	pauses   workqueue.TypedRateLimiter[struct{}]
}

func (r *Reconciler) writerOf(budget *demand.Budget) *writer {
	if known, _ := r.writers.Load(budget.Name); known != nil && known.(*writer).uid == budget.UID {
		return known.(*writer)
	}
	w := &writer{uid: budget.UID, amendments: map[string]func(*v1alpha1.DatabaseBudgetStatus){}, pauses: loop.Prompt[struct{}]()}
	r.writers.Store(budget.Name, w)
	return w
}

// Amend has a function applied to every status of the budget that is written
// from now on, in place of the owner's previous one. The status that it gets
// has the stored Observation and conditions. It must be quick, and set only the owner's parts.
func (r *Reconciler) Amend(budget *demand.Budget, owner string, amend func(*v1alpha1.DatabaseBudgetStatus)) {
	r.With(budget.Name, func(b *leader.Budget) {
		if current := b.Input.Budget; current != nil && current.UID == budget.UID {
			r.writerOf(current).amendments[owner] = amend
		}
	})
	r.Enqueue(budget.Name, false)
}

// Enqueue batches the changes that no pod waits for. A write costs in proportion to the workloads, so the delay grows with them.
func (r *Reconciler) Enqueue(name string, urgent bool) {
	var delay time.Duration
	if b := r.Cache.Budget(name); b != nil && !urgent && b.Status.ObservedGeneration == b.Generation {
		delay = min(50*time.Millisecond+time.Duration(len(b.Status.Workloads))*4*time.Millisecond, 5*time.Second)
	}
	r.Statuses.AddAfter(name, delay)
}

// Reconcile writes the status if it has changed.
func (r *Reconciler) Reconcile(ctx context.Context, name string) (reconcile.Result, error) {
	if err := r.API.Check(); err != nil {
		return reconcile.Result{}, err
	}
	ctx = log.IntoContext(ctx, log.FromContext(ctx).WithValues("budget", name))
	clock := &wakeup.Clock{Now: r.Clock.Now()}
	var stored *demand.Budget
	var status *v1alpha1.DatabaseBudgetStatus
	var w *writer
	var repeated bool
	r.With(name, func(b *leader.Budget) {
		if stored = b.Input.Budget; stored == nil {
			r.writers.Delete(name)
		} else if w = r.writerOf(stored); !clock.Before(w.resumeAt) {
			if status = b.Write.InFlight(); status != nil {
				repeated = true
			} else if status = r.nextStatus(ctx, b, w, clock); status != nil {
				b.Write.Begin(status, stored.ResourceVersion)
			}
		}
	})
	if status == nil {
		return reconcile.Result{RequeueAfter: clock.Delay()}, nil
	}

	budget := (&v1alpha1.DatabaseBudget{ObjectMeta: stored.ObjectMeta, Spec: stored.Spec, Status: *status}).DeepCopy()
	switch err := r.API.UpdateStatus(ctx, budget); {
	case apierrors.IsConflict(err) || apierrors.IsNotFound(err):
		return reconcile.Result{}, nil // the watch brings the newer version, and with it another decision
	case err != nil:
		r.failed(ctx, w, budget, repeated, err)
		return reconcile.Result{}, fmt.Errorf("write the status of DatabaseBudget %q: %w", name, err)
	}
	w.pauses.Forget(struct{}{})
	r.Cache.RefreshBudget(budget)
	r.With(name, func(b *leader.Budget) { b.Write.Landed() }) // a write that changed nothing leaves the version as it was
	r.report(ctx, stored, budget)
	return reconcile.Result{RequeueAfter: clock.Delay()}, nil
}

func (r *Reconciler) failed(ctx context.Context, w *writer, budget *v1alpha1.DatabaseBudget, repeated bool, err error) {
	metrics.StatusWriteFailed(budget.Name)
	r.Events.Event(budget, corev1.EventTypeWarning, v1alpha1.ReasonStatusWriteFailed, explain.Message(explain.StatusWriteFailed{Cause: err}))
	// Admission, a webhook that is down and etcd's limit all answer before anything is stored.
	refused := apiserver.Denied(err) || apierrors.IsRequestEntityTooLargeError(err) ||
		strings.Contains(err.Error(), "failed calling webhook") || strings.Contains(err.Error(), "request is too large")
	if refused {
		current, err := r.API.GetBudget(ctx, budget.Name)
		if refused = err == nil; refused {
			r.Cache.RefreshBudget(current)
		}
	}
	r.With(budget.Name, func(b *leader.Budget) {
		now := r.Clock.Now()
		w.resumeAt = now.Add(w.pauses.When(struct{}{}))
		if !refused {
			b.Write.Unanswered()
			return
		}
		b.Write.Refused(repeated, now)
		if w.wholeAt = now; readyReason(&budget.Status) != v1alpha1.ReasonStatusWriteFailed { // else the two take turns
			w.refusal, w.wholeAt = err, now.Add(wholeRetry)
		}
	})
	r.Budgets.AddAfter(budget.Name, 0)
}

// nextStatus returns the status to write now, or nil.
func (r *Reconciler) nextStatus(ctx context.Context, b *leader.Budget, w *writer, clock *wakeup.Clock) *v1alpha1.DatabaseBudgetStatus {
	stored := &b.Input.Budget.Status
	status, fault := r.NextStatus(b, clock)
	for _, owner := range slices.Sorted(maps.Keys(w.amendments)) {
		fault = cmp.Or(fault, recovery.Catch(func() { w.amendments[owner](status) }))
	}
	if fault != nil {
		log.FromContext(ctx).Error(fault, "Working out a status panicked", "stack", fault.Stack)
	}
	for i := range status.Conditions {
		status.Conditions[i].Message = bounded.Message(status.Conditions[i].Message)
	}
	if clock.Before(w.wholeAt) {
		status = leader.Essential(status, stored, w.refusal, clock.Now)
	}
	// A change to only what live pods hold is written less often.
	countsDue := w.written.Add(time.Second + time.Duration(len(status.Workloads))*20*time.Millisecond)
	if equalButForCounts(status, stored) && (equalCounts(status, stored) || clock.Before(countsDue)) {
		return nil
	}
	w.written = clock.Now
	return status
}
