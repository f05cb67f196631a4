package integration

import (
	"fmt"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/test/harness"
	"github.com/poolbudget/poolbudget/test/harness/kube"
)

func TestPreviewsTakeNoMoreThanTheirQuota(t *testing.T) {
	t.Parallel()
	s := cluster.Scope(t)
	s.ApplyBudget("maxConnections: 103\nquotas: [{name: previews, namespaceSelector: {matchLabels: {preview: $SCOPE}}, max: 30}]")
	s.Apply(s.Deployment(kube.App{Name: "api", Replicas: 4, Pools: kube.Pool(2, 50)}))
	s.WaitPlan("Deployment api 5×20")

	preview := func(number, least int) *appsv1.Deployment {
		namespace := fmt.Sprint(s.Name, "-", number)
		s.Apply(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace, Labels: map[string]string{"preview": s.Name}}})
		// However greedy its weight.
		pools := fmt.Sprintf("- {min: %d, max: 50, weight: 1000, env: {POOL_SIZE: $(SIZE)}}", least)
		deployment := s.Deployment(kube.App{Name: "preview", Replicas: 1, Pools: pools})
		deployment.Namespace, deployment.Spec.Strategy.Type = namespace, appsv1.RecreateDeploymentStrategyType
		deployment.Spec.Paused = true
		return deployment
	}
	for number := range 20 {
		s.Apply(preview(number, 1))
	}
	budget := s.WaitBudget(func(b *v1alpha1.DatabaseBudget) error { return harness.Equal("workloads", len(b.Status.Workloads), 21) })
	planned := map[string]int64{}
	for _, w := range budget.Status.Workloads {
		planned[w.Name] += w.PeakPods * w.Pools[0].Size
	}
	harness.Must(t, harness.Equal("previews and production", [2]int64{planned["preview"], planned["api"]}, [2]int64{30, 70}))
	s.Refuse(preview(20, 11), `does not fit quota "previews"`, "10 of 30 are free", "the quota's max 31")
}
