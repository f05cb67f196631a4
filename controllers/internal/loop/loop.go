// Package loop runs Reconcilers that the gate's decisions feed, where others have a watch.
package loop

import (
	"context"
	"errors"
	"sync"
	"time"

	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/poolbudget/poolbudget/internal/recovery"
)

const (
	// wakePause coalesces wake-ups: the gate decides every few milliseconds during a rollout.
	wakePause = 50 * time.Millisecond
	// idlePause is for a budget that gives the controller nothing to do until its spec changes.
	idlePause = 500 * time.Millisecond
)

// Queue is how one controller gives another work.
type Queue[T comparable] interface {
	AddAfter(item T, pause time.Duration)
}

// Prompt retries within seconds however long a failure has lasted, for work that pods wait for.
func Prompt[T comparable]() workqueue.TypedRateLimiter[T] {
	return workqueue.NewTypedItemExponentialFailureRateLimiter[T](10*time.Millisecond, 3*time.Second)
}

// Budgets is a queue of budgets' names. Unlike a source, it takes
// wake-ups before its controller has started, and never blocks the gate.
type Budgets struct {
	priorityqueue.PriorityQueue[string]
	idle sync.Map
}

// NewBudgets returns the queue of the named controller.
func NewBudgets(name string) *Budgets {
	return &Budgets{PriorityQueue: priorityqueue.New(name, func(o *priorityqueue.Opts[string]) { o.RateLimiter = Backoff[string](5 * time.Second) })}
}

// Wake has the budget reconciled soon.
func (b *Budgets) Wake(budget string) {
	if _, idle := b.idle.Load(budget); idle {
		b.AddAfter(budget, idlePause)
	} else {
		b.AddAfter(budget, wakePause)
	}
}

// SetIdle chooses the budget's pause. A budget that has gone is not idle.
func (b *Budgets) SetIdle(budget string, idle bool) {
	if idle {
		b.idle.Store(budget, true)
	} else {
		b.idle.Delete(budget)
	}
}

// New returns a controller for the queue, for the caller to add to the manager.
func New[T comparable](name string, workers int, queue workqueue.TypedRateLimitingInterface[T], work reconcile.TypedFunc[T]) (controller.TypedController[T], error) {
	return controller.NewTypedUnmanaged(name, controller.TypedOptions[T]{
		Reconciler: work, MaxConcurrentReconciles: workers, Logger: log.Log,
		NewQueue: func(string, workqueue.TypedRateLimiter[T]) workqueue.TypedRateLimitingInterface[T] { return queue },
	})
}

// Backoff doubles a short pause with each failure, up to the longest.
func Backoff[T comparable](longest time.Duration) workqueue.TypedRateLimiter[T] {
	return workqueue.NewTypedItemExponentialFailureRateLimiter[T](100*time.Millisecond, longest)
}

// After requeues after a pause, even one that is already over.
func After(pause time.Duration) reconcile.Result {
	return reconcile.Result{RequeueAfter: max(pause, time.Nanosecond)}
}

// ErrPanic leaves the panic's text to the log, since it could hold anything.
var ErrPanic = errors.New("the operator's work on it panicked, and is tried again; report the stack in the operator's log as a bug")

// Recover returns ErrPanic if work panics, so that the caller can show that in the status.
func Recover(ctx context.Context, work func()) error {
	if fault := recovery.Catch(work); fault != nil {
		log.FromContext(ctx).Error(fault, "Work on a budget panicked", "stack", fault.Stack)
		return ErrPanic
	}
	return nil
}
