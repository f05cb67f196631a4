package integration

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/test/harness"
	"github.com/poolbudget/poolbudget/test/harness/kube"
)

var workloadSample = regexp.MustCompile("(?s)```yaml\n(.*?)```")

func TestTheWorkloadAndDriverPagesSamplesAreAdmitted(t *testing.T) {
	t.Parallel()
	s := cluster.Scope(t)
	var pages []byte
	for _, page := range []string{"docs/workloads.md", "docs/drivers.md"} {
		text, err := os.ReadFile(harness.Path(page))
		harness.Must(t, err)
		pages = append(pages, text...)
	}
	samples := workloadSample.FindAllStringSubmatch(string(pages), -1)

	s.ApplyBudget("maxConnections: 110\nreserves: {named: [{name: batch, connections: 10}]}")
	for _, sample := range samples[1:] {
		var annotations map[string]string
		harness.Must(t, yaml.UnmarshalStrict([]byte(sample[1]), &annotations))
		_, err := s.DryRun(s.Deployment(kube.App{
			Name: "sample", Replicas: 4, Pools: annotations[v1alpha1.PoolsAnnotation],
			Env: map[string]string{"JAVA_TOOL_OPTIONS": "-Xmx1g", "ORDERS_URL": "postgres://db/orders?sslmode=require"},
		}))
		harness.Must(t, err)
	}
	s.Apply(strings.Replace(samples[0][1], "budget: orders", "budget: $SCOPE", 1))
	s.WaitPlan("Deployment api 13×7")
}
