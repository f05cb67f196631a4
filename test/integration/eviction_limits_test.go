package integration

import (
	"errors"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/test/harness"
	"github.com/poolbudget/poolbudget/test/harness/kube"
)

func TestASuspendedJobCountsNothingAndEvictsNobody(t *testing.T) {
	t.Parallel()
	s := cluster.Scope(t)
	s.ApplyBudget("maxConnections: 100")
	s.Deploy(kube.App{Name: "api", Replicas: 4, Pools: kube.Pool(2, 19)})
	history := s.Follow()
	job := func(parallelism int32, suspend bool) *batchv1.Job {
		spec := jobSpec(s, kube.App{Name: "export", Pools: "- {size: 5}", RunFor: time.Hour}, parallelism, 30)
		spec.Suspend = &suspend
		return &batchv1.Job{ObjectMeta: metav1.ObjectMeta{Name: "export"}, Spec: spec}
	}

	s.Apply(job(17, true))
	harness.Consistently(t, 5*time.Second, history.NoEvictions)
	harness.Must(t, harness.Equal("floor", s.GetBudget().Status.Floor, 5*2))

	s.Apply(job(30, true))
	s.Refuse(job(30, false), "does not fit")
	s.Apply(job(1, false))
	s.WaitPods("export", 1, 0)
}

func TestADisruptionBudgetThatForbidsEveryEvictionStallsAScaleUp(t *testing.T) {
	t.Parallel()
	for _, rule := range []string{"minAvailable: 19", "maxUnavailable: 0"} {
		t.Run(rule, func(t *testing.T) {
			s := cluster.Scope(t)
			s.ApplyBudget("maxConnections: 100")
			s.Deploy(kube.App{Name: "api", Replicas: 10, Pools: kube.Pool(4, 15)})
			s.Apply(kube.DisruptionBudget("api", rule))
			history := s.Follow()

			s.Kubectl("scale", "deployment/api", "--replicas=19")
			stalled := s.WaitCondition(v1alpha1.ConditionStalled, metav1.ConditionTrue, v1alpha1.ReasonReplacementNeeded)
			kube.Says(t, stalled.Message, "PodDisruptionBudget")
			// A refused eviction is tried again within this time.
			harness.Consistently(t, 7*time.Second, func() error { return harness.Equal("running pods down", history.Extremes().MostDown["api"], 0) })
		})
	}
}

func TestAnotherWorkloadsLongDrainHoldsResizingUpForTwoMinutesAtMost(t *testing.T) {
	t.Parallel()
	s := cluster.Scope(t)
	s.ApplyBudget("maxConnections: 100")
	slow := s.Deployment(kube.App{Name: "slow", Replicas: 1, Pools: "- {size: 1}", Drain: 24 * time.Hour})
	slow.Spec.Template.Spec.TerminationGracePeriodSeconds = new(int64(24 * 60 * 60))
	s.Apply(slow)
	s.WaitRollout("slow")
	s.Deploy(kube.App{Name: "api", Replicas: 4, Pools: kube.Pool(2, 19)})
	s.Evict(s.Pods("slow")[0].Name)
	s.WaitHeld(4*19+2, 0)

	s.Apply(s.Recreating(kube.App{Name: "web", Replicas: 1, Pools: "- {size: 20}"}))
	harness.Within(t, 2*time.Minute+30*time.Second, func() error { return s.RolledOut("web") })
}

// The three cases share one wait.
func TestOnlyPodsThatTheOperatorMadeSmallGrowBack(t *testing.T) {
	t.Parallel()
	shrunk, startedSmall, older := cluster.Scope(t), cluster.Scope(t), cluster.Scope(t)
	api := kube.App{Name: "api", Replicas: 2, Pools: kube.Pool(2, 6)}

	older.ApplyBudget("maxConnections: 12")
	older.Deploy(api)
	older.WaitSizes("api", 3, 3)
	older.ApplyBudget("maxConnections: 21")
	older.WaitPlan("Deployment api 3×6")

	shrunk.ApplyBudget("maxConnections: 21")
	shrunk.Deploy(api)
	shrunk.Apply(shrunk.Recreating(kube.App{Name: "visitor", Replicas: 1, Pools: "- {size: 12}"}))
	startedSmall.ApplyBudget("maxConnections: 21")
	startedSmall.Apply(startedSmall.Pod(kube.App{Name: "visitor", Pools: "- {size: 12}"}))
	startedSmall.WaitHeld(12, 0)
	startedSmall.Deploy(api)

	histories := map[*kube.Scope]*kube.History{older: older.Follow()}
	for _, s := range []*kube.Scope{shrunk, startedSmall} {
		s.WaitSizes("api", 2, 2)
		s.WaitHeld(16, 0)
		histories[s] = s.Follow()
	}
	shrunk.Kubectl("delete", "deployment", "visitor")
	startedSmall.Kubectl("delete", "pod", "visitor")

	harness.Consistently(t, 3*time.Minute-15*time.Second, func() error {
		return errors.Join(histories[shrunk].NoEvictions(), histories[startedSmall].NoEvictions())
	})
	for _, s := range []*kube.Scope{shrunk, startedSmall} {
		s.WaitSizes("api", 6, 6)
		seen := histories[s].Extremes()
		harness.Must(t, harness.Equal("evictions and fewest ready pods", [2]int{len(seen.Evicted), seen.FewestReady["api"]}, [2]int{2, 1}))
	}
	harness.Must(t, histories[older].NoEvictions())
}
