package verdict_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"sigs.k8s.io/yaml"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/cache"
	"github.com/poolbudget/poolbudget/internal/explain"
	fixture "github.com/poolbudget/poolbudget/internal/leader/leadertest"
	"github.com/poolbudget/poolbudget/internal/verdict"
	"github.com/poolbudget/poolbudget/internal/workload"
)

func TestAPoolerThatBecomesTooSmallForItsClientsIsWarnedOf(t *testing.T) {
	deployment := func(name string, replicas int, annotation string) *workload.Object {
		text, err := yaml.YAMLToJSON(fmt.Appendf(nil, `
metadata: {namespace: db, name: %s}
spec: {replicas: %d, template: {metadata: {labels: {poolbudget.io/budget: orders}, annotations: {%s}}}}`, name, replicas, annotation))
		if err != nil {
			t.Fatal(err)
		}
		manifest, err := workload.KindNamed("Deployment").Decode(text)
		if err != nil {
			t.Fatal(err)
		}
		return manifest.Object
	}
	budget := &v1alpha1.DatabaseBudget{Spec: v1alpha1.DatabaseBudgetSpec{MaxConnections: 100, Poolers: []v1alpha1.Pooler{
		{Name: "main", Namespace: "db", MaxClientConnections: 100, Users: []v1alpha1.PoolerUser{{Name: "api", Size: 5}}},
	}}}
	budget.Name = "orders"
	const pooler = "poolbudget.io/pooler: main"
	index := cache.New()
	index.SetBudget(budget)
	index.Put(deployment("pgbouncer", 3, pooler))
	index.Put(deployment("api", 1, `poolbudget.io/pools: "[{size: 60, user: api, via: main}]"`))

	for replicas, warned := range map[int]bool{2: false, 1: true} {
		v := fixture.DryRun(index, deployment("pgbouncer", replicas, pooler), time.Now())
		if got := slices.ContainsFunc(v.Warnings(), func(r explain.Reason) bool {
			small, is := r.(explain.PoolerTooSmall)
			return is && small.Limit.Floor == 120
		}); got != warned || v.Refused() {
			t.Errorf("with %d replicas: %+v; want it admitted, and warned of: %t", replicas, v, warned)
		}
	}
}

func TestAPoolersUnstoredScaleUpMakesNoRoomForClients(t *testing.T) {
	for _, limits := range []string{
		"maxClientConnections: 10, users: [{name: api, size: 2}]",
		"maxClientConnections: 1000, users: [{name: api, size: 2, maxClientConnections: 10}]",
	} {
		c := fixture.New(t, "maxConnections: 100, poolers: [{name: main, namespace: shop, "+limits+"}]")
		pooler := func(replicas int) *workload.Object {
			object := fixture.Deployment("pgbouncer", replicas, "size: 1")
			object.Declaration = workload.PoolerDeclaration(fixture.Orders, "main")
			return object
		}
		c.Add(pooler(1))
		changes := []verdict.Change{{Object: pooler(4)}, {Object: fixture.Deployment("api", 1, "size: 10, user: api, via: main")}}
		verdicts, _ := new(verdict.Reservations).Judge(c.Cache, changes, func(*workload.Object) workload.Version { return 0 }, c.Now)
		if _, refused := verdicts[1].Refusal.(explain.DoesNotFit); verdicts[0].Refused() || !refused {
			t.Errorf("with %s: the pooler gets %v, and its client %v", limits, verdicts[0].Refusal, verdicts[1].Refusal)
		}
	}
}
