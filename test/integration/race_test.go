package integration

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/test/harness"
	"github.com/poolbudget/poolbudget/test/harness/kube"
)

// Not parallel: admission fails open when it is slow, so other tests' load would count as a fault.
func TestFiftyConcurrentDeploysShareRoomForTen(t *testing.T) {
	s := cluster.Scope(t)
	s.ApplyBudget("maxConnections: 43")

	var deploys sync.WaitGroup
	answers := make([]error, 50)
	for i := range answers {
		deployment := s.Deployment(kube.App{Name: fmt.Sprint("app-", i), Replicas: 1, Pools: kube.Pool(2, 2)})
		deploys.Go(func() { answers[i] = s.Client.Create(t.Context(), deployment) })
	}
	deploys.Wait()

	admitted, rejected := 0, 0
	for i, err := range answers {
		switch {
		case err == nil:
			admitted++
		case strings.Contains(err.Error(), "does not fit"):
			rejected++
		default:
			t.Errorf("app-%d: %v", i, err)
		}
	}
	harness.Must(t, harness.Equal("admitted and rejected", [2]int{admitted, rejected}, [2]int{10, 40}))
	var stored appsv1.DeploymentList
	harness.Must(t, s.Client.List(t.Context(), &stored))
	harness.Must(t, harness.Equal("stored", len(stored.Items), 10))
	s.WaitBudget(func(b *v1alpha1.DatabaseBudget) error {
		return harness.Equal("floor and held", [2]int64{b.Status.Floor, b.Status.Held}, [2]int64{40, 20})
	})
	s.WaitCondition(v1alpha1.ConditionReady, metav1.ConditionTrue)
}
