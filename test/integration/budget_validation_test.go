package integration

import (
	"testing"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/test/harness"
)

func TestInvalidBudgetsAreRejected(t *testing.T) {
	t.Parallel()
	s := cluster.Scope(t)
	const noCapacity, connection = "the reserves leave no capacity", "connection: {secretRef: {namespace: db-00, name: monitor, key: uri}}"
	for spec, says := range map[string]string{
		"mode: Warn":                       "spec.maxConnections: Required",
		"maxConnections: 0":                "spec.maxConnections",
		"maxConnections: 3":                noCapacity,
		"maxConnections: 4\n" + connection: noCapacity,
		"maxConnections: 10\nreserves: {superuser: 5, reserved: 5}":                                     noCapacity,
		"maxConnections: 10\nreserves: {named: [{name: a, connections: 3}, {name: b, connections: 4}]}": noCapacity,
		"maxConnections: 10\nreserves: {named: [{name: a, connections: 1}, {name: a, connections: 1}]}": "duplicate",
		"maxConnections: 10\nreserves: {named: [{name: A/b, connections: 1}]}":                          "spec.reserves.named[0].name",
		"maxConnections: 10\nmode: enforce":                                                             `supported values: "Enforce", "Warn", "Observe"`,
		"maxConnections: 10\nnamespaceSelector: null":                                                   "spec.namespaceSelector",
		"maxConnections: 10\ntimeouts: {acquire: 1m, request: 60s}":                                     "acquire must be below request",
		"maxConnections: 10\ntimeouts: {acquire: '2'}":                                                  "must be a positive duration with a unit",
		"maxConnections: 10\ntimeouts: {networkIdle: 0s}":                                               "must be a positive duration with a unit",
		"maxConnections: 10\ntimeouts: {request: soon}":                                                 "must be a positive duration with a unit",
		"maxConnections: 10\ntimeouts: {leakDetection: -1s}":                                            "must be a positive duration with a unit",
		"maxConnections: 10\nroleLimits: {idleInTransactionTimeout: 1d}\n" + connection:                 "must be a positive duration with a unit",
		"maxConnections: 10\nroleLimits: {}":                                                            "roleLimits needs spec.connection",
		"maxConnections: 10\nserver: {spindles: 1}":                                                     "spec.server.cores: Required",
		"maxConnections: 10\nnamespaceSelector: {matchExpressions: [{key: a, operator: Near}]}":         "namespaceSelector",
	} {
		s.Refuse(s.Budget(spec), says)
	}
}

func TestTheSmallestBudgetGetsItsDefaults(t *testing.T) {
	t.Parallel()
	s := cluster.Scope(t)
	s.ApplyBudget("maxConnections: 4")
	budget := s.GetBudget()
	harness.Must(t, harness.Equal("mode", budget.Spec.Mode, v1alpha1.ModeEnforce))
	harness.Must(t, harness.Equal("resize", budget.Spec.Resize, v1alpha1.ResizeWhenNeeded))
	harness.Must(t, harness.Equal("capacity", budget.Status.Capacity, 1))
}
