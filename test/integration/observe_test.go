package integration

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/release"
	"github.com/poolbudget/poolbudget/test/harness"
	"github.com/poolbudget/poolbudget/test/harness/kube"
	"github.com/poolbudget/poolbudget/test/harness/pgtest"
)

func operatorMetrics(t *testing.T) (text string) {
	t.Helper()
	for _, manager := range cluster.Managers {
		own, err := manager.Metrics()
		harness.Must(t, err)
		text += own
	}
	return text
}

func waitMetrics(t *testing.T, s *kube.Scope, lines ...string) {
	t.Helper()
	harness.Eventually(t, func() error {
		text := operatorMetrics(t)
		for _, line := range lines {
			if line = strings.ReplaceAll(line, "$SCOPE", s.Name); !strings.Contains(text, "\npoolbudget_"+line+"\n") {
				return fmt.Errorf("the metrics lack %s", line)
			}
		}
		return nil
	})
}

func waitRoleLimit(t *testing.T, db *pgtest.Postgres, want int) {
	t.Helper()
	harness.Eventually(t, func() error {
		return harness.Equal("the role's limit", db.Count("SELECT rolconnlimit FROM pg_roles WHERE rolname = 'app'"), want)
	})
}

func TestObserveASmallerServer(t *testing.T) {
	t.Parallel()
	s := cluster.DatabaseScope(t)
	db := pgtest.Start(t, pgtest.Options{Settings: map[string]string{"max_connections": "80"}, HBA: []string{kube.MonitorHBA}})
	passwords := []string{s.Monitor(db)}
	s.ApplyBudget("maxConnections: 100" + kube.ConnectionSpec)
	differ := s.WaitCondition(v1alpha1.ConditionServerObserved, metav1.ConditionFalse, v1alpha1.ReasonLimitsDiffer)
	kube.Says(t, differ.Message, "max_connections 80", "says 100")
	s.Deploy(kube.App{Name: "api", Replicas: 3, Pools: kube.Pool(2, 50)})
	s.WaitPlan("Deployment api 4×19") // 80 less 3 for superusers and 1 for the operator

	// An idle budget is not written, though its server is read all the time.
	version := s.WaitBudget(func(b *v1alpha1.DatabaseBudget) error {
		if usage := b.Status.Usage; usage == nil || usage.Connections > 0 || len(b.Status.Advice) != 1 {
			return fmt.Errorf("the observation is %+v", b.Status.Observation)
		}
		return errors.Join(harness.Equal("capacity", b.Status.Capacity, 76), harness.Equal("held", b.Status.Held, 57))
	}).ResourceVersion
	harness.Consistently(t, 4*time.Second, func() error { return harness.Equal("resourceVersion", s.GetBudget().ResourceVersion, version) })

	passwords = append(passwords, s.RotateMonitor(db))
	db.Shutdown()
	s.WaitCondition(v1alpha1.ConditionServerObserved, metav1.ConditionFalse, v1alpha1.ReasonUnreachable)
	s.Restart("api")
	s.WaitRollout("api")
	harness.Must(t, harness.Equal("capacity in an outage", s.GetBudget().Status.Capacity, 76))
	db.Restart(map[string]string{"max_connections": "100"})
	s.WaitCondition(v1alpha1.ConditionServerObserved, metav1.ConditionTrue)
	s.WaitPlan("Deployment api 4×24")

	written := fmt.Sprint(s.GetBudget(), s.Events(), cluster.OperatorLog(), operatorMetrics(t))
	for _, password := range passwords {
		harness.Must(t, harness.Equal("a password was written", strings.Contains(written, password), false))
	}
	s.ApplyBudget("maxConnections: 100")
	s.WaitBudget(func(b *v1alpha1.DatabaseBudget) error {
		if b.Status.Server != nil || meta.FindStatusCondition(b.Status.Conditions, v1alpha1.ConditionServerObserved) != nil {
			return fmt.Errorf("the status is still %+v", b.Status)
		}
		return nil
	})
	harness.Eventually(t, func() error { return harness.Equal("the operator's connections", db.Connections("monitor"), 0) })
}

func TestObserveRoleLimitsFollowTheBudgetAndLeaveWithIt(t *testing.T) {
	t.Parallel()
	s := cluster.DatabaseScope(t)
	db := pgtest.Start(t, pgtest.Options{})
	s.Monitor(db, pgtest.App)
	walled := "maxConnections: 100" + kube.RoleLimitsSpec(pgtest.App)
	s.ApplyBudget(walled)
	s.Deploy(kube.App{Name: "api", Replicas: 3, Pools: "- {size: 5, user: app}"})
	waitRoleLimit(t, db, 20)
	s.ApplyBudget(walled + "mode: Warn")
	waitRoleLimit(t, db, -1)
	s.ApplyBudget(walled)
	waitRoleLimit(t, db, 20)

	// A server that has stopped answering holds up no pod.
	backend := db.Count("SELECT pid FROM pg_stat_activity WHERE usename = 'monitor'")
	harness.Must(t, syscall.Kill(backend, syscall.SIGSTOP))
	resume := func() { _ = syscall.Kill(backend, syscall.SIGCONT) }
	defer resume()
	_, err := s.Scale("api", 7)
	harness.Must(t, err)
	s.WaitRollout("api")
	resume()
	waitRoleLimit(t, db, 45)

	harness.Must(t, cluster.Client.Delete(t.Context(), s.GetBudget()))
	waitRoleLimit(t, db, -1)
}

func waitAdvice(s *kube.Scope, part string) {
	s.T.Helper()
	s.WaitBudget(func(b *v1alpha1.DatabaseBudget) error {
		if !strings.Contains(fmt.Sprint(b.Status.Advice), part) {
			return fmt.Errorf("want %q in the advice %+v", part, b.Status.Advice)
		}
		return nil
	})
}

func TestObserveLimitsOnlyListedRolesThatAreInUse(t *testing.T) {
	t.Parallel()
	s := cluster.DatabaseScope(t)
	db := pgtest.Start(t, pgtest.Options{})
	db.Exec("CREATE ROLE legacy; CREATE ROLE idle; CREATE ROLE theirs")
	s.Monitor(db, pgtest.App, "legacy", "idle", "theirs")
	s.ApplyBudget("maxConnections: 100" + kube.ConnectionSpec + `roleLimits:
  roles:
  - {name: app, namespaceSelector: {}}
  - {name: idle, namespaceSelector: {}}
  - {name: theirs, namespaceSelector: {matchLabels: {team: other}}}`)
	for role, replicas := range map[string]int32{"legacy": 1, "idle": 0, "theirs": 1} {
		s.Deploy(kube.App{Name: role, Replicas: replicas, Pools: "- {size: 1, user: " + role + "}"})
	}
	s.Deploy(kube.App{Name: "api", Replicas: 1, Pools: "- {size: 5, user: app}"})
	waitRoleLimit(t, db, 10)
	waitAdvice(s, "/legacy declares it, and spec.roleLimits.roles does not list it, so it is not limited")
	waitAdvice(s, "/theirs declares it, from a namespace that its entry in spec.roleLimits.roles does not select")
	harness.Must(t, harness.Equal("limited roles", db.Count("SELECT count(*) FROM pg_roles WHERE rolconnlimit <> -1"), 1))
	harness.Must(t, harness.Equal("roles with settings", db.Count("SELECT count(*) FROM pg_roles WHERE rolconfig IS NOT NULL"), 0))

	_, err := s.Scale("api", 0)
	harness.Must(t, err)
	waitRoleLimit(t, db, -1)
}

func whileOperatorIsDown(t *testing.T, change func()) {
	t.Helper()
	for _, manager := range cluster.Managers {
		manager.Stop(syscall.SIGTERM)
	}
	defer func() {
		for _, manager := range cluster.Managers {
			harness.Must(t, manager.Start())
		}
		harness.Must(t, cluster.WaitForWebhooks(context.Background()))
	}()
	change()
}

// It is not parallel, since it stops the operator.
func TestObserveRolesKeepTheirWayBackOverAnUpgradeAndANewBudget(t *testing.T) {
	s := cluster.DatabaseScope(t)
	db := pgtest.Start(t, pgtest.Options{})
	s.Monitor(db, pgtest.App)
	timeoutIs := func(want string) {
		t.Helper()
		harness.Eventually(t, func() error {
			return harness.Equal("roles with a timeout of "+want, db.Count("SELECT count(*) FROM pg_roles WHERE rolconfig[1] LIKE '%=' || $1", want), 1)
		})
	}
	const unwalled = "maxConnections: 100" + kube.ConnectionSpec
	s.ApplyBudget(unwalled)
	s.Deploy(kube.App{Name: "api", Replicas: 1, Pools: "- {size: 5, user: app}"})

	t.Log("What version 0.1.0 left stays, and follows the grants.")
	whileOperatorIsDown(t, func() {
		db.Exec("ALTER ROLE app CONNECTION LIMIT 10; ALTER ROLE app SET idle_in_transaction_session_timeout = '60000ms'")
		s.Apply(s.Budget(unwalled + "roleLimits: {idleInTransactionTimeout: 1m}"))
		s.Kubectl("patch", "databasebudget", s.Name, "--subresource=status", "--type=merge", "--patch",
			`{"status": {"limitedRoles": [{"name": "app", "limit": 10, "previousLimit": 30, "previousIdleInTransactionTimeout": "5min"}]}}`)
	})
	waitAdvice(s, "keeps its limit only until spec.roleLimits.roles is written")
	_, err := s.Scale("api", 2)
	harness.Must(t, err)
	waitRoleLimit(t, db, 15)
	timeoutIs("60000ms")
	s.Kubectl("patch", "databasebudget", s.Name, "--type=json", "--patch", `[{"op": "remove", "path": "/spec/roleLimits/idleInTransactionTimeout"}]`)
	timeoutIs("5min")

	t.Log("A budget that is made anew finds the role's own limit.")
	whileOperatorIsDown(t, func() {
		harness.Must(t, cluster.Client.Delete(t.Context(), s.GetBudget()))
		s.Apply(s.Budget("maxConnections: 100" + kube.RoleLimitsSpec(pgtest.App)))
	})
	s.WaitBudget(func(b *v1alpha1.DatabaseBudget) error {
		return harness.Equal("limited roles", fmt.Sprint(b.Status.LimitedRoles),
			fmt.Sprint([]v1alpha1.LimitedRole{{Name: "app", Limit: 15, Listed: true, PreviousLimit: 30, KeepsOwnTimeout: true}}))
	})
	s.Kubectl("patch", "databasebudget", s.Name, "--type=json", "--patch", `[{"op": "remove", "path": "/spec/roleLimits/roles"}]`)
	waitRoleLimit(t, db, 30)
	timeoutIs("5min")
}

func TestObserveMetricsLeaveWithTheirObjects(t *testing.T) {
	t.Parallel()
	s := cluster.Scope(t)
	s.ApplyBudget("maxConnections: 23\ntimeouts: {request: 10s}")
	api := kube.App{Name: "api", Replicas: 1, Pools: "- {driver: hikari, min: 2, max: 7}"}
	s.Deploy(api)
	_, err := s.TryApply(s.Deployment(kube.App{Name: "large", Replicas: 30, Pools: kube.Pool(2, 2)}))
	kube.Denied(t, err, "does not fit")
	waitMetrics(t, s,
		`capacity_connections{budget="$SCOPE"} 20`, `floor_connections{budget="$SCOPE"} 4`,
		`planned_connections{budget="$SCOPE"} 14`, `held_connections{budget="$SCOPE"} 7`,
		`pool_size{budget="$SCOPE",kind="Deployment",pool="0",workload="api",workload_namespace="$SCOPE"} 7`,
		`pod_wait_seconds_count{budget="$SCOPE"} 1`, `rejections_total{budget="$SCOPE",reason="OverBudget"} 1`,
		`advice{budget="$SCOPE",code="AcquireAboveRequest"} 1`)
	s.WaitBudget(func(b *v1alpha1.DatabaseBudget) error {
		return harness.Equal("advice with no server", len(b.Status.Advice), 1)
	})

	gone := func(label string) {
		harness.Eventually(t, func() error {
			return harness.Equal("series with "+label, strings.Count(operatorMetrics(t), fmt.Sprintf("%s=%q", label, s.Name)), 0)
		})
	}
	s.Kubectl("delete", "deployment", api.Name)
	gone("workload_namespace")
	harness.Must(t, cluster.Client.Delete(t.Context(), s.GetBudget()))
	gone("budget")
}

// It is not parallel, since no pod is sized meanwhile.
func TestObserveRoleLimitsAreLiftedOnUninstall(t *testing.T) {
	s := cluster.DatabaseScope(t)
	db := pgtest.Start(t, pgtest.Options{})
	s.Monitor(db, pgtest.App)
	s.ApplyBudget("maxConnections: 100" + kube.RoleLimitsSpec(pgtest.App))
	s.Deploy(kube.App{Name: "api", Replicas: 1, Pools: "- {size: 5, user: app}"})
	waitRoleLimit(t, db, 10)

	webhooks := cluster.Clientset.AdmissionregistrationV1().MutatingWebhookConfigurations()
	saved, err := webhooks.Get(t.Context(), release.WebhookConfiguration, metav1.GetOptions{})
	harness.Must(t, err)
	harness.Must(t, webhooks.Delete(t.Context(), saved.Name, metav1.DeleteOptions{}))
	t.Cleanup(func() {
		saved.ResourceVersion = ""
		_, err := webhooks.Create(context.Background(), saved, metav1.CreateOptions{})
		harness.Must(t, errors.Join(err, cluster.WaitForWebhooks(context.Background())))
		waitRoleLimit(t, db, 10)
	})
	waitRoleLimit(t, db, -1)
}

func TestObserveTheManualsSamplesWork(t *testing.T) {
	t.Parallel()
	s := cluster.DatabaseScope(t)
	db := pgtest.Start(t, pgtest.Options{})
	here := strings.NewReplacer("namespace: db", "namespace: $SCOPE", "{name: orders}", "{name: $SCOPE}", " api ", " app ",
		"name: api", "name: app", "name: shop", "name: $SCOPE",
		"orders.db.svc:5432/orders?sslmode=verify-full", fmt.Sprintf("%s:%d/postgres", db.Host, db.Port)).Replace
	sample := func(language, mark string) string {
		return here(harness.Sample(t, "docs/observing.md", language, mark))
	}

	db.Exec(sample("sql", "CREATE ROLE poolbudget") + sample("sql", "WITH ADMIN"))
	s.Apply(sample("yaml", "kind: DatabaseBudget") + strings.TrimPrefix(sample("yaml", "roleLimits:"), "spec:\n"))
	s.Deploy(kube.App{Name: "api", Replicas: 1, Pools: "- {size: 5, user: app}"})
	waitRoleLimit(t, db, 10)
	s.WaitCondition(v1alpha1.ConditionServerObserved, metav1.ConditionTrue)

	db.Exec("ALTER ROLE poolbudget NOCREATEROLE;" + sample("sql", "CONNECTION LIMIT -1"))
	s.WaitCondition(v1alpha1.ConditionServerObserved, metav1.ConditionFalse, v1alpha1.ReasonRoleLimitFailed)
	waitRoleLimit(t, db, -1)
	harness.Must(t, harness.Equal("comments", db.Count("SELECT count(*) FROM pg_shdescription WHERE objoid = 'app'::regrole"), 0))
}
