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

func TestPodsStartAtThePlannedSizeAndEventsSayWhyOthersWait(t *testing.T) {
	t.Parallel()
	s := cluster.Scope(t)
	s.ApplyBudget("maxConnections: 100")
	s.Deploy(kube.App{Name: "api", Replicas: 10, Pools: kube.Pool(4, 15), Drain: time.Hour})
	s.WaitPlan("Deployment api 13×7")
	s.WaitCondition(v1alpha1.ConditionReady, metav1.ConditionTrue)
	for _, pod := range s.WaitPods("api", 10, 0) {
		harness.Must(t, harness.Equal("size of "+pod.Name, kube.Size(&pod), 7))
	}

	// The old pods never finish draining, so only the three surge slots can be used.
	s.Restart("api")
	s.WaitBudget(func(budget *v1alpha1.DatabaseBudget) error {
		return harness.Equal("held and waiting", [2]int64{budget.Status.Held, budget.Status.WaitingPods}, [2]int64{91, 5})
	})
	harness.Eventually(t, func() error {
		events := strings.Join(s.Events(), "\n")
		granted := strings.Contains(events, `Granted 7 connections of DatabaseBudget "`+s.Name+`"; pool size 7.`)
		waiting := strings.Contains(events, "runs 13 pods (5 draining) on a guarantee of 13, and the plan leaves 6 spare")
		return harness.Equal("both explained in "+events, granted && waiting, true)
	})
}
