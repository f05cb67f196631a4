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

func TestOnlyResizeAlwaysReplacesPodsThatAreInNobodysWay(t *testing.T) {
	t.Parallel()
	s := cluster.Scope(t)
	s.ApplyBudget("maxConnections: 15")
	s.Deploy(kube.App{Name: "api", Replicas: 3, Pools: kube.Pool(2, 10), Drain: 2 * time.Second})
	history := s.Follow()

	s.ApplyBudget("maxConnections: 35")
	s.WaitPlan("Deployment api 4×8")
	harness.Consistently(t, 3*time.Second, func() error { return harness.Equal("evictions", len(history.Extremes().Evicted), 0) })

	s.ApplyBudget("maxConnections: 35\nresize: Always")
	s.WaitSizes("api", 8, 8, 8)
	seen := history.Extremes()
	harness.Must(t, harness.Equal("evictions, most at once, and fewest ready pods",
		[3]int{len(seen.Evicted), seen.MostEvicted, seen.FewestReady["api"]}, [3]int{3, 1, 2}))
}

func TestTheRemedyInStalledWorksForAWorkloadInItsOwnWay(t *testing.T) {
	t.Parallel()
	s := cluster.Scope(t)
	s.ApplyBudget("maxConnections: 100\nresize: Never")
	s.Deploy(kube.App{Name: "api", Replicas: 1, Pools: kube.Pool(20, 48)})
	history := s.Follow()

	// With no room for a surge pod, a rollout would only hang.
	_, err := s.Scale("api", 3)
	harness.Must(t, err)
	s.WaitSizes("api", 20, 20, 48)
	stalled := s.WaitCondition(v1alpha1.ConditionStalled, metav1.ConditionTrue, v1alpha1.ReasonReplacementNeeded)
	kube.Says(t, stalled.Message, "holds 48 where the plan gives it 24", "resize is Never")
	_, remedy, _ := strings.Cut(stalled.Message, "Replace it: kubectl ")
	s.Kubectl(strings.Fields(remedy)...)

	s.WaitCondition(v1alpha1.ConditionReady, metav1.ConditionTrue)
	s.WaitRollout("api")
	harness.Must(t, harness.Equal("evictions", len(history.Extremes().Evicted), 0))
}

func TestNoPodIsEvictedWhileItsControllerIsAboutToDeleteOne(t *testing.T) {
	t.Parallel()
	s := cluster.Scope(t)
	s.ApplyBudget("maxConnections: 23")
	s.Deploy(kube.App{Name: "api", Replicas: 1, Pools: kube.Pool(2, 10)})
	history := s.Follow()
	s.Apply(s.Deployment(kube.App{Name: "worker", Replicas: 2, Pools: kube.Pool(4, 4)}))
	s.WaitCondition(v1alpha1.ConditionStalled, metav1.ConditionTrue, v1alpha1.ReasonReplacementNeeded)

	// This stretches the moment in which the old pod and the new one are both ready.
	s.Kubectl("patch", "deployment", "api", "--patch", `{"spec":{"minReadySeconds":5}}`)
	s.Restart("api")
	s.WaitSizes("api", 2)
	s.WaitCondition(v1alpha1.ConditionReady, metav1.ConditionTrue)
	harness.Must(t, harness.Equal("evictions", len(history.Extremes().Evicted), 0))
}
