package budget

import (
	"cmp"
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/demand"
)

func equalCounts(a, b *v1alpha1.DatabaseBudgetStatus) bool {
	return a.Held == b.Held && a.WaitingPods == b.WaitingPods && slices.Equal(a.Reserves, b.Reserves) && equality.Semantic.DeepEqual(a.Poolers, b.Poolers) &&
		slices.Equal(a.UnplannedNamespaces, b.UnplannedNamespaces) &&
		slices.EqualFunc(a.Workloads, b.Workloads, func(w, v v1alpha1.WorkloadStatus) bool { return w.Replicas == v.Replicas })
}

func equalButForCounts(a, b *v1alpha1.DatabaseBudgetStatus) bool {
	without := func(status v1alpha1.DatabaseBudgetStatus) v1alpha1.DatabaseBudgetStatus {
		status.Held, status.WaitingPods, status.Reserves, status.Workloads, status.UnplannedNamespaces = 0, 0, nil, nil, nil
		status.Poolers = slices.Clone(status.Poolers)
		for i := range status.Poolers {
			status.Poolers[i].ClientHeld, status.Poolers[i].CurrentShares = 0, nil
		}
		return status
	}
	// Reflection over thousands of workloads would hold the budget for milliseconds.
	return equality.Semantic.DeepEqual(without(*a), without(*b)) && slices.EqualFunc(a.Workloads, b.Workloads, func(w, v v1alpha1.WorkloadStatus) bool {
		return w.Kind == v.Kind && w.Namespace == v.Namespace && w.Name == v.Name && w.PeakPods == v.PeakPods && w.Adopting == v.Adopting &&
			w.OverBudget == v.OverBudget && w.GuaranteedReplicas == v.GuaranteedReplicas && w.ScalingLimited == v.ScalingLimited &&
			slices.Equal(w.Pools, v.Pools) && slices.Equal(w.Guarantees, v.Guarantees)
	})
}

func readyReason(status *v1alpha1.DatabaseBudgetStatus) string {
	return ptr.Deref(meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionReady), metav1.Condition{}).Reason
}

// report logs each guarantee that a write has changed, and tells of a new reason for Ready.
func (r *Reconciler) report(ctx context.Context, before *demand.Budget, budget *v1alpha1.DatabaseBudget) {
	after, none := demand.RecordsOf(&budget.Status), &v1alpha1.WorkloadStatus{}
	for ref := range sets.KeySet(before.Records).Union(sets.KeySet(after)) {
		if from, to := cmp.Or(before.Records[ref], none).Guarantees, cmp.Or(after[ref], none).Guarantees; !slices.Equal(from, to) {
			log.FromContext(ctx).Info("Changed a guarantee", "workload", ref.String(), "from", from, "to", to)
		}
	}
	if ready := meta.FindStatusCondition(budget.Status.Conditions, v1alpha1.ConditionReady); ready != nil && ready.Reason != readyReason(&before.Status) {
		kind := corev1.EventTypeNormal
		if meta.IsStatusConditionTrue(budget.Status.Conditions, v1alpha1.ConditionStalled) {
			kind = corev1.EventTypeWarning
		}
		r.Events.Event(budget, kind, ready.Reason, ready.Message)
	}
}
