package e2e

import (
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/test/harness"
	"github.com/poolbudget/poolbudget/test/harness/kube"
)

func TestALonePodThatIsRaisedOnAFullBudgetRestartsAtItsOldSize(t *testing.T) {
	t.Parallel()
	for kind, build := range map[string]func(*kube.Scope, kube.App) any{
		"StatefulSet": func(s *kube.Scope, app kube.App) any { return s.StatefulSet(app) },
		"Deployment":  func(s *kube.Scope, app kube.App) any { return s.Recreating(app) },
	} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			s, url := guardedServer(t, 20)
			app := kube.App{Name: "app", Replicas: 1, Pools: kube.Pool(5, 5), URL: url}
			runs := func(pools string) {
				t.Helper()
				harness.Eventually(t, func() error {
					pods := s.Pods("app")
					return harness.Equal("the only pod declares "+pools, len(pods) == 1 && pods[0].Annotations[v1alpha1.PoolsAnnotation] == pools, true)
				})
				s.WaitSizes("app", 5)
				kube.Says(t, s.Log(s.Pods("app")[0].Name), "pool size 5\n")
			}
			s.Apply(build(s, app))
			runs(kube.Pool(5, 5))
			s.Apply(s.Recreating(kube.App{Name: "neighbour", Replicas: 1, Pools: kube.Pool(2, 15), URL: url}))
			s.WaitSizes("neighbour", 15)
			neighbourIsUndisturbed := undisturbed(s, "neighbour")

			app.Pools = kube.Pool(6, 6)
			s.Apply(build(s, app))
			runs(kube.Pool(6, 6))

			s.Kubectl("rollout", "undo", kind+"/app")
			runs(kube.Pool(5, 5))
			s.WaitCondition(v1alpha1.ConditionReady, metav1.ConditionTrue)
			neighbourIsUndisturbed()
		})
	}
}

func TestAnEvictedLonePodIsReplacedAtOnceOutOfWhatIsFree(t *testing.T) {
	t.Parallel()
	s, url := guardedServer(t, 17)
	worker := lingering(s, kube.App{Name: "worker", Replicas: 1, Pools: kube.Pool(2, 10), URL: url})
	worker.Spec.Strategy.Type = appsv1.RecreateDeploymentStrategyType
	s.Apply(worker)
	s.WaitSizes("worker", 10)
	evicted, history := s.Pods("worker")[0].Name, s.Follow()

	// It drains for longer than the test runs.
	s.Evict(evicted)
	for _, pod := range s.WaitPods("worker", 2, 0) {
		if pod.Name != evicted {
			kube.AtMost(t, "size of the replacement", kube.Size(&pod), 7)
		}
	}
	s.WaitRollout("worker")
	kube.AtMost(t, "time at the gate", history.Extremes().LongestWait["worker"], 10*time.Second)
}
