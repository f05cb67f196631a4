package integration

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/test/harness"
	"github.com/poolbudget/poolbudget/test/harness/kube"
)

// stallsOnWaitingPods waits until the budget says that pods wait with nothing on its way, and returns the message.
func stallsOnWaitingPods(s *kube.Scope) string {
	s.T.Helper()
	s.WaitCondition(v1alpha1.ConditionReady, metav1.ConditionFalse, "PodsWaiting")
	return s.WaitCondition(v1alpha1.ConditionStalled, metav1.ConditionTrue, "PodsWaiting").Message
}

func TestARunThatNeverStartsIsNamedAsTheHolderOfItsReserve(t *testing.T) {
	t.Parallel()
	s := cluster.Scope(t)
	s.ApplyBudget("maxConnections: 100\nreserves: {named: [{name: batch, connections: 5}]}")
	report := kube.App{Name: "report", Pools: "- {size: 5, reserve: batch}", RunFor: time.Millisecond, Image: kube.MissingImage}
	s.Apply(s.CronJob(report))
	s.Kubectl("create", "job", "broken", "--from=cronjob/report")
	harness.Eventually(t, func() error {
		pods := s.Pods("report")
		return harness.Equal("the first run has its grant", len(pods) == 1 && !kube.Gated(&pods[0]), true)
	})
	holder := s.Pods("report")[0]

	report.Image = kube.AppImage
	s.Apply(s.CronJob(report))
	s.Kubectl("create", "job", "second", "--from=cronjob/report")
	s.WaitEvent("WaitingForReserve second-", holder.Name)

	// For two minutes, the holder may only be slow to start.
	harness.Consistently(t, time.Until(holder.CreationTimestamp.Add(110*time.Second)), s.IsReady)
	kube.Says(t, stallsOnWaitingPods(s), holder.Name)

	s.Kubectl("delete", "job", "broken")
	s.Kubectl("wait", "--for=condition=Complete", "job/second", "--timeout="+harness.Timeout.String())
	s.WaitCondition(v1alpha1.ConditionReady, metav1.ConditionTrue)
}

func TestABarePodThatWaitsWithNothingOnItsWayStallsTheBudget(t *testing.T) {
	t.Parallel()
	s := cluster.Scope(t)
	s.ApplyBudget("maxConnections: 13")
	s.Deploy(fillingApp("api"))
	start := time.Now()
	s.Apply(s.Pod(kube.App{Name: "console", Pools: "- {size: 5}"}))
	s.WaitHeld(5, 1)

	harness.Consistently(t, time.Until(start.Add(25*time.Second)), s.IsReady)
	kube.Says(t, stallsOnWaitingPods(s), s.Name+"/console")
	kube.AtMost(t, "time until Stalled", time.Since(start), time.Minute)

	s.ApplyBudget("maxConnections: 18")
	s.WaitPods("console", 1, 0)
	s.WaitCondition(v1alpha1.ConditionReady, metav1.ConditionTrue)
}
