package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/test/harness"
	"github.com/poolbudget/poolbudget/test/harness/kube"
	"github.com/poolbudget/poolbudget/test/harness/pgtest"
)

// All three share one role, so only their addresses tell them apart.
func TestObserveNamesAGreedyPodWithinAMinute(t *testing.T) {
	t.Parallel()
	db, s := pgtest.Start(t, pgtest.Options{HBA: []string{kube.MonitorHBA}}), cluster.DatabaseScope(t)
	s.Monitor(db)
	url := db.URL(pgtest.App)
	s.Deploy(kube.App{Name: "legacy", Replicas: 1, URL: url, Env: map[string]string{"POOL_SIZE": "3"}})
	holders := func(want string) {
		t.Helper()
		s.WaitBudget(func(budget *v1alpha1.DatabaseBudget) error {
			var got []string
			if usage := budget.Status.Usage; usage != nil {
				for _, h := range append(usage.Holders, usage.UndeclaredHolders...) {
					got = append(got, fmt.Sprintf("%s %s %d/%d", h.Kind, h.Name, h.Connections, h.Granted))
				}
			}
			return harness.Equal("holders", strings.Join(got, ", "), want)
		})
	}
	s.ApplyBudget("maxConnections: 100\nreserves: {named: [{name: others, connections: 3}]}" + kube.ConnectionSpec)
	holders("Deployment legacy 3/0")

	s.Deploy(kube.App{Name: "api", Replicas: 1, Pools: kube.Pool(4, 4), URL: url})
	s.Deploy(kube.App{Name: "greedy", Replicas: 1, Pools: "- {size: 2}", URL: url, Env: map[string]string{"POOL_SIZE": "50"}})
	started := time.Now()
	want := fmt.Sprintf("Pod %s of Deployment %s/greedy holds 50 connections on a grant of 2.", s.Pods("greedy")[0].Name, s.Name)
	harness.Within(t, time.Minute, func() error {
		usage := meta.FindStatusCondition(s.GetBudget().Status.Conditions, v1alpha1.ConditionUsageWithinGrants)
		if usage.Reason != v1alpha1.ReasonGrantExceeded || !strings.HasPrefix(usage.Message, want) {
			return fmt.Errorf("got %+v", usage)
		}
		return nil
	})
	t.Logf("Named after %s.", time.Since(started).Round(time.Second))
	holders("Deployment greedy 50/2, Deployment api 4/4, Deployment legacy 3/0")
}

func TestObserveRoleLimitsRefuseOnlyTheGreedy(t *testing.T) {
	t.Parallel()
	db, s := pgtest.Start(t, pgtest.Options{HBA: []string{kube.MonitorHBA}}), cluster.DatabaseScope(t)
	db.Exec("CREATE ROLE greedy LOGIN")
	s.Monitor(db, pgtest.App, "greedy")
	walled := "resize: Always" + kube.RoleLimitsSpec(pgtest.App, "greedy")
	s.ApplyBudget(walled + "maxConnections: 23")
	refusals := func(role string) int { return strings.Count(db.Log(), `too many connections for role "`+role+`"`) }
	holds := func(role string, want int) {
		t.Helper()
		harness.Eventually(t, func() error { return harness.Equal("connections of "+role, db.Connections(role), want) })
	}

	greedy := kube.App{Name: "greedy", Replicas: 1, Pools: "- {size: 2, user: greedy}", URL: db.URL("greedy"), Env: map[string]string{"POOL_SIZE": "50"}}
	s.Apply(s.Deployment(greedy))
	s.Deploy(kube.App{
		Name: "api", Replicas: 2, Pools: "- {min: 2, max: 10, user: app, env: {POOL_SIZE: $(SIZE)}}", URL: db.URL(pgtest.App), Drain: 4 * time.Second,
	})
	holds(pgtest.App, 10)
	// A limit ends no connection, and a new role's first pod is not held for it.
	db.Exec("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = 'greedy'")

	t.Log("Larger pods replace the running ones, and then pods that drain pile up beyond the peak.")
	s.ApplyBudget(walled + "maxConnections: 100")
	holds(pgtest.App, 20)
	for range 2 {
		s.Restart("api")
		s.WaitRollout("api")
	}
	limit := db.Count("SELECT rolconnlimit FROM pg_roles WHERE rolname = 'app'")
	harness.Must(t, harness.Equal("the limit rose above the peak of 3 × 10", limit > 30, true))
	holds(pgtest.App, 20)

	holds("greedy", 4) // its grant of 2, for one pod and one of surge
	harness.Must(t, harness.Equal("the greedy role was refused", refusals("greedy") > 0, true))
	harness.Must(t, harness.Equal("refusals of the honest role", refusals(pgtest.App), 0))
	kube.Says(t, strings.Join(s.Events(), "\n"), "Resized")
}
