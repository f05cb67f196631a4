package integration

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"sigs.k8s.io/yaml"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/test/harness"
	"github.com/poolbudget/poolbudget/test/harness/kube"
	"github.com/poolbudget/poolbudget/test/harness/pgtest"
)

func TestPoolerClientSlotsAreALedgerOfTheirOwn(t *testing.T) {
	t.Parallel()
	s := cluster.Scope(t)
	s.ApplyBudget("maxConnections: 43\n" + s.PoolerSample("name: legacy"))
	s.Apply(poolerDeployment(s, "legacy", 2))
	via := func(replicas int32, fields string) kube.App {
		return kube.App{Name: "api", Replicas: replicas, Pools: "- {env: {POOL_SIZE: $(SIZE)}, " + fields + "}", Drain: time.Hour}
	}
	s.WaitPlan("Deployment pgbouncer 3×5")

	s.Refuse(s.Deployment(via(8, "min: 21, max: 50, user: api, via: legacy")),
		`client slots of pooler "legacy"`, "at least 210", "10 pods × 21", "max_client_conn 100 × 2 pods", "maxClientConnections 105")
	s.Refuse(s.Deployment(via(1, "size: 1, user: apii, via: legacy")), `has no user "apii"`, "api")
	s.Refuse(s.Deployment(via(1, "size: 1, user: api, via: main")), `has no pooler "main"`, "legacy")
	s.Refuse(poolerDeployment(s, "main", 1), `has no pooler "main"`)
	s.Refuse(poolerDeployment(s, "legacy", 4), "at least 50", "5 pods × 10")

	var sample map[string]string
	harness.Must(t, yaml.UnmarshalStrict([]byte(strings.Replace(s.PoolerSample("via: main"), "main", "legacy", 1)), &sample))
	_, err := s.DryRun(s.Deployment(kube.App{Name: "api", Replicas: 8, Pools: sample[v1alpha1.PoolsAnnotation]}))
	harness.Must(t, err)

	s.Deploy(via(1, "min: 60, max: 150, user: api, via: legacy"))
	budget := s.WaitPlan("Deployment api 2×100", "Deployment pgbouncer 3×5")
	harness.Must(t, harness.Equal("planned on the server", budget.Status.Planned, 30))

	t.Log("Two pods hold all 200 slots, so a third waits. Half the pooler would not be enough for them.")
	s.Restart("api")
	s.WaitRollout("api")
	s.Restart("api")
	s.WaitPods("api", 2, 1)
	s.WaitBudget(func(b *v1alpha1.DatabaseBudget) error {
		return harness.Equal("clientHeld", b.Status.Poolers[0].ClientHeld, 200)
	})
	warnings, err := s.DryRun(poolerDeployment(s, "legacy", 1))
	harness.Must(t, err)
	kube.Says(t, strings.Join(warnings, " "), `add up to 120, above the 100 of the client slots of pooler "legacy"`)
}

func TestPoolerDeclarationsThatCannotBeWrittenAreRejected(t *testing.T) {
	t.Parallel()
	s := cluster.Scope(t)
	for _, test := range []struct{ version, user, says string }{
		{"1.24", `name: "svc@project", size: 1`, "other names need 1.25"},
		{"1.25", `name: "o'brien", size: 1`, "single quote"},
		{"1.25", `name: "api\n[pgbouncer]", size: 1`, "line break"},
		{"1.25", `name: "%include other.ini", size: 1`, "%include"},
		{"1.18", `name: api, size: 1`, "configMap needs 1.23"},
		{"1.23", `name: api, size: 1, idleTransactionTimeout: 1m`, "needs PgBouncer 1.24"},
		{"1.24", `name: api, size: 0`, "greater than or equal to 1"},
		{"1.24", `name: api, min: 0, max: 5`, "greater than or equal to 1"},
	} {
		s.Refuse(s.Budget(fmt.Sprintf(`
maxConnections: 100
poolers:
- {name: main, namespace: db, version: %q, configMap: limits, consoleSecretRef: {name: console}, maxClientConnections: 100, users: [{%s}]}`,
			test.version, test.user)), "spec.poolers[0]", test.says)
	}
}

func TestClientsInSessionModeAreSizedAndAdmittedAgainstTheShare(t *testing.T) {
	r := newPoolerRig(t)
	kube.Says(t, strings.Join(r.ApplyBudget(r.managed("{name: app, min: 4, max: 12}, {name: few, size: 1, poolMode: transaction, maxClientConnections: 6, queryTimeout: 90s}")), " "),
		`No workload runs pooler "main"`, "replace any of yours whole")
	r.WaitPoolers(v1alpha1.ReasonNoWorkload)
	via := func(user string, least int) any {
		return r.Deployment(kube.App{Name: user, Replicas: 1, Pools: fmt.Sprintf("- {env: {POOL_SIZE: $(SIZE)}, min: %d, max: 50, user: %s, via: main}", least, user)})
	}
	warnings, err := r.DryRun(via("app", 30))
	harness.Must(t, err)
	kube.Says(t, strings.Join(warnings, " "), `No workload runs pooler "main"`)

	r.serve(r.deploy(1)[0], pgtest.PgBouncerOptions{Ini: includeLimits, Settings: map[string]string{"pool_mode": "session"}})
	r.WaitShares("app=12 few=1")
	kube.Says(t, r.file(), "few = pool_size=1 max_user_connections=1 pool_mode=transaction query_timeout=90 max_user_client_connections=6\n")
	r.WaitBudget(func(b *v1alpha1.DatabaseBudget) error {
		return harness.Equal("users in session mode", fmt.Sprint(b.Status.Poolers[0].SessionUsers), "[app]")
	})
	r.Refuse(via("app", 3), `the clients of user "app" of pooler "main"`, "in session mode", `min 6 for user "app", or transaction mode`)
	r.Refuse(via("few", 4), `maxClientConnections 8 for user "few"`)
	r.Apply(via("app", 2), via("few", 3))
	r.WaitSizes("app", 6)
	r.WaitSizes("few", 3)
}
