package workload_test

import (
	"slices"
	"testing"
	"time"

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

func TestPodCountsUntilItStopsOrIsLost(t *testing.T) {
	now := time.Unix(1000, 0)
	for _, test := range []struct {
		phase        corev1.PodPhase
		pastDeadline time.Duration
		live         bool
	}{
		{corev1.PodPending, 0, true},
		{corev1.PodRunning, -time.Second, true},
		{corev1.PodRunning, 29 * time.Second, true},
		{corev1.PodRunning, 30 * time.Second, false},
		{corev1.PodSucceeded, 0, false},
		{corev1.PodFailed, -time.Second, false},
	} {
		pod := &corev1.Pod{Status: corev1.PodStatus{Phase: test.phase}}
		if test.pastDeadline != 0 {
			pod.DeletionTimestamp = new(metav1.NewTime(now.Add(-test.pastDeadline)))
		}
		if live := workload.ReadPod(pod).Live(now); live != test.live {
			t.Errorf("%+v: live is %t", test, live)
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
