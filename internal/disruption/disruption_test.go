package disruption_test

import (
	"strconv"
	"testing"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/disruption"
)

// podsOf reads one pod from each letter: ready, unready, gated or terminating.
func podsOf(owner, states string) []corev1.Pod {
	pods := make([]corev1.Pod, len(states))
	for i, state := range states {
		pod := &pods[i]
		pod.Name, pod.UID = strconv.Itoa(i), types.UID(strconv.Itoa(i))
		pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: owner, Name: "api", Controller: new(true)}}
		if state == 'r' || state == 't' {
			pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
		}
		if state == 't' {
			pod.DeletionTimestamp = new(metav1.Now())
		}
		if state == 'g' {
			pod.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: v1alpha1.SchedulingGate}}
		}
	}
	return pods
}

func TestGatedPodsDoNotUseUpABudget(t *testing.T) {
	for name, test := range map[string]struct {
		spec, owner, pods string
		expected          int32
		want              bool
	}{
		"a scale-up waits":                 {"maxUnavailable: 1", "ReplicaSet", "rrrrggg", 7, true},
		"under a percentage":               {"minAvailable: 75%", "ReplicaSet", "rrrrggg", 7, true},
		"that leaves no pod to spare":      {"minAvailable: 80%", "ReplicaSet", "rrrrggg", 7, false},
		"another pod is not ready":         {"maxUnavailable: 1", "ReplicaSet", "rrruggg", 7, false},
		"another pod drains":               {"maxUnavailable: 1", "ReplicaSet", "rrrtgggg", 7, false},
		"a pod is missing":                 {"maxUnavailable: 1", "ReplicaSet", "rrrggg", 7, false},
		"behind a StatefulSet's gated pod": {"maxUnavailable: 1", "StatefulSet", "rrrg", 7, true},
		"a gated surge hides nothing":      {"maxUnavailable: 1", "ReplicaSet", "rrrug", 4, false},
		"none may be unavailable":          {"maxUnavailable: 0", "ReplicaSet", "rrrrggg", 7, false},
		"a number that gated pods lack":    {"minAvailable: 6", "ReplicaSet", "rrrrggg", 7, false},
		"no pod is gated":                  {"maxUnavailable: 2", "ReplicaSet", "rrrr", 4, false},
		"the last ready pod":               {"maxUnavailable: 100%", "ReplicaSet", "rg", 2, false},
		"the controller has not counted":   {"maxUnavailable: 1", "ReplicaSet", "rrrrggg", 0, false},
	} {
		budget := &policyv1.PodDisruptionBudget{Status: policyv1.PodDisruptionBudgetStatus{ExpectedPods: test.expected}}
		if err := yaml.UnmarshalStrict([]byte(test.spec), &budget.Spec); err != nil {
			t.Fatal(err)
		}
		if pods := podsOf(test.owner, test.pods); disruption.AllowsWithoutGated(budget, pods, pods[0].UID) != test.want {
			t.Errorf("%s: want %t", name, test.want)
		}
	}
}
