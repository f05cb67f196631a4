package cache_test

import (
	"fmt"
	"reflect"
	"testing"

	"pgregory.net/rapid"

	"github.com/poolbudget/poolbudget/internal/cache"
	fixture "github.com/poolbudget/poolbudget/internal/leader/leadertest"
	"github.com/poolbudget/poolbudget/internal/workload"
)

const everything = `maxConnections: 100, reserves: {named: [{name: batch, connections: 6}]},
	quotas: [{name: previews, max: 20, namespaceSelector: {matchLabels: {env: preview}}}],
	poolers: [{name: main, namespace: shop, maxClientConnections: 50, users: [{name: app, size: 4}]}]`

func TestOrderOfArrivalDoesNotMatter(t *testing.T) {
	budget := fixture.New(t, everything).Budget(fixture.Orders).DatabaseBudget
	api, agent := fixture.Deployment("api", 2, "min: 2, max: 9", "size: 3, via: main, user: app"), fixture.Deployment("agent", 0, "size: 1")
	agent.Kind, agent.Placement = "DaemonSet", &workload.Placement{}
	rollout := &workload.Object{Ref: workload.Ref{Kind: "Rollout", Namespace: "shop", Name: "api"}, TemplateFrom: api.Ref, Scale: workload.Scale{Replicas: 3}}
	arrivals := []func(*cache.Cache){
		func(x *cache.Cache) { x.SetBudget(budget) },
		func(x *cache.Cache) { x.SetNamespace("shop", map[string]string{"env": "preview"}) },
		func(x *cache.Cache) { x.SetNode("one", &workload.Node{}) },
		func(x *cache.Cache) { x.Put(api) },
		func(x *cache.Cache) { x.Put(agent) },
		func(x *cache.Cache) { x.Put(rollout) },
		func(x *cache.Cache) { x.Put(fixture.HPA("api", 5)) },
		func(x *cache.Cache) { hpa := fixture.HPA("api", 50); x.Fork(hpa).Put(hpa) },
	}
	rapid.Check(t, func(t *rapid.T) {
		index := cache.New()
		for _, arrive := range rapid.Permutation(arrivals).Draw(t, "order") {
			if arrive(index); rapid.Bool().Draw(t, "read") {
				index.Input(fixture.Orders)
			}
		}
		var floors []int
		for _, limit := range index.Budget(fixture.Orders).Limits(index.Input(fixture.Orders).Members) {
			floors = append(floors, limit.Floor)
		}
		// The Deployment has 6 pods, the Rollout 3 and the DaemonSet 2.
		if want := []int{20, 20, 27}; !reflect.DeepEqual(floors, want) {
			t.Fatalf("the floors of the server, the quota and the pooler are %v, want %v", floors, want)
		}
	})
}

func TestPartsLeadToTheirWorkload(t *testing.T) {
	c := fixture.New(t, "maxConnections: 100")
	idle := c.Add(fixture.Deployment("api", 0, "size: 1"))
	rollout := c.Add(&workload.Object{Ref: workload.Ref{Kind: "Rollout", Namespace: "shop", Name: "api"}, TemplateFrom: idle.Ref, Scale: workload.Scale{Replicas: 3}})
	set := workload.Ref{Kind: "ReplicaSet", Namespace: "shop", Name: "api-7d9f6"}
	if root := c.WorkloadOf(set); root != rollout.Ref {
		t.Errorf("a missing ReplicaSet leads to %s, not to the Rollout that has pods", root)
	}
	c.Put(&workload.Object{Ref: set, Owner: idle.Ref, Declaration: idle.Declaration})
	if root := c.WorkloadOf(set); root != idle.Ref {
		t.Errorf("a ReplicaSet leads to %s, not to its owner", root)
	}
}

func TestARolloutWithAnothersTemplateHasItsOwnGuaranteedReplicas(t *testing.T) {
	c := fixture.New(t, "maxConnections: 100, autoscaling: Shared")
	c.Add(fixture.Deployment("api", 0, "size: 1"))
	rollout, err := workload.KindNamed("Rollout").Decode([]byte(`{"metadata": {"namespace": "shop", "name": "api", "annotations": {"poolbudget.io/guaranteed-replicas": "6"}},
		"spec": {"workloadRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "api"}}}`))
	fixture.Equal(t, err, nil)
	fixture.Equal(t, c.Memberships(c.Add(rollout.Object).Ref)[0].Guaranteed().Ceiling, 6)
}

func TestADeletedWorkloadIsGoneHoweverManyChangesWait(t *testing.T) {
	for waiting := 4090; waiting < 4100; waiting++ {
		c := fixture.New(t, "maxConnections: 100")
		api := c.Add(fixture.Deployment("api", 1, "size: 5"))
		fixture.Equal(t, len(c.Memberships(api.Ref)), 1)
		for i := range waiting {
			c.Put(fixture.HPA(fmt.Sprint("other-", i), 2))
		}
		c.Delete(api.Ref)
		fixture.Equal(t, len(c.Memberships(api.Ref)), 0)
	}
}
