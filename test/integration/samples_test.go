package integration

import (
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/test/harness"
	"github.com/poolbudget/poolbudget/test/harness/kube"
)

func TestReadmeSamplesGiveAPoolOfSeven(t *testing.T) {
	t.Parallel()
	s := cluster.Scope(t)
	readme := harness.Read(t, "README.md")
	for _, file := range []string{"databasebudget.yaml", "poolclaim.yaml", "deployment.yaml"} {
		sample := harness.Read(t, "config/samples/"+file)
		if !strings.Contains(readme, sample) {
			t.Errorf("README.md does not show config/samples/%s as it is", file)
		}
		s.Apply(strings.ReplaceAll(sample, "orders", s.Name))
	}
	s.WaitRollout("api")
	for _, pod := range s.Pods("api") {
		harness.Must(t, harness.Equal("the size of "+pod.Name, kube.Size(&pod), 7))
	}
	s.Kubectl("delete", "poolclaim/api")
	s.Apply(strings.NewReplacer("orders", s.Name, "shop", s.Name).Replace(harness.Sample(t, "docs/claims.md", "yaml", "kind: PoolClaim")))
	s.WaitClaim("api", v1alpha1.ReasonGuaranteed, kube.Holds(10, 70))
}

func TestTheWorkloadAndDriverPagesSamplesAreAdmitted(t *testing.T) {
	t.Parallel()
	s := cluster.Scope(t)
	deployment := harness.Sample(t, "docs/workloads.md", "yaml", "kind: Deployment", "{name: api}")
	samples := append(harness.Samples(t, "docs/workloads.md", "yaml"), harness.Samples(t, "docs/drivers.md", "yaml")...)

	s.ApplyBudget("maxConnections: 110\nreserves: {named: [{name: batch, connections: 10}]}")
	for _, sample := range slices.DeleteFunc(samples, func(sample string) bool { return sample == deployment }) {
		var annotations map[string]string
		harness.Must(t, yaml.UnmarshalStrict([]byte(sample), &annotations))
		_, err := s.DryRun(s.Deployment(kube.App{
			Name: "sample", Replicas: 4, Pools: annotations[v1alpha1.PoolsAnnotation],
			Env: map[string]string{"JAVA_TOOL_OPTIONS": "-Xmx1g", "ORDERS_URL": "postgres://db/orders?sslmode=require"},
		}))
		harness.Must(t, err)
	}
	s.Apply(strings.Replace(deployment, "budget: orders", "budget: $SCOPE", 1))
	s.WaitPlan("Deployment api 13×7")
}

func TestTheBudgetPagesSampleHasTheCapacityThatItStates(t *testing.T) {
	t.Parallel()
	s := cluster.Scope(t)
	sample := func(language, mark string) string {
		return strings.ReplaceAll(harness.Sample(t, "docs/budgets.md", language, mark), "orders", s.Name)
	}
	s.Apply(sample("yaml", "kind: DatabaseBudget"))
	wait := strings.Fields(strings.TrimPrefix(sample("sh", "kubectl wait"), "kubectl "))
	s.Kubectl(append(wait, "--timeout="+harness.Timeout.String())...)
	harness.Must(t, harness.Equal("capacity", s.GetBudget().Status.Capacity, 92))
}
