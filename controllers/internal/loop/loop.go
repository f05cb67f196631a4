// Package loop runs Reconcilers that the gate's decisions feed, where others have a watch.
package loop

import (
	"context"
	"errors"
	"time"

	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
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

// NewQueue returns the queue of the named controller. Unlike a source, it takes
// wake-ups before its controller has started, and never blocks the gate.
func NewQueue[T comparable](name string) priorityqueue.PriorityQueue[T] {
	return priorityqueue.New(name, func(o *priorityqueue.Opts[T]) { o.RateLimiter = Prompt[T]() })
}

// Wake has a budget reconciled soon.
func Wake(queue Queue[string], budget string, idle bool) {
	if idle {
		queue.AddAfter(budget, idlePause)
	} else {
		queue.AddAfter(budget, wakePause)
	}
}

// New returns a controller for the queue, which the caller starts.
func New[T comparable](name string, workers int, queue workqueue.TypedRateLimitingInterface[T], work reconcile.TypedFunc[T]) (controller.TypedController[T], error) {
	return controller.NewTypedUnmanaged(name, controller.TypedOptions[T]{
		Reconciler: work, MaxConcurrentReconciles: workers, Logger: log.Log,
		NewQueue: func(string, workqueue.TypedRateLimiter[T]) workqueue.TypedRateLimitingInterface[T] { return queue },
	})
}

// Add gives the manager a controller for the queue.
func Add[T comparable](mgr manager.Manager, name string, workers int, queue workqueue.TypedRateLimitingInterface[T], work reconcile.TypedFunc[T]) error {
	controller, err := New(name, workers, queue, work)
	if err != nil {
		return err
	}
	return mgr.Add(controller)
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
