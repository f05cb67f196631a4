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

func cnpgPooler(instances int, parameters, template string) string {
	return fmt.Sprintf(`
apiVersion: postgresql.cnpg.io/v1
kind: Pooler
metadata: {name: $SCOPE-rw}
spec:
  cluster: {name: orders}
  instances: %d
  pgbouncer: {poolMode: transaction, parameters: {%s}}
  template: {metadata: {%s}, spec: {containers: []}}`, instances, parameters, template)
}

func TestCloudNativePGPoolerIsCountedFromItsOwnSpec(t *testing.T) {
	t.Parallel()
	s := cluster.Scope(t)
	installCRDs(s, "testdata/cnpg.yaml")
	const five = `default_pool_size: "5"`
	pooler := cnpgPooler(2, five, "")
	s.Apply(pooler)
	// What its operator would create.
	deployment := s.Deployment(kube.App{Name: s.Name + "-rw", Replicas: 2})
	deployment.OwnerReferences = controlledBy(s, strings.ReplaceAll(pooler, "$SCOPE", s.Name))
	deployment.Spec.Template.Labels["cnpg.io/poolerName"] = deployment.Name
	s.Apply(deployment)
	s.WaitRollout(deployment.Name)

	s.ApplyBudget("maxConnections: 43\n" + strings.Replace(s.PoolerSample("poolerRef"), "orders-rw", deployment.Name, 1))
	s.WaitPlan("Pooler " + deployment.Name + " 3×5+5")
	s.WaitBudget(func(b *v1alpha1.DatabaseBudget) error {
		return harness.Equal("held, and client slots", [2]int64{b.Status.Held, b.Status.Poolers[0].ClientCapacity}, [2]int64{22, 200})
	})
	s.WaitPoolers(v1alpha1.ReasonInSync)

	s.Refuse(cnpgPooler(4, five, ""), "at least 55", "instances 4 + surge 1", "instances 2")
	s.Refuse(cnpgPooler(2, `default_pool_size: "7"`, ""), "at least 45", "default_pool_size")
	s.Refuse(cnpgPooler(2, five+`, reserve_pool_size: "2"`, ""), "at least 45")
	s.Refuse(cnpgPooler(2, `max_client_conn: "100"`, ""), "at least 123")
	s.Refuse(cnpgPooler(2, `default_pool_size: "0"`, ""), "sets no limit")
	_, err := s.TryKubectl("scale", "poolers.postgresql.cnpg.io/"+deployment.Name, "--replicas=4")
	kube.Denied(t, err, "at least 55")
	s.Apply(cnpgPooler(2, `max_user_connections: "6"`, ""))
	s.WaitPlan("Pooler " + deployment.Name + " 3×6+6")

	t.Log("With the label and the annotation, its pods are gated, and it still counts once.")
	s.Apply(cnpgPooler(2, five, "labels: {poolbudget.io/budget: $SCOPE}, annotations: {poolbudget.io/pooler: cnpg}"))
	deployment.Spec.Template.Labels[v1alpha1.BudgetLabel] = s.Name
	deployment.Spec.Template.Annotations[v1alpha1.PoolerAnnotation] = "cnpg"
	s.Apply(deployment)
	s.WaitRollout(deployment.Name)
	for _, pod := range s.WaitPods(deployment.Name, 2, 0) {
		harness.Must(t, harness.Equal("the grant of "+pod.Name, poolerGrant(&pod), 11))
	}
	s.WaitPlan("Pooler " + deployment.Name + " 3×5+5")
}
