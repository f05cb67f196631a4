package verdict_test

import (
	"strings"
	"testing"

	fixture "github.com/poolbudget/poolbudget/internal/decide/decidetest"
	"github.com/poolbudget/poolbudget/internal/verdict"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// expect looks for parts of "refuses REASON: ..." or "warns: ..."; with none, for a silent pass.
func expect(t *testing.T, v verdict.Verdict, parts ...string) {
	t.Helper()
	text := ""
	if v.Refused() {
		text = "refuses " + v.Reason + ": " + v.Refusal
	} else if len(v.Warnings) > 0 {
		text = "warns: " + strings.Join(v.Warnings, "\n")
	}
	fixture.Says(t, text, parts...)
}

func TestWorkloadVerdicts(t *testing.T) {
	const quota = ", quotas: [{name: all, max: 50, namespaceSelector: {}}]"
	deployment := fixture.Deployment
	for name, test := range map[string]struct {
		spec   string
		change *workload.Object
		want   []string
	}{
		"room to spare":      {"", deployment("web", 1, "size: 8"), nil},
		"the last that fits": {"", deployment("web", 2, "size: 19"), []string{"warns", "Deployment shop/api from 20 to 10", "Some pods will wait"}},
		"one too many":       {"", deployment("web", 1, "size: 29"), []string{"refuses OverBudget", "58 connections", "57 of 97 are free"}},
		"an autoscaler":      {"", fixture.HPA("api", 9), []string{"refuses OverBudget", "maxReplicas 8"}},
		"one with no target": {"", fixture.HPA("web", 999), nil},
		"a quota":            {quota, deployment("web", 1, "size: 6"), []string{"refuses OverBudget", `quota "all"`, "the quota's max 52"}},
		"mode Warn":          {", mode: Warn", deployment("web", 1, "size: 29"), []string{"warns", "This passes because its mode is Warn"}},
		"an unknown reserve": {"", deployment("web", 1, "size: 1, reserve: batch"), []string{"refuses Invalid", `no reserve "batch"`}},
		"a missing budget":   {"", deployment("web", 1, "size: 1, budget: other"), []string{"warns", `"other" does not exist`}},
		"another namespace":  {", namespaceSelector: {matchLabels: {team: a}}", deployment("web", 1, "size: 1"), []string{"refuses NamespaceNotAllowed"}},
	} {
		t.Run(name, func(t *testing.T) {
			c := fixture.New(t, "maxConnections: 100")
			c.Run(deployment("api", 3, "min: 10, max: 20"))
			c.SetBudget(c.Edited(fixture.Orders, "maxConnections: 100"+test.spec))
			before := c.Book().Limits[0]
			expect(t, fixture.DryRun(c.Index, test.change, c.Now), test.want...)
			if after := c.Book().Limits[0]; after != before {
				t.Errorf("judging has changed %+v to %+v", before, after)
			}
		})
	}
}

func TestWorkloadThatSlippedInLocksNobodyOut(t *testing.T) {
	c := fixture.New(t, "maxConnections: 100")
	c.Run(fixture.Deployment("api", 3, "size: 10"))
	c.Put(fixture.Deployment("api", 50, "size: 10"))
	expect(t, fixture.DryRun(c.Index, fixture.Deployment("web", 2, "size: 19"), c.Now))
	expect(t, fixture.DryRun(c.Index, fixture.Deployment("api", 40, "size: 10"), c.Now))
	expect(t, fixture.DryRun(c.Index, fixture.Deployment("api", 51, "size: 10"), c.Now), "refuses OverBudget")
}

func TestBudgetVerdicts(t *testing.T) {
	const reserve = ", reserves: {named: [{name: batch, connections: 5}]}"
	for spec, want := range map[string][]string{
		"maxConnections: 200" + reserve: nil,
		"maxConnections: 70" + reserve:  {"warns", "from 20 to 15", "may hold 70 connections, above the 62"},
		"maxConnections: 20" + reserve:  {"warns", "The floors add up to 40, above the 12"},
		"maxConnections: 100":           {"refuses Invalid", "new pods of Deployment shop/migrate cannot start"},
		"maxConnections: 100, namespaceSelector: {matchLabels: {team: a}}" + reserve:                     {"warns", "cannot start"},
		"maxConnections: 100, namespaceSelector: {matchExpressions: [{key: a, operator: Is}]}" + reserve: {"refuses Invalid", "spec.namespaceSelector"},
	} {
		c := fixture.New(t, "maxConnections: 100"+reserve)
		c.Run(fixture.Deployment("api", 3, "min: 10, max: 20"))
		c.Add(fixture.Deployment("migrate", 1, "size: 5, reserve: batch"))
		expect(t, verdict.Budget(c.Index, c.Edited(fixture.Orders, spec), c.Now), want...)
		if capacity := c.Budget(fixture.Orders).Capacity; capacity != 92 {
			t.Errorf("judging has left the capacity at %d", capacity)
		}
	}
}

func TestATimeoutAtOddsWithTheBudgetIsRefusedOnlyWhereItEnforces(t *testing.T) {
	manifest, err := workload.KindNamed("Deployment").Decode([]byte(`{"metadata": {"namespace": "shop", "name": "api"}, "spec": {"template": {
		"metadata": {"labels": {"poolbudget.io/budget": "orders"}, "annotations": {"poolbudget.io/pools": "- {driver: hikari, size: 5}"}},
		"spec": {"containers": [{"name": "app", "env": [{"name": "SPRING_DATASOURCE_HIKARI_CONNECTIONTIMEOUT", "value": "30000"}]}]}}}}`))
	if err != nil {
		t.Fatal(err)
	}
	for mode, refused := range map[string]bool{"Enforce": true, "Warn": false, "Observe": false} {
		c := fixture.New(t, "maxConnections: 100, timeouts: {request: 30s}, mode: "+mode)
		if v := verdict.Template(nil, manifest, c.Budget, nil); v.Refused() != refused || !refused && len(v.Warnings) != 1 {
			t.Errorf("in mode %s: %+v", mode, v)
		}
	}
}
