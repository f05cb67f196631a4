package integration

import (
	"os"
	"strings"
	"testing"

	"github.com/poolbudget/poolbudget/test/harness"
	"github.com/poolbudget/poolbudget/test/harness/kube"
)

func TestReadmeSamplesGiveAPoolOfSeven(t *testing.T) {
	t.Parallel()
	s := cluster.Scope(t)
	readme, err := os.ReadFile(harness.Path("README.md"))
	harness.Must(t, err)
	for _, file := range []string{"databasebudget.yaml", "deployment.yaml"} {
		sample, err := os.ReadFile(harness.Path("config/samples", file))
		harness.Must(t, err)
		if !strings.Contains(string(readme), string(sample)) {
			t.Errorf("README.md does not show config/samples/%s as it is", file)
		}
		s.Apply(strings.ReplaceAll(string(sample), "orders", s.Name))
	}
	s.WaitRollout("api")
	for _, pod := range s.Pods("api") {
		harness.Must(t, harness.Equal("the size of "+pod.Name, kube.Size(&pod), 7))
	}
}
