// Package disruption judges a PodDisruptionBudget as if the pods at poolbudget's gate did not exist.
// Kubernetes counts them as unavailable, and so refuses the very eviction that would let them start.
package disruption

import (
	"cmp"
	"math"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"k8s.io/apimachinery/pkg/types"

	"github.com/poolbudget/poolbudget/internal/workload"
)

// AllowsWithoutGated reports whether gated pods are all that keeps the budget
// from allowing the victim's eviction. pods are those that the budget selects.
func AllowsWithoutGated(budget *policyv1.PodDisruptionBudget, pods []corev1.Pod, victim types.UID) bool {
	var gated, others, healthy int
	ordered := true
	for i := range pods {
		pod := workload.ReadPod(&pods[i])
		_, disrupted := budget.Status.DisruptedPods[pod.Name]
		ordered = ordered && pod.Owner.Kind == "StatefulSet"
		switch {
		case pod.Waiting():
			gated++
		case (!pod.Gated || pod.Queued) && !pod.Stopped:
			others++
			if pod.Ready && !pod.Terminating() && !disrupted && pod.UID != victim {
				healthy++
			}
		}
	}
	expected := int(budget.Status.ExpectedPods)
	if gated == 0 || expected == 0 || budget.Status.ObservedGeneration != budget.Generation {
		return false
	}
	// A rollout's surge was never expected. A StatefulSet creates no pod behind one that waits.
	if existing := min(expected, others); ordered {
		expected = existing
	} else {
		expected = max(expected-gated, existing)
	}
	return healthy >= max(1, desiredHealthy(&budget.Spec, expected))
}

// desiredHealthy rounds as the disruption controller does. What it cannot read allows nothing.
func desiredHealthy(spec *policyv1.PodDisruptionBudgetSpec, expected int) int {
	count, err := intstr.GetScaledValueFromIntOrPercent(cmp.Or(spec.MaxUnavailable, spec.MinAvailable), expected, true)
	switch {
	case err != nil:
		return math.MaxInt
	case spec.MaxUnavailable != nil:
		return expected - count
	}
	return count
}
