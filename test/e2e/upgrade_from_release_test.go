package e2e

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/test/harness"
	"github.com/poolbudget/poolbudget/test/harness/kube"
	"github.com/poolbudget/poolbudget/test/harness/pgtest"
)

// The budget and the pooler are written out, since the manual's may use what 0.1.0 lacks.
const (
	releasedBudget = `
maxConnections: 43
roleLimits: {}
poolers:
- name: main
  namespace: $SCOPE
  version: "1.24"
  maxClientConnections: 100
  configMap: pgbouncer-limits
  consoleSecretRef: {name: pgbouncer}
  users: [{name: api, min: 2, max: 4}, {name: reports, size: 2}]` + kube.ConnectionSpec

	releasedPooler = `
apiVersion: v1
kind: Secret
metadata: {name: pgbouncer}
stringData:
  username: poolbudget
  password: console-password
  userlist.txt: |
    "poolbudget" "console-password"
    "api" "api-password"
    "reports" "reports-password"
  pgbouncer.ini: |
    [databases]
    orders = host=%s port=%d
    [pgbouncer]
    listen_addr = *
    unix_socket_dir =
    auth_type = scram-sha-256
    auth_file = /etc/pgbouncer/ini/userlist.txt
    admin_users = poolbudget
    pool_mode = transaction
    default_pool_size = 1
    %%include /etc/pgbouncer/limits/users.ini
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: pgbouncer}
spec:
  selector: {matchLabels: {app: pgbouncer}}
  template:
    metadata:
      labels: {app: pgbouncer, poolbudget.io/budget: $SCOPE}
      annotations: {poolbudget.io/pooler: main}
    spec:
      terminationGracePeriodSeconds: 1
      containers:
      - name: pgbouncer
        image: pgbouncer:1.24
        command: [pgbouncer, /etc/pgbouncer/ini/pgbouncer.ini]
        readinessProbe: {tcpSocket: {port: 6432}, periodSeconds: 1}
        volumeMounts: [{name: ini, mountPath: /etc/pgbouncer/ini}, {name: limits, mountPath: /etc/pgbouncer/limits}]
      volumes: [{name: ini, secret: {secretName: pgbouncer}}, {name: limits, configMap: {name: pgbouncer-limits}}]`
)

// As it stops, a replica of 0.1.0 can close a connection under a request.
var closedConnection = regexp.MustCompile(`(broken pipe|connection reset by peer|EOF|server closed idle connection)$`)

func TestUpgradeFromTheLastReleaseDuringARollout(t *testing.T) {
	restoreOperatorAfter(t)
	_, err := cluster.Helm("uninstall", "poolbudget", "--namespace", kube.OperatorNamespace)
	harness.Must(t, err)
	waitForOperatorPods(t, 0)
	harness.Must(t, cluster.InstallReleasedChart())

	p := &pooled{Scope: cluster.DatabaseScope(t), db: pgtest.Start(t, pgtest.Options{
		Settings: map[string]string{"max_connections": "43"}, HBA: []string{kube.MonitorHBA},
	})}
	p.db.Exec(`CREATE ROLE api LOGIN; CREATE ROLE reports LOGIN; CREATE ROLE worker LOGIN CONNECTION LIMIT 33;
		ALTER ROLE worker SET idle_in_transaction_session_timeout = '7min'`)
	p.db.Exec("CREATE DATABASE orders")
	p.Monitor(p.db, pgtest.App, "worker", "api", "reports")
	p.ApplyBudget(releasedBudget)
	p.Apply(fmt.Sprintf(releasedPooler, p.db.Host, p.db.Port))
	pool := func(role string, size int) string {
		return fmt.Sprintf("- {min: 2, max: %d, user: %s, env: {POOL_SIZE: $(SIZE)}}", size, role)
	}
	p.Deploy(kube.App{Name: "worker", Replicas: 1, Pools: pool("worker", 3), URL: p.db.URL("worker")})
	shop := p.Deployment(kube.App{Name: "shop", Replicas: 4, Pools: pool(pgtest.App, 4), URL: p.db.URL(pgtest.App), Drain: 3 * time.Second})
	p.Apply(shop)
	p.WaitRollout("shop")
	p.WaitRollout("pgbouncer")
	p.WaitShares("api=4 reports=2")
	p.WaitCondition(v1alpha1.ConditionReady, metav1.ConditionTrue)
	harness.Eventually(t, func() error { return harness.Equal("limit of worker", roleLimit(p.db, "worker"), 6) })
	load := p.db.StartLoad(t, "postgres://api:api-password@"+p.Pods("pgbouncer")[0].Status.PodIP+":6432/orders?sslmode=disable", 6, 200*time.Millisecond)
	p.reaches("api", 4)
	stuck := stuckAtTheGate(t)

	kept := func() string { return keptState(p) + "\n" + keptBudget(stuck) + keptGrants(stuck, "api") }
	before := kept()
	t.Log(before)
	samePods := []func(){undisturbed(p.Scope, "worker"), undisturbed(p.Scope, "pgbouncer")}
	old, err := cluster.OperatorPods(t.Context())
	harness.Must(t, err)
	// Not the validating webhooks, which fail open while 0.1.0 answers at a path that it does not know.
	stopProbing := probe(t, func(ctx context.Context) error {
		err := cluster.ProbePodWebhook(ctx)
		if err != nil && closedConnection.MatchString(err.Error()) {
			return cluster.ProbePodWebhook(ctx)
		}
		return err
	})

	t.Log("One rollout follows another, from before the upgrade until the last old replica is gone.")
	p.Restart("shop")
	upgraded := make(chan error, 1)
	go func() { upgraded <- cluster.InstallChart("--reset-then-reuse-values") }()
	harness.Eventually(t, func() error {
		if p.RolledOut("shop") == nil {
			p.Restart("shop")
		}
		return errors.Join(gone(t, old), harness.Equal("Helm has finished", len(upgraded), 1))
	})
	harness.Must(t, <-upgraded)
	stopProbing()
	leader, _, err := cluster.WaitForReplicas(t.Context())
	harness.Must(t, err)
	p.WaitRollout("shop")
	for _, s := range []*kube.Scope{p.Scope, stuck} {
		s.WaitBudget(func(budget *v1alpha1.DatabaseBudget) error {
			return harness.Equal("the new leader has written", strings.HasPrefix(budget.Status.Leader, leader.Name), true)
		})
	}
	p.WaitCondition(v1alpha1.ConditionReady, metav1.ConditionTrue)
	p.WaitShares("api=4 reports=2")
	harness.Consistently(t, 6*time.Second, func() error {
		return errors.Join(harness.Equal("what must be kept", kept(), before), cluster.ProbeWebhooks(t.Context()))
	})
	for _, check := range samePods {
		check()
	}
	load.Finish()
	harness.Must(t, harness.Equal("refusals", p.db.Refusals(), 0))
	harness.Must(t, harness.Equal("evictions", strings.Contains(strings.Join(p.Events(), "\n"), "Resized"), false))

	t.Log("The pod that 0.1.0 gated starts once there is room, and a role gets back what it had before 0.1.0.")
	stuck.Kubectl("patch", "databasebudget", stuck.Name, "--type=merge", `--patch={"spec":{"maxConnections":20}}`)
	stuck.WaitRollout("api")
	p.Kubectl("patch", "databasebudget", p.Name, "--type=merge", `--patch={"spec":{"roleLimits":null}}`)
	harness.Eventually(t, func() error {
		return errors.Join(harness.Equal("limit of worker", roleLimit(p.db, "worker"), 33), harness.Equal("its timeout", timeoutIs(p.db, "worker", "7min"), true))
	})
}

// keptState leaves out the grants and the role limit of "shop", which follow its rollouts.
func keptState(p *pooled) string {
	state := keptBudget(p.Scope) + keptGrants(p.Scope, "worker") + keptGrants(p.Scope, "pgbouncer")
	for _, role := range []string{"worker", "api", "reports"} {
		settings := p.db.Count("SELECT coalesce(hashtext(rolconfig::text), 0) FROM pg_roles WHERE rolname = $1", role)
		state += fmt.Sprintf("role %s: limit %d, settings %x\n", role, roleLimit(p.db, role), settings)
	}
	return state + p.Kubectl("get", "configmap/pgbouncer-limits", `--output=jsonpath={.data.users\.ini}`)
}

func keptBudget(s *kube.Scope) string {
	budget := s.GetBudget()
	budget.Spec.Autoscaling = cmp.Or(budget.Spec.Autoscaling, v1alpha1.AutoscalingReserved) // the new CRD spells its default out
	spec, err := json.Marshal(budget.Spec)
	harness.Must(s.T, err)
	state := fmt.Sprintf("budget %s: %s\n", budget.UID, spec)
	for _, w := range budget.Status.Workloads {
		for _, guarantee := range w.Guarantees {
			state += fmt.Sprintf("guarantee of %s: %d × %d\n", w.Name, guarantee.Pods, guarantee.Connections)
		}
	}
	for _, role := range budget.Status.LimitedRoles {
		state += fmt.Sprintf("role %s had: %d %q\n", role.Name, role.PreviousLimit, role.PreviousIdleInTransactionTimeout)
	}
	return state
}

func keptGrants(s *kube.Scope, name string) (state string) {
	for _, pod := range s.Pods(name) {
		state += fmt.Sprintf("pod %s: gated %t, size %d, grant %s\n", pod.Name, kube.Gated(&pod), kube.Size(&pod), pod.Annotations[v1alpha1.GrantAnnotation])
	}
	return state
}

func roleLimit(db *pgtest.Postgres, role string) int {
	return db.Count("SELECT rolconnlimit FROM pg_roles WHERE rolname = $1", role)
}

func timeoutIs(db *pgtest.Postgres, role, value string) bool {
	return db.Count("SELECT count(*) FROM pg_roles WHERE rolname = $1 AND $2 = ANY(rolconfig)", role, "idle_in_transaction_session_timeout="+value) == 1
}
