package integration

import (
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/test/harness"
	"github.com/poolbudget/poolbudget/test/harness/kube"
)

func TestDeletingABudgetTakesNoApplicationDown(t *testing.T) {
	t.Parallel()
	s := cluster.Scope(t)
	s.ApplyBudget("maxConnections: 100")
	s.Deploy(kube.App{Name: "api", Replicas: 2, Pools: kube.Pool(2, 10)})
	history := s.Follow()

	harness.Must(t, cluster.Client.Delete(t.Context(), s.GetBudget()))
	harness.Eventually(t, func() error {
		warnings, err := s.DryRun(s.Deployment(kube.App{Name: "probe", Replicas: 1, Pools: kube.Pool(1, 1)}))
		harness.Must(t, err)
		return harness.Equal("a warning of the missing budget", strings.Contains(strings.Join(warnings, ""), "does not exist"), true)
	})
	_, err := s.Scale("api", 3)
	harness.Must(t, err)
	s.WaitEvent("BudgetMissing", "starts with its smallest pools after 30s")
	s.WaitSizes("api", 2, 10, 10)
	t.Logf("the new pod waited %s", history.Extremes().LongestWait["api"])

	// The pods carry their grants, so a budget that comes back knows what they hold.
	s.ApplyBudget("maxConnections: 100")
	s.WaitCondition(v1alpha1.ConditionReady, metav1.ConditionTrue)
	s.WaitBudget(func(b *v1alpha1.DatabaseBudget) error { return harness.Equal("held", b.Status.Held, 22) })
	harness.Must(t, harness.Equal("fewest ready pods", history.Extremes().FewestReady["api"], 2))
}
