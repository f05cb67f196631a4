package integration

import (
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/test/harness"
	"github.com/poolbudget/poolbudget/test/harness/kube"
)

// replaceOnePod deletes one of an app's pods, and waits until another has taken its place.
func replaceOnePod(s *kube.Scope, name string, sizes ...int) {
	s.T.Helper()
	harness.Must(s.T, s.Client.Delete(s.T.Context(), &s.Pods(name)[0]))
	s.WaitSizes(name, sizes...)
}

func TestALoweredCapacityShrinksPodsOneAtATime(t *testing.T) {
	t.Parallel()
	s := cluster.Scope(t)
	s.ApplyBudget("maxConnections: 53")
	s.Deploy(kube.App{Name: "api", Replicas: 4, Pools: kube.Pool(2, 10), Drain: 2 * time.Second})
	s.WaitSizes("api", 10, 10, 10, 10)
	history := s.Follow()

	// 4 × 10 and a surge pod at 2 is 16 above the new capacity, and each eviction frees 8.
	warnings := s.ApplyBudget("maxConnections: 29")
	kube.Says(t, strings.Join(warnings, "\n"), "from 10 to 5", "may hold 42 connections, above the 26", "evicts 2 pods")
	s.WaitCondition(v1alpha1.ConditionWithinBudget, metav1.ConditionFalse, v1alpha1.ReasonOverdraft)
	s.WaitCondition(v1alpha1.ConditionReady, metav1.ConditionTrue)
	s.WaitSizes("api", 2, 2, 10, 10)
	seen := history.Extremes()
	harness.Must(t, harness.Equal("evictions, most at once, and fewest ready pods",
		[3]int{len(seen.Evicted), seen.MostEvicted, seen.FewestReady["api"]}, [3]int{2, 1, 3}))
}

func TestACapacityBelowTheFloorsStarvesNobody(t *testing.T) {
	t.Parallel()
	s := cluster.Scope(t)
	s.ApplyBudget("maxConnections: 100")
	for _, name := range []string{"api", "worker"} {
		s.Deploy(kube.App{Name: name, Replicas: 2, Pools: kube.Pool(4, 4)})
	}
	history := s.Follow()

	warnings := s.ApplyBudget("maxConnections: 10")
	kube.Says(t, strings.Join(warnings, "\n"), "The floors add up to 24, above the 7", "Running pods stay")
	s.WaitCondition(v1alpha1.ConditionWithinBudget, metav1.ConditionFalse, v1alpha1.ReasonOverBudget)
	for _, name := range []string{"api", "worker"} {
		replaceOnePod(s, name, 4, 4)
		s.Restart(name)
		s.WaitRollout(name)
	}

	s.Refuse(s.Deployment(kube.App{Name: "newcomer", Replicas: 1, Pools: kube.Pool(1, 1)}), "does not fit")
	_, err := s.Scale("api", 3)
	kube.Denied(t, err, "does not fit")
	harness.Must(t, harness.Equal("evictions", len(history.Extremes().Evicted), 0))
	s.ApplyBudget("maxConnections: 100")
	s.WaitCondition(v1alpha1.ConditionReady, metav1.ConditionTrue)
}
