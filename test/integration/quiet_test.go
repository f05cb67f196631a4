package integration

import (
	"errors"
	"regexp"
	"strconv"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/test/harness"
	"github.com/poolbudget/poolbudget/test/harness/kube"
)

// writesTo is the API server's count of writes to the resources that match. It includes those that changed nothing.
func writesTo(t *testing.T, resources string) (total int) {
	t.Helper()
	metrics, err := cluster.Clientset.CoreV1().RESTClient().Get().AbsPath("/metrics").DoRaw(t.Context())
	harness.Must(t, err)
	series := regexp.MustCompile(`\napiserver_request_total\{.*,resource="(?:` + resources + `)",.*verb="(?:POST|PUT|PATCH|APPLY|DELETE)".*\} (\d+)`)
	for _, match := range series.FindAllSubmatch(metrics, -1) {
		count, err := strconv.Atoi(string(match[1]))
		harness.Must(t, err)
		total += count
	}
	return total
}

// Not parallel: it counts every write in the cluster.
func TestWritesFollowSpecsAndNotPods(t *testing.T) {
	s := cluster.Scope(t)
	s.ApplyBudget("maxConnections: 103")
	s.Deploy(kube.App{Name: "api", Replicas: 20, Pools: kube.Pool(2, 10)})
	holds := func(held, waiting int64) {
		t.Helper()
		s.WaitBudget(func(b *v1alpha1.DatabaseBudget) error {
			return harness.Equal("held and waiting", [2]int64{b.Status.Held, b.Status.WaitingPods}, [2]int64{held, waiting})
		})
	}
	s.WaitCondition(v1alpha1.ConditionReady, metav1.ConditionTrue)
	holds(80, 0)

	t.Run("a rollout writes the status about once a second", func(t *testing.T) {
		start, before := time.Now(), writesTo(t, "databasebudgets")
		s.Restart("api")
		s.WaitRollout("api")
		holds(80, 0)
		writes, took := writesTo(t, "databasebudgets")-before, time.Since(start)
		t.Logf("20 pods replaced in %s, with %d writes of the status", took.Round(10*time.Millisecond), writes)
		kube.AtMost(t, "writes of the status", writes, 2+int(took.Seconds()))
	})

	t.Run("an idle cluster gets none but the lease's", func(t *testing.T) {
		// A pod that goes on waiting is no reason to write either.
		s.Apply(s.Pod(kube.App{Name: "waiting", Pools: "- {size: 10}"}))
		s.WaitEvent("WaitingForConnections waiting")
		holds(80, 1)
		// Everything that the operator has the right to write. Earlier work may spill into the first period.
		const others = "databasebudgets|pods|events|configmaps|secrets|[a-z]+webhookconfigurations"
		harness.Within(t, 20*time.Second, func() error {
			before, leaseBefore := writesTo(t, others), writesTo(t, "leases")
			time.Sleep(3 * time.Second)
			return errors.Join(
				harness.Equal("other writes", writesTo(t, others)-before, 0),
				harness.Equal("the lease was renewed", writesTo(t, "leases") > leaseBefore, true))
		})
	})
}
