package e2e

import (
	"errors"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/test/harness"
	"github.com/poolbudget/poolbudget/test/harness/kube"
	"github.com/poolbudget/poolbudget/test/harness/pgtest"
)

func TestADeploymentThatIsOverBudgetIsAdopted(t *testing.T) {
	t.Parallel()
	// The server has 37 slots, of which the application should leave 17 alone. It holds 30.
	db, s := pgtest.Start(t, pgtest.Options{Settings: map[string]string{"max_connections": "40"}}), cluster.Scope(t)
	app := kube.App{Name: "api", Replicas: 3, URL: db.URL(pgtest.App), Drain: shortDrain, Env: map[string]string{"POOL_SIZE": "10"}}
	s.Deploy(app)
	s.ApplyBudget("maxConnections: 40\nreserves: {reserved: 17}")
	history := s.Follow()

	// Paused, so that the state before the first new pod can be seen.
	app.Pools = kube.Pool(2, 10)
	joining := s.Deployment(app)
	joining.Spec.Paused = true
	s.Apply(joining)
	overdraft := s.WaitCondition(v1alpha1.ConditionWithinBudget, metav1.ConditionFalse, v1alpha1.ReasonOverdraft)
	kube.Says(t, overdraft.Message, "may hold 32 connections, above the 20")
	harness.Must(t, harness.Equal("adopting", s.GetBudget().Status.Workloads[0].Adopting, true))

	s.Deploy(app)
	s.WaitCondition(v1alpha1.ConditionReady, metav1.ConditionTrue)
	s.WaitCondition(v1alpha1.ConditionWithinBudget, metav1.ConditionTrue)
	s.WaitBudget(func(b *v1alpha1.DatabaseBudget) error {
		return errors.Join(
			harness.Equal("adopting", b.Status.Workloads[0].Adopting, false),
			harness.Equal("connections on the server", db.Connections(pgtest.App), int(b.Status.Held)))
	})
	kube.AtMost(t, "connections in the end", db.Connections(pgtest.App), 20)
	seen := history.Extremes()
	harness.Must(t, harness.Equal("fewest ready pods", seen.FewestReady["api"], 3))
	harness.Must(t, harness.Equal("evicted pods", strings.Join(seen.Evicted, " "), ""))
	harness.Must(t, harness.Equal("refused connections", db.Refusals(), 0))
}
