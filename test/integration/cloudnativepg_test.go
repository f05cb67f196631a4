package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/test/harness"
	"github.com/poolbudget/poolbudget/test/harness/kube"
	"github.com/poolbudget/poolbudget/test/harness/pgtest"
)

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

	s.ApplyBudget("maxConnections: 53\n" + strings.Replace(s.PoolerSample("poolerRef"), "orders-pooler", deployment.Name, 1))
	s.WaitPlan("Pooler " + deployment.Name + " 3×5+5")
	s.WaitBudget(func(b *v1alpha1.DatabaseBudget) error {
		return harness.Equal("held, and client slots", [2]int64{b.Status.Held, b.Status.Poolers[0].ClientCapacity}, [2]int64{30, 200})
	})
	s.WaitPoolers(v1alpha1.ReasonInSync)

	s.Refuse(cnpgPooler(4, five, ""), "at least 75", "instances 4 + surge 1", "instances 2")
	s.Refuse(cnpgPooler(2, `default_pool_size: "7"`, ""), "at least 63", "default_pool_size + reserve_pool_size 5")
	s.Refuse(cnpgPooler(2, five+`, reserve_pool_size: "2"`, ""), "at least 63")
	s.Refuse(cnpgPooler(2, `max_client_conn: "100"`, ""), "at least 180")
	s.Refuse(cnpgPooler(2, `default_pool_size: "0"`, ""), "sets no limit")
	_, err := s.TryKubectl("scale", "poolers.postgresql.cnpg.io/"+deployment.Name, "--replicas=4")
	kube.Denied(t, err, "at least 75")
	s.Refuse(cnpgPooler(2, `max_db_connections: "10"`, ""), "at least 60", "10 under max_db_connections + overhead 10")
	kube.Says(t, strings.Join(s.Apply(cnpgPooler(2, `max_user_connections: "4"`, "")), " "), "still count at 15 connections each")
	s.WaitPlan("Pooler " + deployment.Name + " 3×4+4")
	s.WaitHeld(30, 0)
	s.Restart(deployment.Name)
	harness.Must(t, harness.Equal("adopting", s.WaitHeld(24, 0).Status.Workloads[0].Adopting, false))

	t.Log("The default is session mode.")
	s.Apply(strings.Replace(cnpgPooler(2, five, ""), "poolMode: transaction, ", "", 1))
	s.Refuse(s.Deployment(kube.App{Name: "api", Replicas: 2, Pools: "- {size: 10, user: api, via: cnpg}"}), "at least 30", "10 of 10", "default_pool_size 15")

	t.Log("With the label and the annotation, its pods are gated, and it still counts once.")
	s.Apply(cnpgPooler(2, five, "labels: {poolbudget.io/budget: $SCOPE}, annotations: {poolbudget.io/pooler: cnpg}"))
	deployment.Spec.Template.Labels[v1alpha1.BudgetLabel] = s.Name
	deployment.Spec.Template.Annotations[v1alpha1.PoolerAnnotation] = "cnpg"
	s.Apply(deployment)
	s.WaitRollout(deployment.Name)
	for _, pod := range s.WaitPods(deployment.Name, 2, 0) {
		harness.Must(t, harness.Equal("the grant of "+pod.Name, poolerGrant(&pod), 15))
	}
	s.WaitPlan("Pooler " + deployment.Name + " 3×5+5")
}

// The stand-in for its operator reloads a real PgBouncer as soon as the Pooler is stored.
func TestCloudNativePGReloadsAreCountedAsThePodsFollowThem(t *testing.T) {
	r := newPoolerRig(t)
	installCRDs(r.Scope, "testdata/cnpg.yaml")
	pooler := func(size int) string {
		return cnpgPooler(1, fmt.Sprintf(`default_pool_size: "%d"`, size), "labels: {poolbudget.io/budget: $SCOPE}, annotations: {poolbudget.io/pooler: main}")
	}
	spec := strings.Replace(r.spec("poolerRef: {name: $SCOPE-rw}, users: [{name: app}]"), "33", "43", 1)
	r.ApplyBudget(spec)
	r.Apply(pooler(8))
	deployment := poolerDeployment(r.Scope, "main", 1)
	deployment.OwnerReferences = controlledBy(r.Scope, strings.ReplaceAll(pooler(8), "$SCOPE", r.Name))
	deployment.Name, deployment.Spec.Template.Labels["cnpg.io/poolerName"] = r.Name+"-rw", r.Name+"-rw"
	r.Apply(deployment)
	bouncer := r.serve(r.WaitPods("pgbouncer", 1, 0)[0], pgtest.PgBouncerOptions{
		Ini: "%include size.ini", Files: map[string][]byte{"size.ini": []byte("default_pool_size = 8\n")},
	})
	reload := func(size int) {
		r.Apply(pooler(size))
		harness.Must(t, os.WriteFile(filepath.Join(bouncer.Folder, "size.ini"), fmt.Appendf(nil, "default_pool_size = %d\n", size), 0o600))
		harness.Must(t, bouncer.Signal(syscall.SIGHUP))
	}
	holds := func(want int) func() error {
		return func() error { return harness.Equal("connections", r.db.Connections(pgtest.App), want) }
	}
	load := r.db.StartLoad(t, bouncer.URL(pgtest.App, "postgres"), 20, 100*time.Millisecond)
	harness.Eventually(t, holds(8))

	t.Log("The busy pod keeps 8, and the auth user's pool of 3. A newcomer that needs those waits, and is told what ends that.")
	reload(3)
	r.Apply(r.Recreating(kube.App{Name: "newcomer", Replicas: 2, Pools: kube.Pool(12, 14)}))
	r.WaitPoolers(v1alpha1.ReasonApplying, "keeps its grant of 11 connections until it is seen to hold no more than 6", "RECONNECT")
	kube.Says(t, r.WaitCondition(v1alpha1.ConditionStalled, metav1.ConditionTrue).Message, "it is a pooler's", "RECONNECT")
	r.WaitPods("newcomer", 1, 1)
	harness.Must(t, holds(8)())
	console, err := pgconn.Connect(t.Context(), bouncer.ConsoleURL())
	harness.Must(t, err)
	harness.Must(t, console.Exec(t.Context(), "RECONNECT").Close())
	r.WaitRollout("newcomer")
	r.WaitPoolers(v1alpha1.ReasonInSync)
	harness.Must(t, holds(3)())

	t.Log("A rise fits the floors, but the newcomer's pods hold the room. The way that the message gives works.")
	r.Kubectl("rollout", "restart", "deployment/newcomer")
	r.WaitSizes("newcomer", 14, 14)
	r.Refuse(pooler(4), "2 more connections", "0 are free now", "add a named reserve of 2")
	r.ApplyBudget(spec + "\nreserves: {named: [{name: room, connections: 2}]}")
	r.WaitCondition(v1alpha1.ConditionReady, metav1.ConditionTrue)
	r.WaitSizes("newcomer", 12, 14)
	r.ApplyBudget(spec)
	harness.Eventually(t, func() error { _, err := r.DryRun(pooler(4)); return err })
	reload(4)
	harness.Eventually(t, holds(4))
	load.Finish()
}
