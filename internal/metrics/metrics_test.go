package metrics_test

import (
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/poolbudget/poolbudget/internal/metrics"
	"github.com/poolbudget/poolbudget/test/harness"
)

func TestEveryReasonOfARejectionHasASeriesBeforeItsFirst(t *testing.T) {
	registry := prometheus.NewRegistry()
	registry.MustRegister(prometheus.CollectorFunc(func(out chan<- prometheus.Metric) { metrics.Collect([]string{"orders"}, out) }))
	families, err := registry.Gather()
	harness.Must(t, err)
	var reasons []string
	for _, family := range families {
		for _, series := range family.GetMetric() {
			for _, label := range series.GetLabel() {
				if label.GetName() == "reason" {
					reasons = append(reasons, label.GetValue())
				}
			}
		}
	}
	harness.Must(t, harness.Equal("reasons", strings.Join(reasons, " "), "Conflict Invalid NamespaceNotAllowed NoRoomToScale OverBudget"))
}
