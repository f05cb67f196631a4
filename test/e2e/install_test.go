package e2e

import (
	"testing"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/test/harness"
	"github.com/poolbudget/poolbudget/test/harness/kube"
	"github.com/poolbudget/poolbudget/test/harness/pgtest"
)

const noPodsForTheOperator = `
apiVersion: v1
kind: ResourceQuota
metadata: {name: no-pods, namespace: ` + kube.OperatorNamespace + `}
spec: {hard: {pods: "0"}}`

func TestUninstallThenInstallWithKustomize(t *testing.T) {
	db, stuck, s := pgtest.Start(t, pgtest.Options{}), stuckAtTheGate(t), cluster.Scope(t)
	s.ApplyBudget("maxConnections: 23")
	app := kube.App{Name: "api", Replicas: 1, Pools: kube.Pool(2, 15), URL: db.URL(pgtest.App)}
	s.Deploy(app)
	check := undisturbed(s, "api")
	pooler := cluster.DatabaseScope(t)
	pooler.Apply(pooler.PoolerSample("kind: DatabaseBudget"))
	pooler.WaitPoolers(v1alpha1.ReasonConsoleUnreachable, "Secret")
	restoreOperatorAfter(t)
	loseCertificate(t) // The Secret that the operator then makes must go with the rest.

	t.Log("An uninstall whose hook cannot run removes nothing.")
	s.Apply(noPodsForTheOperator)
	_, err := cluster.Helm("uninstall", "poolbudget", "--namespace", kube.OperatorNamespace, "--timeout=2s")
	if err == nil {
		t.Fatal("the uninstall went on without its hook")
	}
	harness.Must(t, cluster.ProbeWebhooks(t.Context()))
	harness.Must(t, harness.Equal("gated pods", len(stuck.GatedPods("api")), 1))
	_, err = cluster.Kubectl("delete", "resourcequota/no-pods", "--namespace", kube.OperatorNamespace)
	harness.Must(t, err)

	t.Log("Trying again leaves no gate, webhook or right, and keeps the budgets, the poolers' files and the pods.")
	_, err = cluster.Helm("uninstall", "poolbudget", "--namespace", kube.OperatorNamespace)
	harness.Must(t, err)
	harness.Must(t, harness.Equal("gated pods", len(stuck.GatedPods("api")), 0))
	// Not --output=name, for which Kubernetes 1.30 names an empty list of policies.
	harness.Must(t, harness.Equal("what is left", s.Kubectl("get", "--all-namespaces", "--output=jsonpath={range .items[*]}{.metadata.name}{end}",
		"--selector=app.kubernetes.io/name=poolbudget", "clusterroles,clusterrolebindings,roles,serviceaccounts,jobs,secrets,validatingadmissionpolicies,validatingadmissionpolicybindings,mutatingwebhookconfigurations,validatingwebhookconfigurations"), ""))
	harness.Must(t, harness.Equal("webhooks", s.Kubectl("get", "mutatingwebhookconfigurations,validatingwebhookconfigurations",
		"--field-selector=metadata.name=poolbudget", "--output=name"), ""))
	harness.Must(t, harness.Equal("maxConnections", s.GetBudget().Spec.MaxConnections, 23))
	kube.Says(t, pooler.Kubectl("get", "configmap/pgbouncer-limits", "--output=yaml"), "api = pool_size=2")
	stuck.WaitRollout("api")
	waitForOperatorPods(t, 0)
	check()

	t.Log("config/default installs, and takes over the budgets.")
	t.Cleanup(func() {
		releaseWithPlugin(t)
		for _, part := range []string{"manager", "rbac"} {
			_, err := cluster.Kubectl("delete", "--kustomize", harness.Path("config", part))
			harness.Must(t, err)
		}
	})
	_, err = cluster.Kubectl("apply", "--kustomize", harness.Path("config/default"))
	harness.Must(t, err)
	harness.Must(t, cluster.WaitForWebhooks(t.Context()))
	s.Restart("api")
	s.WaitRollout("api")
	harness.Eventually(t, func() error { return harness.Equal("connections", db.Connections(pgtest.App), 10) })
}
