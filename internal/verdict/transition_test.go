package verdict_test

import (
	"fmt"
	"testing"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/explain"
	fixture "github.com/poolbudget/poolbudget/internal/leader/leadertest"
	"github.com/poolbudget/poolbudget/internal/verdict"
	"github.com/poolbudget/poolbudget/internal/workload"
)

func update(c *fixture.Cluster, old, changed *workload.Object) verdict.Verdict {
	verdicts, _ := new(verdict.Reservations).Judge(c.Cache, []verdict.Change{{Object: changed, Old: old, DryRun: true}}, nil, c.Now)
	return verdicts[0]
}

func TestReplicasAreAddedOnlyOnceUnlabelledPodsHaveGone(t *testing.T) {
	c := fixture.New(t, "maxConnections: 100")
	joined := fixture.Deployment("api", 2, "min: 2, max: 20")
	unlabelled := *joined
	unlabelled.Declaration = nil
	expect(t, update(c, &unlabelled, joined.WithReplicas(4)))
	refusal := fixture.Is[explain.ScalesWhileJoining](t, update(c, &unlabelled, joined.WithReplicas(5)).Refusal)
	fixture.Equal(t, []int{refusal.Needs, refusal.Room, refusal.Replicas}, []int{100, 97, 2})
	expect(t, update(c, &unlabelled, joined))

	c.Add(joined)
	c.SetUnlabelled(joined.Ref, []*workload.Pod{{Name: "a", Owner: joined.Ref}, {Name: "b", Owner: joined.Ref}})
	expect(t, update(c, joined, joined.WithReplicas(5)), explain.ScalesWhileJoining{})
	c.SetUnlabelled(joined.Ref, nil)
	fixture.Equal(t, update(c, joined, joined.WithReplicas(5)).Refusal, nil)
}

func TestReplicasThatWouldGetTheOldTemplateCountAsUnlabelled(t *testing.T) {
	for name, test := range map[string]struct {
		kind     string
		replicas int
		scale    workload.Scale
		refused  bool
	}{
		"below a partition":   {"StatefulSet", 1, workload.Scale{Partition: 5}, true},
		"above a partition":   {"StatefulSet", 1, workload.Scale{Partition: 1}, false},
		"paused at 0":         {"Deployment", 0, workload.Scale{Paused: true}, true},
		"rolling from 0":      {"Deployment", 0, workload.Scale{}, false},
		"paused, with no set": {"Deployment", 0, workload.Scale{Paused: true, Idle: true}, false},
	} {
		c, joined := fixture.New(t, "maxConnections: 100"), fixture.Deployment("api", 0, "min: 2, max: 20")
		joined.Kind, joined.Scale = test.kind, test.scale
		unlabelled := joined.WithReplicas(test.replicas)
		unlabelled.Declaration = nil
		if _, refused := update(c, unlabelled, joined.WithReplicas(5)).Refusal.(explain.ScalesWhileJoining); refused != test.refused {
			t.Errorf("%s: refused: %t", name, refused)
		}
	}
}

func TestNoChangeLeavesAWorkloadWithoutAPod(t *testing.T) {
	recreated := func(name, pools string) *workload.Object {
		object := fixture.Deployment(name, 1)
		object.Scale = workload.Scale{Replicas: 1, Recreate: true}
		object.Declaration = workload.Declare(map[string]string{v1alpha1.BudgetLabel: fixture.Orders}, map[string]string{v1alpha1.PoolsAnnotation: pools})
		return object
	}
	type way struct {
		needs, room    int
		injectingHelps bool
	}
	for pools, want := range map[string]way{
		"- {size: 6, env: {POOL: $(SIZE)}}": {},
		"- {size: 4}":                       {},
		"- {size: 6}":                       {6, 5, true},
		"- {size: 5, processes: 2, env: {POOL: $(SIZE)}}": {10, 5, false},
		"[{size: 5}, {size: 1}]":                          {6, 5, false},
		"[{size: 5}, {size: 5, reserve: batch}]":          {5, 0, false},
	} {
		c := fixture.New(t, "maxConnections: 105, reserves: {named: [{name: batch, connections: 5}]}")
		queue := recreated("queue", "- {size: 5}")
		c.Run(queue)
		c.Run(recreated("neighbour", "- {min: 2, max: 92, env: {POOL: $(SIZE)}}"))
		c.Run(recreated("queued", "- {size: 5, reserve: batch}"))
		refusal, _ := update(c, queue, recreated("queue", pools)).Refusal.(explain.LeftWithoutPod)
		fixture.Equal(t, way{refusal.Needs, refusal.Room, refusal.InjectingHelps}, want)
	}

	// The same, in two steps.
	c := fixture.New(t, "maxConnections: 33")
	rolling := func(pools string) *workload.Object {
		object := recreated("queue", pools)
		object.Scale = fixture.Deployment("", 1).Scale
		return object
	}
	c.Run(rolling("- {size: 5}"))
	c.Run(recreated("neighbour", "- {min: 2, max: 20, env: {POOL: $(SIZE)}}"))
	c.Put(rolling("- {size: 11}"))
	c.Record()
	expect(t, update(c, rolling("- {size: 11}"), recreated("queue", "- {size: 11}")), explain.LeftWithoutPod{})
}

func TestASecondWorkloadOfAPoolerIsRefusedAfterAStatusWrite(t *testing.T) {
	c := fixture.New(t, `maxConnections: 100, poolers: [{name: main, namespace: shop, configMap: limits, users: [{name: u, size: 5}]}]`)
	first, second := fixture.Deployment("first", 1), fixture.Deployment("second", 1)
	first.Declaration, second.Declaration = workload.PoolerDeclaration(fixture.Orders, "main"), workload.PoolerDeclaration(fixture.Orders, "main")
	c.Add(first)
	c.Record()
	c.SetBudget(c.Budget(fixture.Orders).DeepCopy())
	fixture.Says(t, fixture.Is[explain.Invalid](t, update(c, nil, second).Refusal).Problem, "already run by Deployment shop/first")
}

func TestAReserveCanBeKeptToSomeNamespaces(t *testing.T) {
	c := fixture.New(t, `maxConnections: 100, reserves: {named: [{name: batch, connections: 10, namespaceSelector: {matchLabels: {team: data}}}]}`)
	job := fixture.Deployment("job", 1, "size: 5, reserve: batch")
	fixture.Says(t, fixture.Is[explain.Invalid](t, update(c, nil, job).Refusal).Problem, `namespaceSelector of reserve "batch" (team=data)`)
	c.SetNamespace("shop", map[string]string{"team": "data"})
	expect(t, update(c, nil, job))
}

func TestOverheadPastAPoolerIsExplained(t *testing.T) {
	c := fixture.New(t, `maxConnections: 4, poolers: [{name: main, namespace: db, maxClientConnections: 100, users: [{name: u, size: 5}]}]`)
	lacks(t, update(c, nil, fixture.Deployment("listener", 1, "size: 5, user: u, via: main, overhead: 1")), "maxConnections 5")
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
	for pool, want := range map[string]reasons{
		"size: 7":                nil,
		"size: 8":                {nil, explain.PodWillWait{}},
		"size: 1, reserve: none": {explain.Invalid{}},
	} {
		owner := workload.Ref{Kind: workload.BarePodKind, Namespace: "shop", Name: "debug"}
		expect(t, verdict.Unplanned(c.Cache, &workload.Pod{Owner: owner, Declaration: fixture.Declare(pool)}), want...)
	}
}
