// Package metrics counts what this replica does. The gauges are in controllers/exporter.
package metrics

import (
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/explain"
)

var (
	rejections   = counter("poolbudget_rejections_total", "Changes that admission refused, dry runs included.", "budget", "reason")
	evictions    = counter("poolbudget_evictions_total", "Pods evicted to change their size.", "budget")
	failedWrites = counter("poolbudget_status_write_failures_total", "Writes of the budget's status that failed, conflicts aside.", "budget")
	waits        = prometheus.NewHistogramVec(prometheus.HistogramOpts{
		Name: "poolbudget_pod_wait_seconds", Help: "Time from the operator's first sight of a pod to its grant.",
		Buckets: []float64{0.01, 0.05, 0.25, 1, 5, 15, 30, 60, 120, 300, 900},
	}, []string{"budget"})

	vectors = []*prometheus.MetricVec{rejections.MetricVec, evictions.MetricVec, failedWrites.MetricVec, waits.MetricVec}

	// counted holds the budgets that have series.
	counted sync.Map
)

func counter(name, help string, labels ...string) *prometheus.CounterVec {
	return prometheus.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
}

// Rejected counts a refused change. budget is empty if the change names none that exists.
func Rejected(budget, reason string) { rejections.WithLabelValues(note(budget), reason).Inc() }

// Evicted counts an eviction.
func Evicted(budget string) { evictions.WithLabelValues(note(budget)).Inc() }

// StatusWriteFailed counts a write of a budget's status that failed.
func StatusWriteFailed(budget string) { failedWrites.WithLabelValues(note(budget)).Inc() }

// Granted records a pod's wait, under its label's budget.
func Granted(budget string, waited time.Duration) {
	waits.WithLabelValues(note(budget)).Observe(waited.Seconds())
}

func note(budget string) string {
	counted.Store(budget, nil)
	return budget
}

// Collect sends the series of these budgets, which are sorted, and drops those of
// all others. Each starts at 0, so that its first event shows as an increase.
func Collect(budgets []string, out chan<- prometheus.Metric) {
	counted.Range(func(key, _ any) bool {
		budget := key.(string)
		if _, exists := slices.BinarySearch(budgets, budget); !exists && budget != "" {
			counted.Delete(budget)
			for _, vector := range vectors {
				vector.DeletePartialMatch(prometheus.Labels{"budget": budget})
			}
		}
		return true
	})
	for _, budget := range budgets {
		evictions.WithLabelValues(note(budget))
		failedWrites.WithLabelValues(budget)
		waits.WithLabelValues(budget)
		for _, reason := range []string{v1alpha1.ReasonOverBudget, v1alpha1.ReasonNoRoomToScale, v1alpha1.ReasonConflict, explain.ReasonNamespace, explain.ReasonInvalid} {
			rejections.WithLabelValues(budget, reason)
		}
	}
	for _, vector := range vectors {
		vector.Collect(out)
	}
}

// Describe sends the descriptions of all that Collect sends.
func Describe(out chan<- *prometheus.Desc) {
	for _, vector := range vectors {
		vector.Describe(out)
	}
}
