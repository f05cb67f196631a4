package gate

import (
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/decide"
	"github.com/poolbudget/poolbudget/internal/demand"
)

// +kubebuilder:rbac:groups=poolbudget.io,resources=databasebudgets/status,verbs=update

// amendments are what other controllers add to a budget's status.
type amendments struct {
	uid     types.UID
	byOwner map[string]func(*v1alpha1.DatabaseBudgetStatus)
	written time.Time
}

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
	return 50*time.Millisecond + time.Duration(len(book.Lines))*2*time.Millisecond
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
		if !repeated && (apierrors.IsInvalid(err) || apierrors.IsForbidden(err) || apierrors.IsRequestEntityTooLargeError(err)) {
			g.tell(name, func(d *decide.Decider) { d.Resolved(name) })
		}
		return reconcile.Result{}, fmt.Errorf("write the status of DatabaseBudget %q: %w", name, err)
	}
	g.reportReadiness(budget, before)
	g.cache.Wrote(budget)
	g.cache.With(func(*demand.Index) { g.decider.Resolved(name) }) // a write that changed nothing leaves the version as it was
	return reconcile.Result{}, nil
}

// nextStatus returns the status to write now; or else nil, and when to look again.
func (g *Gate) nextStatus(stored *demand.Budget) (*v1alpha1.DatabaseBudgetStatus, time.Duration) {
	now := time.Now()
	book := g.decider.Open(stored.Name, now)
	status := book.Status()
	status.Leader = g.decider.Leader()
	status.Observation = *stored.Status.Observation.DeepCopy()
	status.Conditions = slices.Clone(stored.Status.Conditions)

	conditions := book.Conditions()
	for _, kind := range []string{v1alpha1.ConditionReconciling, v1alpha1.ConditionStalled} {
		if meta.FindStatusCondition(conditions, kind) == nil {
			meta.RemoveStatusCondition(&status.Conditions, kind)
		}
	}
	for _, condition := range conditions {
		meta.SetStatusCondition(&status.Conditions, condition)
	}
	others := g.amendmentsOf(stored)
	for _, owner := range slices.Sorted(maps.Keys(others.byOwner)) {
		others.byOwner[owner](&status)
	}

	if equalButForCounts(&status, &stored.Status) {
		if status.Held == stored.Status.Held && status.WaitingPods == stored.Status.WaitingPods &&
			slices.Equal(status.Reserves, stored.Status.Reserves) && reflect.DeepEqual(status.Poolers, stored.Status.Poolers) {
			return nil, 0
		}
		if rest := others.written.Add(countsDelay(&status)).Sub(now); rest > 0 {
			return nil, rest
		}
	}
	others.written = now
	return &status, 0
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
