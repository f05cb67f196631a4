package integration

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/inject/injecttest"
	"github.com/poolbudget/poolbudget/test/harness"
	"github.com/poolbudget/poolbudget/test/harness/kube"
)

// variablesOf is what a pod's container would see.
func variablesOf(pod *corev1.Pod, container *corev1.Container) map[string]string {
	return injecttest.Resolve(container, injecttest.Sources{Annotations: pod.Annotations})
}

func TestEachModeGoesAsFarAsItSays(t *testing.T) {
	t.Parallel()
	for mode, want := range map[string]struct {
		size  string
		gated int
	}{"Enforce": {"6", 1}, "Warn": {"6", 0}, "Observe": {"50", 0}} {
		t.Run(mode, func(t *testing.T) {
			s := cluster.Scope(t)
			s.ApplyBudget("maxConnections: 23\nmode: " + mode)
			s.Deploy(kube.App{Name: "api", Replicas: 2, Pools: kube.Pool(4, 15), Env: map[string]string{"POOL_SIZE": "50"}})
			s.WaitPlan("Deployment api 3×6")
			for _, pod := range s.WaitPods("api", 2, 0) {
				harness.Must(t, harness.Equal("POOL_SIZE", variablesOf(&pod, &pod.Spec.Containers[0])["POOL_SIZE"], want.size))
			}

			s.Apply(s.Pod(kube.App{Name: "extra", Pools: "- {size: 10}"}))
			if want.gated > 0 {
				s.WaitBudget(func(b *v1alpha1.DatabaseBudget) error { return harness.Equal("waitingPods", b.Status.WaitingPods, 1) })
			}
			s.WaitPods("extra", 1-want.gated, want.gated)
		})
	}
}

func TestWarnStartsPodsOverBudgetAtTheirFloor(t *testing.T) {
	t.Parallel()
	s := cluster.Scope(t)
	s.ApplyBudget("maxConnections: 13\nmode: Warn")
	s.Deploy(kube.App{Name: "api", Replicas: 3, Pools: kube.Pool(4, 15)})
	for _, pod := range s.WaitPods("api", 3, 0) {
		harness.Must(t, harness.Equal("size", kube.Size(&pod), 4))
	}
	kube.Says(t, s.WaitCondition(v1alpha1.ConditionWithinBudget, metav1.ConditionFalse).Message, s.Name+"/api")
}
