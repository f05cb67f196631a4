package decide_test

import (
	"testing"
	"time"

	fixture "github.com/poolbudget/poolbudget/internal/decide/decidetest"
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

func TestStraysThatNoRolloutReplacesAreNamed(t *testing.T) {
	c := fixture.New(t, slots97)
	paused := c.Add(fixture.Deployment("paused", 3, "min: 2, max: 30"))
	var strays []*workload.Pod
	for _, name := range []string{"a", "b", "c"} {
		strays = append(strays, &workload.Pod{Namespace: "shop", Name: name, Owner: paused.Ref, Ready: true, Changed: c.Now.Unix()})
	}
	c.SetStrays(paused.Ref, strays)
	c.Record()
	c.Add(fixture.Deployment("web", 1, "size: 20"))
	c.Record()
	fixture.Says(t, conditions(c), "Reconciling=True")
	evicts(t, c.After(3*time.Minute))
	evicts(t, c.After(time.Minute))
	fixture.Says(t, conditions(c), "Stalled=True ReplacementNeeded", "no rollout is replacing it. Let the rollout of Deployment shop/paused finish")
}
