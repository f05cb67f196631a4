package verdict_test

import (
	"fmt"
	"testing"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	fixture "github.com/poolbudget/poolbudget/internal/decide/decidetest"
	"github.com/poolbudget/poolbudget/internal/verdict"
	"github.com/poolbudget/poolbudget/internal/workload"
)

func update(c *fixture.Cluster, old, changed *workload.Object) verdict.Verdict {
	verdicts, _ := new(verdict.Reservations).Judge(c.Index, []verdict.Request{{Object: changed, Old: old, DryRun: true}}, nil, c.Now)
	return verdicts[0]
}

func TestReplicasAreAddedOnlyOnceUnlabelledPodsHaveGone(t *testing.T) {
	c := fixture.New(t, "maxConnections: 100")
	joined := fixture.Deployment("api", 2, "min: 2, max: 20")
	unlabelled := *joined
	unlabelled.Declaration = nil
	expect(t, update(c, &unlabelled, joined.WithReplicas(4)))
	expect(t, update(c, &unlabelled, joined.WithReplicas(5)), "refuses OverBudget", "could hold 100 connections, and there is room for 97", "two steps: join with replicas 2")
	expect(t, update(c, &unlabelled, joined))

	c.Add(joined)
	c.SetStrays(joined.Ref, []*workload.Pod{{Name: "a", Owner: joined.Ref}, {Name: "b", Owner: joined.Ref}})
	expect(t, update(c, joined, joined.WithReplicas(5)), "refuses OverBudget", "two steps")
	c.SetStrays(joined.Ref, nil)
	fixture.Says(t, update(c, joined, joined.WithReplicas(5)).Refusal)
}

func TestNoChangeLeavesAWorkloadWithoutAPod(t *testing.T) {
	recreated := func(name, pools string) *workload.Object {
		object := fixture.Deployment(name, 1)
		object.Scale = workload.Scale{Replicas: 1, Recreate: true}
		object.Declaration = workload.Declare(map[string]string{v1alpha1.BudgetLabel: fixture.Orders}, map[string]string{v1alpha1.PoolsAnnotation: pools})
		return object
	}
	for pools, want := range map[string][]string{
		"- {size: 6, env: {POOL: $(SIZE)}}": nil,
		"- {size: 4}":                       nil,
		"- {size: 6}":                       {"left with no pod", "needs 6 connections", "room for 5", "1 connection more there, or the strategy RollingUpdate, or a driver or an env"},
		"- {size: 5, processes: 2, env: {POOL: $(SIZE)}}": {"left with no pod", "needs 10 connections"},
		"[{size: 5}, {size: 1}]":                          {"left with no pod"},
		"[{size: 5}, {size: 5, reserve: batch}]":          {"left with no pod", `reserve "batch"`},
	} {
		c := fixture.New(t, "maxConnections: 105, reserves: {named: [{name: batch, connections: 5}]}")
		queue := recreated("queue", "- {size: 5}")
		c.Run(queue)
		c.Run(recreated("neighbour", "- {min: 2, max: 92, env: {POOL: $(SIZE)}}"))
		c.Run(recreated("queued", "- {size: 5, reserve: batch}"))
		fixture.Says(t, update(c, queue, recreated("queue", pools)).Refusal, want...)
	}
}

func TestASecondWorkloadOfAPoolerIsRefusedAfterAStatusWrite(t *testing.T) {
	c := fixture.New(t, `maxConnections: 100, poolers: [{name: main, namespace: shop, configMap: limits, users: [{name: u, size: 5}]}]`)
	first, second := fixture.Deployment("first", 1), fixture.Deployment("second", 1)
	first.Declaration, second.Declaration = workload.PoolerDeclaration(fixture.Orders, "main"), workload.PoolerDeclaration(fixture.Orders, "main")
	c.Add(first)
	c.Record()
	c.SetBudget(c.Budget(fixture.Orders).DeepCopy())
	expect(t, update(c, nil, second), "refuses Invalid", "already run by Deployment shop/first")
}

func TestAReserveCanBeKeptToSomeNamespaces(t *testing.T) {
	c := fixture.New(t, `maxConnections: 100, reserves: {named: [{name: batch, connections: 10, namespaceSelector: {matchLabels: {team: data}}}]}`)
	job := fixture.Deployment("job", 1, "size: 5, reserve: batch")
	expect(t, update(c, nil, job), "refuses Invalid", `namespaceSelector of reserve "batch" (team=data)`)
	c.SetNamespace("shop", map[string]string{"team": "data"})
	expect(t, update(c, nil, job))
}

func TestOverheadPastAPoolerIsExplained(t *testing.T) {
	c := fixture.New(t, `maxConnections: 4, poolers: [{name: main, namespace: db, maxClientConnections: 100, users: [{name: u, size: 5}]}]`)
	expect(t, update(c, nil, fixture.Deployment("listener", 1, "size: 5, user: u, via: main, overhead: 1")), "refuses OverBudget", "each pod overhead 1", "It would fit with maxConnections 5.")
}

func TestAFollowerKeepsNoNames(t *testing.T) {
	c := fixture.New(t, "maxConnections: 100")
	for i := range 100 {
		update(c, nil, fixture.Deployment("api", 1, fmt.Sprint("size: 1, budget: missing", i)))
	}
	if names := c.TakeChanged(); len(names) != 1 {
		t.Errorf("keeps %v", names)
	}
}

func TestAPodOfNoWorkloadIsJudgedByItself(t *testing.T) {
	c := fixture.New(t, "maxConnections: 100")
	c.Add(fixture.Deployment("api", 8, "size: 10"))
	for pool, want := range map[string][]string{
		"size: 7":                nil,
		"size: 8":                {"warns: The pod will wait", "the floors leave 7"},
		"size: 1, reserve: none": {"refuses Invalid", `no reserve "none"`},
	} {
		owner := workload.Ref{Kind: workload.BarePodKind, Namespace: "shop", Name: "debug"}
		expect(t, verdict.Unplanned(c.Index, &workload.Pod{Owner: owner, Declaration: fixture.Declare(pool)}), want...)
	}
}
