// Package eviction replaces pods so that their successors get another size.
package eviction

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/tools/record"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/controllers/apiserver"
	"github.com/poolbudget/poolbudget/controllers/internal/loop"
	"github.com/poolbudget/poolbudget/internal/disruption"
	"github.com/poolbudget/poolbudget/internal/explain"
	"github.com/poolbudget/poolbudget/internal/leader"
	"github.com/poolbudget/poolbudget/internal/metrics"
	"github.com/poolbudget/poolbudget/internal/resize"
	"github.com/poolbudget/poolbudget/internal/wakeup"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// API is what the controller asks of the API server.
type API interface {
	Evict(ctx context.Context, budget string, pod *workload.Pod) error
	DisruptionBudgetOf(ctx context.Context, pod *workload.Pod) (*policyv1.PodDisruptionBudget, []corev1.Pod, error)
	Annotate(ctx context.Context, pod *workload.Pod, key, value string) error
	Delete(ctx context.Context, pod *workload.Pod) error
}

// Reconciler evicts one pod at a time in each budget.
type Reconciler struct {
	*leader.Term
	API    API
	Events record.EventRecorder
	// Reviewed is told when what a budget's conditions say of evictions may have changed.
	Reviewed func(budget string)

	mutex sync.Mutex
	// inFlight holds the workload that each budget is evicting from.
	inFlight map[string]workload.Ref
}

// Reconcile evicts the budget's next pod, if one is due.
func (r *Reconciler) Reconcile(ctx context.Context, name string) (reconcile.Result, error) {
	defer r.Reviewed(name)
	clock := &wakeup.Clock{Now: r.Clock.Now()}
	r.evictSuperseded(ctx, name, clock)
	eviction := r.next(name, clock)
	if eviction == nil {
		return reconcile.Result{RequeueAfter: clock.Delay()}, nil
	}
	pod, logger := eviction.Pod, log.FromContext(ctx).WithValues("budget", name, "pod", eviction.Pod.Key())
	err := r.API.Evict(ctx, name, pod)
	if apierrors.HasStatusCause(err, policyv1.DisruptionBudgetCause) && r.onlyGatedPodsForbid(ctx, pod) {
		// The next leader knows it by this, as it knows an evicted pod by its condition.
		if err = r.API.Annotate(ctx, pod, v1alpha1.EvictedAnnotation, "true"); err == nil {
			err = r.API.Delete(ctx, pod)
		}
	}
	if err == nil {
		metrics.Evicted(name)
		logger.Info("Evicted a pod", "holds", eviction.Reason.Holds, "planned", eviction.Reason.Planned, "lacking", eviction.Reason.Lacking)
		r.Events.Event(apiserver.PodReference(pod), corev1.EventTypeNormal, explain.ReasonResized, explain.Message(eviction.Reason))
		return loop.After(clock.Next.Sub(r.Clock.Now())), nil
	}
	blocker := blockerOf(err)
	if !blocker.Lasts() {
		logger.Error(err, "Evicting a pod failed")
	}
	r.With(name, func(b *leader.Budget) { b.Resizer.Refused(eviction, blocker, r.Clock.Now()) })
	return loop.After(0), nil
}

// evictSuperseded takes no turn, since those pods hold nothing.
func (r *Reconciler) evictSuperseded(ctx context.Context, name string, clock *wakeup.Clock) {
	var pods []resize.SupersededPod
	r.With(name, func(b *leader.Budget) {
		if b.Snapshot != nil {
			pods = resize.Superseded(b.Snapshot, clock)
		}
	})
	for _, pod := range pods {
		logger := log.FromContext(ctx).WithValues("budget", name, "pod", pod.Key())
		if err := r.API.Evict(ctx, name, pod.Pod); err != nil {
			logger.Error(err, "Evicting a pod at the gate failed")
			return
		}
		message := explain.Message(pod.Reason)
		logger.Info("Evicted a pod at the gate", "message", message)
		r.Events.Event(apiserver.PodReference(pod.Pod), corev1.EventTypeNormal, explain.ReasonResized, message)
	}
}

func (r *Reconciler) next(name string, clock *wakeup.Clock) (eviction *resize.Eviction) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.inFlight == nil {
		r.inFlight = map[string]workload.Ref{}
	}
	delete(r.inFlight, name)
	busy := func(ref workload.Ref) bool { return slices.Contains(slices.Collect(maps.Values(r.inFlight)), ref) }
	r.With(name, func(b *leader.Budget) {
		if b.Snapshot != nil {
			eviction = b.Resizer.Next(b.Snapshot, busy, clock)
		}
		if ref, _ := b.Resizer.InFlight(); !ref.IsZero() {
			r.inFlight[name] = ref
		}
	})
	return eviction
}

// onlyGatedPodsForbid reads from the API server, as an eviction would.
func (r *Reconciler) onlyGatedPodsForbid(ctx context.Context, pod *workload.Pod) bool {
	if r.Cache.WaitingIn(pod.Namespace) == 0 {
		return false
	}
	budget, pods, err := r.API.DisruptionBudgetOf(ctx, pod)
	if err != nil {
		log.FromContext(ctx).Error(err, "Reading a disruption budget failed", "pod", pod.Key())
	}
	return budget != nil && disruption.AllowsWithoutGated(budget, pods, pod.UID)
}

// blockerOf is none if the request merely failed.
func blockerOf(err error) explain.Blocker {
	if cause, ok := apierrors.StatusCause(err, policyv1.DisruptionBudgetCause); ok {
		return explain.Blocker{Kind: explain.DisruptionBudget, Detail: cause.Message}
	}
	var status apierrors.APIStatus
	if errors.As(err, &status) && !apierrors.IsNotFound(err) && !apierrors.IsConflict(err) && !apierrors.IsTimeout(err) {
		return explain.Blocker{Kind: explain.EvictionRefused, Detail: status.Status().Message}
	}
	return explain.Blocker{}
}
