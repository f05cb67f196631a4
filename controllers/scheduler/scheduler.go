// Package scheduler starts the pods that there is room for. No decision waits for the API server.
package scheduler

import (
	"context"
	"fmt"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/tools/record"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/poolbudget/poolbudget/controllers/apiserver"
	"github.com/poolbudget/poolbudget/controllers/internal/loop"
	"github.com/poolbudget/poolbudget/internal/explain"
	"github.com/poolbudget/poolbudget/internal/leader"
	"github.com/poolbudget/poolbudget/internal/metrics"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// idleDelay batches a budget's changes while no pod waits for it. A plan costs in proportion to the workloads, so it is for each idleWorkloads of them.
const idleDelay, idleWorkloads = 100 * time.Millisecond, 400

// API is what the controller asks of the API server.
type API interface {
	Grant(ctx context.Context, pod *workload.Pod) error
	Annotate(ctx context.Context, pod *workload.Pod, key, value string) error
	EachGatedPod(ctx context.Context, visit func(*workload.Pod)) error
}

// Watcher fills the cache.
type Watcher interface {
	// RelistPods returns once the cache shows every pod as the API server held it at the call.
	RelistPods(ctx context.Context) error
	ListUnlabelled(ctx context.Context, ref workload.Ref) error
}

// Reconciler has three queues: budgets to decide for, grants to send, and workloads whose unlabelled pods to list.
type Reconciler struct {
	*leader.Term
	API      API
	Watcher  Watcher
	Events   record.EventRecorder
	Budgets  loop.Queue[string]
	Grants   loop.Queue[*explain.Granted]
	Unlisted loop.Queue[workload.Ref]
	// Decided is told of each budget that was looked at, and whether pods wait for its status. It must not block.
	Decided func(budget string, unwritten bool)

	// failing holds the grants whose last patch failed, so that the others need not take the budget's lock.
	failing sync.Map
}

// Dispatch queues the budgets that have changed.
func (r *Reconciler) Dispatch() {
	for name, podsWait := range r.Cache.TakeChanged() {
		delay := idleDelay
		if podsWait {
			delay = 0
		} else if b := r.Cache.Budget(name); b != nil && b.Status.ObservedGeneration == b.Generation {
			delay *= time.Duration(max(1, len(b.Status.Workloads)/idleWorkloads))
		}
		r.Budgets.AddAfter(name, delay)
	}
}

// Reconcile decides for the pods that wait for a budget.
func (r *Reconciler) Reconcile(ctx context.Context, name string) (reconcile.Result, error) {
	outcome, logger := r.Schedule(name), log.FromContext(ctx).WithValues("budget", name)
	for i := range outcome.Grants {
		r.Grants.AddAfter(&outcome.Grants[i], 0)
	}
	for _, ref := range outcome.Unlisted {
		r.Unlisted.AddAfter(ref, 0)
	}
	for _, notice := range outcome.Notices {
		kind, code, message := corev1.EventTypeNormal, explain.Code(notice.Reason), explain.Message(notice.Reason)
		switch notice.Reason.(type) {
		case explain.PodRefused, explain.BudgetMissing, explain.NotAdmitted, explain.Overstepped, explain.InternalError:
			kind = corev1.EventTypeWarning
		}
		logger.Info("A pod waits", "pod", notice.Pod.Key(), "reason", code, "message", message)
		r.Events.Event(apiserver.PodReference(notice.Pod), kind, code, message)
	}
	for _, fault := range outcome.Faults {
		logger.Error(fault, "A decision panicked", "stack", fault.Stack)
	}
	for _, budget := range outcome.Budgets {
		r.Decided(budget, outcome.Unwritten.Has(budget))
	}
	return reconcile.Result{RequeueAfter: outcome.Delay}, nil
}

// SendGrant repeats the patch until the pod's version moves on, since the grant counts until then.
func (r *Reconciler) SendGrant(ctx context.Context, grant *explain.Granted) (reconcile.Result, error) {
	pod := grant.Pod
	err := r.API.Grant(ctx, pod)
	switch {
	case err == nil:
		kind := corev1.EventTypeNormal
		if grant.Unbudgeted != "" {
			kind = corev1.EventTypeWarning
		}
		if grant.Unbudgeted != pod.Declaration.Budget {
			metrics.Granted(pod.Declaration.Budget, r.Clock.Since(pod.Seen))
		}
		log.FromContext(ctx).Info("Granted a pod", "budget", pod.Declaration.Budget, "pod", pod.Key(), "connections", pod.GrantTotal(), "sizes", pod.Sizes)
		r.Events.Event(apiserver.PodReference(pod), kind, explain.ReasonGranted, explain.Message(grant))
	case apierrors.IsConflict(err) || apierrors.IsNotFound(err) || r.Cache.Pod(pod.UID) != pod:
		err = nil
	case apiserver.Denied(err) || apierrors.IsInternalError(err): // the latter is how a broken webhook shows
		r.Events.Event(apiserver.PodReference(pod), corev1.EventTypeWarning, explain.ReasonGrantFailed, explain.Message(explain.PatchRefused{Cause: err}))
	}

	if _, failed := r.failing.LoadAndDelete(grant); failed || err != nil {
		r.With(pod.Declaration.Budget, func(b *leader.Budget) {
			if b.NotePatch(pod, err, r.Clock.Now()) {
				r.Budgets.AddAfter(pod.Declaration.Budget, 0)
			}
		})
	}
	if err != nil {
		r.failing.Store(grant, nil)
		return reconcile.Result{}, fmt.Errorf("grant %s: %w", pod, err)
	}
	return reconcile.Result{}, nil
}

// ListUnlabelled finds a workload's pods from before it joined.
func (r *Reconciler) ListUnlabelled(ctx context.Context, ref workload.Ref) (reconcile.Result, error) {
	return reconcile.Result{}, r.Watcher.ListUnlabelled(ctx, ref)
}
