package leader_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/explain"
	fixture "github.com/poolbudget/poolbudget/internal/leader/leadertest"
	"github.com/poolbudget/poolbudget/internal/workload"
)

func TestAPodWithoutAGrantDoesNotLetItsWorkloadGrowWithoutRoom(t *testing.T) {
	c := fixture.New(t, slots97)
	api := fixture.Deployment("api", 1, "size: 5")
	c.Edit(c.Run(api)[0], func(p *workload.Pod) { p.Grant = nil })
	worker := fixture.Deployment("worker", 1, "min: 2, max: 87")
	worker.Surge.IntVal = 0
	c.Run(worker)

	c.Put(api.WithReplicas(10))
	c.Record()
	c.Create(api, 9)
	starts(t, c.Pass(), 5)
}

func TestUnlabelledPodsThatNoRolloutReplacesAreNamed(t *testing.T) {
	c := fixture.New(t, slots97)
	paused := c.Add(fixture.Deployment("paused", 3, "min: 2, max: 30"))
	var unlabelled []*workload.Pod
	for _, name := range []string{"a", "b", "c"} {
		unlabelled = append(unlabelled, &workload.Pod{Namespace: "shop", Name: name, Owner: paused.Ref, Ready: true, Changed: c.Now.Unix()})
	}
	c.SetUnlabelled(paused.Ref, unlabelled)
	c.Record()
	c.Add(fixture.Deployment("web", 1, "size: 20"))
	c.Record()
	reports[explain.Shortage](t, c)
	evicts(t, c.After(3*time.Minute))
	evicts(t, c.After(time.Minute))
	blocked(t, c, explain.Unlabelled)
}

// full has api at 3 × 24 of 97, and a newcomer of 4 × 18 that was stored unchecked and waits.
func full(t *testing.T) (*fixture.Cluster, *workload.Object, []*workload.Pod) {
	c := fixture.New(t, slots97+", resize: Never")
	c.Run(fixture.Deployment("api", 3, "size: 24"))
	newcomer := c.Add(fixture.Deployment("newcomer", 4, "size: 18"))
	c.Record()
	pods := c.Create(newcomer, 4)
	starts(t, c.Pass())
	return c, newcomer, pods
}

func restore(c *fixture.Cluster) {
	restored := *c.Budget(fixture.Orders).DatabaseBudget
	restored.UID, restored.Status = restored.UID+"x", v1alpha1.DatabaseBudgetStatus{ObservedGeneration: -1}
	c.SetBudget(&restored)
}

func TestWhatStartsUnaskedLetsNoFurtherPodIn(t *testing.T) {
	open := func(c *fixture.Cluster, pod *workload.Pod) { c.Edit(pod, func(p *workload.Pod) { p.Gated = false }) }
	for name, happen := range map[string]func(*fixture.Cluster, *workload.Object, []*workload.Pod){
		"an opened gate": func(c *fixture.Cluster, _ *workload.Object, pods []*workload.Pod) { open(c, pods[0]) },
		"an unlabelled pod": func(c *fixture.Cluster, of *workload.Object, _ []*workload.Pod) {
			c.SetUnlabelled(of.Ref, []*workload.Pod{{Namespace: "shop", Name: "old", Owner: of.Ref, Ready: true}})
		},
		"a restored budget": func(c *fixture.Cluster, _ *workload.Object, pods []*workload.Pod) { open(c, pods[0]); restore(c) },
	} {
		t.Run(name, func(t *testing.T) {
			c, newcomer, pods := full(t)
			happen(c, newcomer, pods)
			for range 3 {
				c.Record()
				starts(t, c.After(time.Minute))
			}
			if held := c.Snapshot().Held(fixture.Orders); held != 3*24+18 {
				t.Errorf("%d are held", held)
			}
		})
	}
}

func TestARestoredBudgetGuaranteesWhatRanInFull(t *testing.T) {
	c := fixture.New(t, slots97)
	older := fixture.Deployment("older", 1, "size: 10")
	c.Run(older)
	c.Run(fixture.Deployment("api", 1, "size: 10"))
	c.Put(fixture.HPA("api", 5))
	c.Record()
	c.Put(older.WithReplicas(6)) // it fits alone, and not beside api
	c.Record()
	c.Create(older, 5)
	starts(t, c.Pass(), 10)

	restore(c)
	c.Record()
	starts(t, c.Pass())
	if got := fmt.Sprint(c.Status().Workloads[0].Guarantees, c.Status().Workloads[1].Guarantees); got != "[{ 6 10 false}] [{ 2 10 false}]" {
		t.Errorf("api and older have %s", got)
	}
}

func TestAnOverdraftReplacesPodsAndHoldsAScaleUpBack(t *testing.T) {
	c := fixture.New(t, slots97)
	api := fixture.Deployment("api", 3, "size: 10")
	c.Put(fixture.HPA("api", 8))
	pods := c.Run(api)
	c.SetBudget(c.Edited(fixture.Orders, "maxConnections: 45"))
	c.Record()

	c.Put(api.WithReplicas(6))
	c.Record()
	c.Create(api, 3)
	outcome := c.Pass()
	starts(t, outcome, 10) // 42 leave room for a fourth
	fixture.Equal(t, waits[explain.ScaleUpHeld](t, outcome).Replicas, 4)

	c.Record()
	c.Drain(pods[0])
	c.Create(api, 1)
	starts(t, c.Pass()) // the drain will make its room

	c.SetBudget(c.Edited(fixture.Orders, "maxConnections: 35"))
	c.Record()
	starts(t, c.Pass(), 10) // now it will not
}
