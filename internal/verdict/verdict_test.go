package verdict_test

import (
	"fmt"
	"reflect"
	"slices"
	"testing"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/explain"
	fixture "github.com/poolbudget/poolbudget/internal/leader/leadertest"
	"github.com/poolbudget/poolbudget/internal/verdict"
	"github.com/poolbudget/poolbudget/internal/workload"
)

type reasons = []explain.Reason

// expect takes the type of the refusal, or nil, and then those of the warnings.
func expect(t *testing.T, v verdict.Verdict, want ...explain.Reason) {
	t.Helper()
	if len(want) == 0 {
		want = reasons{nil}
	}
	got := append(reasons{v.Refusal}, v.Warnings()...)
	if !slices.EqualFunc(got, want, func(a, b explain.Reason) bool { return reflect.TypeOf(a) == reflect.TypeOf(b) }) {
		t.Errorf("the refusal and the warnings are %q, want %#v", got, want)
	}
}

// lacks expects a refusal for want of room, with this among its fixes.
func lacks(t *testing.T, v verdict.Verdict, fix string) explain.DoesNotFit {
	t.Helper()
	refusal := fixture.Is[explain.DoesNotFit](t, v.Refusal)
	if !slices.Contains(refusal.Fixes, fix) && refusal.LargerLimit != fix || v.Code != v1alpha1.ReasonOverBudget {
		t.Errorf("the refusal is %s with %q, want %q", v.Code, refusal.Fixes, fix)
	}
	return refusal
}

func TestWorkloadVerdicts(t *testing.T) {
	const quota = ", quotas: [{name: all, max: 50, namespaceSelector: {}}]"
	deployment := fixture.Deployment
	for name, test := range map[string]struct {
		spec   string
		change *workload.Object
		want   reasons
		code   string
	}{
		"room to spare":      {"", deployment("web", 1, "size: 8"), nil, ""},
		"the last that fits": {"", deployment("web", 2, "size: 19"), reasons{nil, explain.PoolsShrink{}, explain.PodsWillWait{}}, ""},
		"one too many":       {"", deployment("web", 1, "size: 29"), reasons{explain.DoesNotFit{}}, v1alpha1.ReasonOverBudget},
		"an autoscaler":      {"", fixture.HPA("api", 9), reasons{explain.DoesNotFit{}}, v1alpha1.ReasonOverBudget},
		"one with no target": {"", fixture.HPA("web", 999), nil, ""},
		"a quota":            {quota, deployment("web", 1, "size: 6"), reasons{explain.DoesNotFit{}}, v1alpha1.ReasonOverBudget},
		"mode Warn":          {", mode: Warn", deployment("web", 1, "size: 29"), reasons{nil, explain.Tolerated{}}, ""},
		"an unknown reserve": {"", deployment("web", 1, "size: 1, reserve: batch"), reasons{explain.Invalid{}}, explain.ReasonInvalid},
		"a missing budget":   {"", deployment("web", 1, "size: 1, budget: other"), reasons{nil, explain.NoSuchBudget{}}, ""},
		"another namespace":  {", namespaceSelector: {matchLabels: {team: a}}", deployment("web", 1, "size: 1"), reasons{explain.Invalid{}}, explain.ReasonNamespace},
	} {
		t.Run(name, func(t *testing.T) {
			c := fixture.New(t, "maxConnections: 100")
			c.Run(deployment("api", 3, "min: 10, max: 20"))
			c.SetBudget(c.Edited(fixture.Orders, "maxConnections: 100"+test.spec))
			before := c.Snapshot().Limits[0]
			v := fixture.DryRun(c.Cache, test.change, c.Now)
			expect(t, v, test.want...)
			fixture.Equal(t, v.Code, test.code)
			if after := c.Snapshot().Limits[0]; after != before {
				t.Errorf("judging has changed %+v to %+v", before, after)
			}
		})
	}
}

func TestAVerdictGivesTheNumbers(t *testing.T) {
	c := fixture.New(t, "maxConnections: 100")
	api := fixture.Deployment("api", 3, "min: 10, max: 20")
	c.Run(api)
	refusal := lacks(t, fixture.DryRun(c.Cache, fixture.Deployment("web", 1, "size: 29"), c.Now), "size 28")
	fixture.Equal(t, []int{refusal.Needs, refusal.Free}, []int{58, 57})
	lacks(t, fixture.DryRun(c.Cache, fixture.HPA("api", 9), c.Now), "maxReplicas 8")
	v := fixture.DryRun(c.Cache, fixture.Deployment("web", 2, "size: 19"), c.Now)
	fixture.Equal(t, fixture.Is[explain.PoolsShrink](t, v.Warnings()[0]).First, []explain.Shrink{{Workload: api.Ref, From: 20, To: 10}})
	c.SetBudget(c.Edited(fixture.Orders, "maxConnections: 100, quotas: [{name: all, max: 50, namespaceSelector: {}}]"))
	lacks(t, fixture.DryRun(c.Cache, fixture.Deployment("web", 1, "size: 6"), c.Now), "the quota's max 52")
}

func TestWorkloadThatSlippedInLocksNobodyOut(t *testing.T) {
	c := fixture.New(t, "maxConnections: 100")
	c.Run(fixture.Deployment("api", 3, "size: 10"))
	c.Put(fixture.Deployment("api", 50, "size: 10"))
	expect(t, fixture.DryRun(c.Cache, fixture.Deployment("web", 2, "size: 19"), c.Now))
	expect(t, fixture.DryRun(c.Cache, fixture.Deployment("api", 40, "size: 10"), c.Now))
	expect(t, fixture.DryRun(c.Cache, fixture.Deployment("api", 51, "size: 10"), c.Now), explain.DoesNotFit{})
}

func TestBudgetVerdicts(t *testing.T) {
	const reserve = ", reserves: {named: [{name: batch, connections: 5}]}"
	for spec, want := range map[string]reasons{
		"maxConnections: 200" + reserve: nil,
		"maxConnections: 70" + reserve:  {nil, explain.PoolsShrink{}, explain.Overdraft{}},
		"maxConnections: 20" + reserve:  {nil, explain.BelowFloors{}, explain.PoolsShrink{}, explain.Overdraft{}},
		"maxConnections: 100":           {explain.BreaksWorkload{}},
		"maxConnections: 100, namespaceSelector: {matchLabels: {team: a}}" + reserve:                     {nil, explain.BreaksWorkload{}, explain.BreaksWorkload{}},
		"maxConnections: 100, namespaceSelector: {matchExpressions: [{key: a, operator: Is}]}" + reserve: {explain.Invalid{}},
	} {
		c := fixture.New(t, "maxConnections: 100"+reserve)
		c.Run(fixture.Deployment("api", 3, "min: 10, max: 20"))
		c.Add(fixture.Deployment("migrate", 1, "size: 5, reserve: batch"))
		expect(t, verdict.Budget(c.Cache, c.Edited(fixture.Orders, spec), c.Now), want...)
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
		if v := verdict.Template(nil, manifest, c.Budget, nil, nil); v.Refused() != refused || !refused && len(v.Warnings()) != 1 {
			t.Errorf("in mode %s: %+v", mode, v)
		}
	}
}

func TestAReserveInUseStaysHoweverManyOtherWorkloadsAreInvalid(t *testing.T) {
	for invalid := range 5 {
		c := fixture.New(t, "maxConnections: 100, reserves: {named: [{name: batch, connections: 5}]}")
		for i := range invalid {
			c.Add(fixture.Deployment(fmt.Sprint("a", i), 1, "size: 1, reserve: missing"))
		}
		c.Add(fixture.Deployment("migrate", 1, "size: 5, reserve: batch"))
		if v := verdict.Budget(c.Cache, c.Edited(fixture.Orders, "maxConnections: 100"), c.Now); !v.Refused() {
			t.Errorf("beside %d invalid workloads, the reserve can be removed", invalid)
		}
	}
}
