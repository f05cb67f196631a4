package workload_test

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/workload"
)

func TestGrantIsBoundToItsPod(t *testing.T) {
	charges := []workload.Charge{{Account: "orders", Connections: 7}, {Account: "orders/pooler/main", Connections: 20}}
	gate := []corev1.PodSchedulingGate{{Name: v1alpha1.SchedulingGate}}
	for name, test := range map[string]struct {
		grant string
		gates []corev1.PodSchedulingGate
		want  []workload.Charge
	}{
		"its own":       {grant: (&workload.Pod{UID: "this", Grant: charges}).GrantText(), want: charges},
		"another pod's": {grant: (&workload.Pod{UID: "other", Grant: charges}).GrantText()},
		"still gated":   {grant: (&workload.Pod{UID: "this", Grant: charges}).GrantText(), gates: gate},
		"negative":      {grant: `{"pod":"this","connections":{"orders":-5}}`},
		"not JSON":      {grant: "7"},
	} {
		pod := workload.ReadPod(&corev1.Pod{Spec: corev1.PodSpec{SchedulingGates: test.gates}, ObjectMeta: metav1.ObjectMeta{
			UID: "this", Labels: map[string]string{v1alpha1.BudgetLabel: "orders"},
			Annotations: map[string]string{v1alpha1.PoolsAnnotation: "- {size: 7}", v1alpha1.GrantAnnotation: test.grant},
		}})
		if !slices.Equal(pod.Grant, test.want) {
			t.Errorf("%s: got %v, want %v", name, pod.Grant, test.want)
		}
	}
}

func TestOnlyAPodThatHasEndedIsStopped(t *testing.T) {
	for phase, want := range map[corev1.PodPhase]bool{corev1.PodPending: false, corev1.PodRunning: false, corev1.PodSucceeded: true, corev1.PodFailed: true} {
		if stopped := workload.ReadPod(&corev1.Pod{Status: corev1.PodStatus{Phase: phase}}).Stopped; stopped != want {
			t.Errorf("%s: stopped is %t", phase, stopped)
		}
	}
}

func TestLikelyOwnersOfAPart(t *testing.T) {
	for part, want := range map[workload.Ref][]string{
		{Kind: "ReplicaSet", Name: "shop-api-7d9f6c5b8"}: {"Deployment /shop-api", "Rollout /shop-api"},
		{Kind: "Job", Name: "report-29301480"}:           {"CronJob /report", "ScaledJob /report"},
		{Kind: "Job", Name: "report-manual"}:             nil,
		{Kind: "Job", Name: "report-db"}:                 nil,
		{Kind: "ReplicaSet", Name: "api"}:                nil,
		{Kind: "StatefulSet", Name: "db-2"}:              nil,
	} {
		var got []string
		for _, owner := range part.LikelyOwners() {
			got = append(got, owner.String())
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", part, got, want)
		}
	}
}
