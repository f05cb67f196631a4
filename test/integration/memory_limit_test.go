package integration

import (
	"regexp"
	"strconv"
	"testing"

	"github.com/poolbudget/poolbudget/test/harness"
	"github.com/poolbudget/poolbudget/test/harness/controlplane"
)

func TestGoKnowsTheContainersMemoryLimit(t *testing.T) {
	t.Parallel()
	metrics, err := cluster.Managers[0].Metrics()
	harness.Must(t, err)
	found := regexp.MustCompile(`(?m)^go_gc_gomemlimit_bytes (\S+)$`).FindStringSubmatch(metrics)
	if found == nil {
		t.Fatal("the metrics lack Go's memory limit")
	}
	limit, err := strconv.ParseFloat(found[1], 64)
	harness.Must(t, err)
	harness.Must(t, harness.Equal("Go's limit", limit, controlplane.MemoryLimit/5*4))
}
