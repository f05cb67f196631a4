package integration

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/test/harness"
	"github.com/poolbudget/poolbudget/test/harness/kube"
)

func TestWarnReleasesWaitingPodsAtOnce(t *testing.T) {
	t.Parallel()
	s := cluster.Scope(t)
	s.ApplyBudget("maxConnections: 15")
	s.Deploy(kube.App{Name: "api", Replicas: 2, Pools: kube.Pool(4, 4), Drain: time.Hour})
	s.Restart("api")
	s.WaitEvent("WaitingForConnections")

	start := time.Now()
	s.Kubectl("patch", "databasebudget", s.Name, "--type=merge", "--patch", `{"spec":{"mode":"Warn"}}`)
	// Left alone, the pod would wait a minute for the draining one to be given up.
	harness.Within(t, 20*time.Second, func() error { return harness.Equal("gated pods", len(s.GatedPods("api")), 0) })
	t.Logf("released %s after kubectl started", time.Since(start).Round(10*time.Millisecond))
	s.WaitRollout("api")
}

func TestAdoptionFromObserveThroughWarnToEnforce(t *testing.T) {
	t.Parallel()
	s := cluster.Scope(t)
	app := kube.App{Name: "api", Replicas: 3}
	s.Deploy(app)
	history := s.Follow()
	holds := func(want int64) {
		t.Helper()
		s.WaitBudget(func(b *v1alpha1.DatabaseBudget) error { return harness.Equal("held", b.Status.Held, want) })
	}

	s.ApplyBudget("maxConnections: 23\nmode: Observe")
	app.Pools = kube.Pool(2, 10)
	s.Deploy(app)
	s.WaitPlan("Deployment api 4×5")
	s.WaitSizes("api", 0, 0, 0)
	holds(30)
	s.WaitCondition(v1alpha1.ConditionWithinBudget, metav1.ConditionFalse, v1alpha1.ReasonOverdraft)
	kube.Says(t, s.WaitCondition(v1alpha1.ConditionReady, metav1.ConditionTrue, v1alpha1.ReasonObserving).Message, "In Enforce it would not be Ready")

	s.ApplyBudget("maxConnections: 23\nmode: Warn")
	s.Restart("api")
	s.WaitSizes("api", 5, 5, 5)
	holds(15)
	s.WaitCondition(v1alpha1.ConditionReady, metav1.ConditionTrue)

	harness.Must(t, harness.Equal("warnings", len(s.ApplyBudget("maxConnections: 23\nmode: Enforce")), 0))
	s.WaitCondition(v1alpha1.ConditionReady, metav1.ConditionTrue)
	seen := history.Extremes()
	harness.Must(t, harness.Equal("evictions and fewest ready pods", [2]int{len(seen.Evicted), seen.FewestReady["api"]}, [2]int{0, 3}))
}
