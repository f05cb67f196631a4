package gate

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/bounded"
	"github.com/poolbudget/poolbudget/internal/decide"
	"github.com/poolbudget/poolbudget/internal/demand"
	"github.com/poolbudget/poolbudget/internal/metrics"
	"github.com/poolbudget/poolbudget/internal/recovery"
)

// +kubebuilder:rbac:groups=poolbudget.io,resources=databasebudgets/status,verbs=update

// amendments are what other controllers add to a budget's status.
type amendments struct {
	uid     types.UID
	byOwner map[string]func(*v1alpha1.DatabaseBudgetStatus)
	written time.Time
	// refusal is why the API server last refused the whole status, which is tried again from retryAt.
	refusal string
	retryAt time.Time
	// resumeAt ends the pause after a failed write. The queue's own is cut short by each pass.
	resumeAt time.Time
}

// wholeRetry is how long only the guarantees are written after the whole status was refused.
const wholeRetry = 15 * time.Second

func (g *Gate) amendmentsOf(budget *demand.Budget) *amendments {
	if known := g.amendments[budget.Name]; known == nil || known.uid != budget.UID {
		g.amendments[budget.Name] = &amendments{uid: budget.UID, byOwner: map[string]func(*v1alpha1.DatabaseBudgetStatus){}}
	}
	return g.amendments[budget.Name]
}

// statusDelay batches the changes that no pod waits for. A write costs in
// proportion to the workloads, so the delay grows with them.
func (g *Gate) statusDelay(book *decide.Book, urgent bool) time.Duration {
	if book == nil || urgent || book.Budget.Status.ObservedGeneration != book.Budget.Generation {
		return 0
	}
	return 50*time.Millisecond + time.Duration(len(book.Budget.Status.Workloads))*2*time.Millisecond
}

// countsDelay spaces the writes that change only what live pods hold.
func countsDelay(status *v1alpha1.DatabaseBudgetStatus) time.Duration {
	return time.Second + time.Duration(len(status.Workloads))*20*time.Millisecond
}

func (g *Gate) writeStatus(ctx context.Context, name string) (reconcile.Result, error) {
	if err := g.lease.Check(); err != nil {
		return reconcile.Result{}, err
	}
	var budget *v1alpha1.DatabaseBudget
	var before *metav1.Condition
	var result reconcile.Result
	var repeated bool
	g.cache.With(func(index *demand.Index) {
		stored := index.Budget(name)
		if stored == nil {
			delete(g.amendments, name)
			g.pauses.Forget(name)
			return
		}
		if result.RequeueAfter = max(0, time.Until(g.amendmentsOf(stored).resumeAt)); result.RequeueAfter > 0 {
			return
		}
		status := g.decider.Unresolved(name)
		if repeated = status != nil; !repeated {
			if status, result.RequeueAfter = g.nextStatus(stored); status == nil {
				return
			}
			g.decider.Recording(name, status)
		}
		budget = (&v1alpha1.DatabaseBudget{ObjectMeta: stored.ObjectMeta, Spec: stored.Spec, Status: *status}).DeepCopy()
		before = meta.FindStatusCondition(stored.Status.Conditions, v1alpha1.ConditionReady)
	})
	if budget == nil {
		return result, nil
	}

	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	switch err := g.client.Status().Update(ctx, budget); {
	case apierrors.IsConflict(err) || apierrors.IsNotFound(err):
		return reconcile.Result{}, nil // the watch brings the newer version, and with it another pass
	case err != nil:
		g.writeFailed(ctx, budget, repeated, err)
		return reconcile.Result{}, fmt.Errorf("write the status of DatabaseBudget %q: %w", name, err)
	}
	g.reportReadiness(budget, before)
	g.cache.Wrote(budget)
	g.cache.With(func(*demand.Index) { g.decider.Resolved(name) }) // a write that changed nothing leaves the version as it was
	g.pauses.Forget(name)
	return result, nil
}

func (g *Gate) writeFailed(ctx context.Context, budget *v1alpha1.DatabaseBudget, repeated bool, err error) {
	failure := bounded.Text(err.Error(), bounded.MessageBytes/2)
	g.cache.With(func(index *demand.Index) {
		if stored := index.Budget(budget.Name); stored != nil {
			g.amendmentsOf(stored).resumeAt = time.Now().Add(g.pauses.When(budget.Name))
		}
	})
	metrics.StatusWriteFailed(budget.Name)
	g.events.Event(budget, corev1.EventTypeWarning, v1alpha1.ReasonStatusWriteFailed,
		"The status cannot be written, so it is out of date and no guarantee can rise: "+failure)

	// Admission, a webhook that is down and etcd's limit all answer before anything is stored.
	refused := denied(err) || apierrors.IsRequestEntityTooLargeError(err) ||
		strings.Contains(err.Error(), "failed calling webhook") || strings.Contains(err.Error(), "request is too large")
	current := &v1alpha1.DatabaseBudget{}
	if !refused || g.client.Get(ctx, client.ObjectKeyFromObject(budget), current) != nil {
		g.tell(budget.Name, func(d *decide.Decider) { d.Unanswered(budget.Name) })
		return
	}
	g.cache.Wrote(current)
	g.cache.With(func(index *demand.Index) {
		if stored := index.Budget(budget.Name); stored != nil {
			others := g.amendmentsOf(stored)
			if others.retryAt = (time.Time{}); !isEssential(&budget.Status) { // else the two take turns
				others.refusal, others.retryAt = failure, time.Now().Add(wholeRetry)
			}
		}
	})
	g.tell(budget.Name, func(d *decide.Decider) { d.Refused(budget.Name, repeated, time.Now()) })
}

func isEssential(status *v1alpha1.DatabaseBudgetStatus) bool {
	ready := meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionReady)
	return ready != nil && ready.Reason == v1alpha1.ReasonStatusWriteFailed
}

// nextStatus returns the status to write now, or nil; and when to look again.
func (g *Gate) nextStatus(stored *demand.Budget) (status *v1alpha1.DatabaseBudgetStatus, again time.Duration) {
	now, others := time.Now(), g.amendmentsOf(stored)
	status, fault := g.decider.NextStatus(stored.Name, now)
	for _, owner := range slices.Sorted(maps.Keys(others.byOwner)) {
		fault = cmp.Or(fault, recovery.Catch(func() { others.byOwner[owner](status) }))
	}
	if fault != nil {
		log.Log.Error(fault, "Working out a status panicked", "budget", stored.Name, "stack", fault.Stack)
	}
	for i := range status.Conditions {
		status.Conditions[i].Message = bounded.Message(status.Conditions[i].Message)
	}
	if now.Before(others.retryAt) {
		status, again = decide.Essential(status, &stored.Status, others.refusal), others.retryAt.Sub(now)
	}

	if equalButForCounts(status, &stored.Status) {
		if equalCounts(status, &stored.Status) {
			return nil, again
		}
		if rest := others.written.Add(countsDelay(status)).Sub(now); rest > 0 {
			return nil, rest
		}
	}
	others.written = now
	return status, again
}

func equalCounts(a, b *v1alpha1.DatabaseBudgetStatus) bool {
	return a.Held == b.Held && a.WaitingPods == b.WaitingPods && slices.Equal(a.Reserves, b.Reserves) && reflect.DeepEqual(a.Poolers, b.Poolers) &&
		slices.EqualFunc(a.Workloads, b.Workloads, func(w, v v1alpha1.WorkloadStatus) bool { return w.Replicas == v.Replicas })
}

func equalButForCounts(a, b *v1alpha1.DatabaseBudgetStatus) bool {
	without := func(status v1alpha1.DatabaseBudgetStatus) v1alpha1.DatabaseBudgetStatus {
		status.Held, status.WaitingPods, status.Reserves, status.Workloads = 0, 0, nil, nil
		status.Poolers = slices.Clone(status.Poolers)
		for i := range status.Poolers {
			status.Poolers[i].ClientHeld = 0
		}
		return status
	}
	// Reflection over thousands of workloads would hold the index for milliseconds.
	return equality.Semantic.DeepEqual(without(*a), without(*b)) && slices.EqualFunc(a.Workloads, b.Workloads, func(w, v v1alpha1.WorkloadStatus) bool {
		return w.Kind == v.Kind && w.Namespace == v.Namespace && w.Name == v.Name && w.PeakPods == v.PeakPods && w.Adopting == v.Adopting &&
			slices.Equal(w.Pools, v.Pools) && slices.Equal(w.Guarantees, v.Guarantees)
	})
}

func (g *Gate) reportReadiness(budget *v1alpha1.DatabaseBudget, before *metav1.Condition) {
	ready := meta.FindStatusCondition(budget.Status.Conditions, v1alpha1.ConditionReady)
	if ready == nil || before != nil && before.Reason == ready.Reason {
		return
	}
	kind := corev1.EventTypeNormal
	if meta.IsStatusConditionTrue(budget.Status.Conditions, v1alpha1.ConditionStalled) {
		kind = corev1.EventTypeWarning
	}
	g.events.Event(budget, kind, ready.Reason, ready.Message)
}
