package leader_test

import (
	"testing"
	"time"

	fixture "github.com/poolbudget/poolbudget/internal/leader/leadertest"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// visit has a neighbour come, shrink one of api's two pods, and go.
func visit(t *testing.T, c *fixture.Cluster, api *workload.Object, large *workload.Pod) (small *workload.Pod) {
	t.Helper()
	web := c.Add(fixture.Deployment("web", 1, "size: 23"))
	c.Record()
	evicts(t, c.After(2*time.Second), large)
	small = replace(t, c, api, large, 3)
	c.Edit(small, ready)
	evicts(t, c.After(time.Hour))
	c.Delete(web.Ref)
	c.Record()
	return small
}

func TestAShrunkPodGrowsBackAndNotBackAndForth(t *testing.T) {
	c := fixture.New(t, slots97)
	api := fixture.Deployment("api", 2, "min: 2, max: 90")
	api.Surge.IntVal = 0
	small := visit(t, c, api, c.Run(api)[1])
	evicts(t, c.After(179*time.Second))
	c.After(time.Second)
	evicts(t, c.After(2*time.Second), small)
	large := replace(t, c, api, small, 48)
	c.Edit(large, ready)
	evicts(t, c.After(time.Hour))

	// The room lasted an hour, so it must now last two.
	small = visit(t, c, api, large)
	evicts(t, c.After(time.Hour))
	evicts(t, c.After(time.Hour))
	c.After(10 * time.Minute)
	evicts(t, c.After(2*time.Second), small)
}

func TestALargerCapacityReplacesNoPod(t *testing.T) {
	c := fixture.New(t, slots97)
	c.Run(fixture.Deployment("api", 3, "min: 2, max: 90"))
	c.SetBudget(c.Edited(fixture.Orders, "maxConnections: 300"))
	c.Record()
	for range 3 {
		evicts(t, c.After(time.Hour))
	}
}

func TestALongDrainHoldsUpOtherEvictionsForTwoMinutes(t *testing.T) {
	c := fixture.New(t, slots97)
	slow := c.Run(fixture.Deployment("slow", 1, "size: 1"))[0]
	api := fixture.Deployment("api", 4, "min: 2, max: 90")
	api.Surge.IntVal = 0
	pods := c.Run(api)
	c.Edit(slow, func(p *workload.Pod) { p.Deadline, p.Evicted = c.Now.Add(24*time.Hour), true })
	c.Add(fixture.Deployment("web", 1, "size: 20"))
	c.Record()
	evicts(t, c.After(119*time.Second))
	evicts(t, c.After(time.Second), pods[3])
}

func TestTheOperatorsOwnLongDrainHoldsUpOnlyItsWorkload(t *testing.T) {
	c := fixture.New(t, slots97)
	first := c.Run(fixture.Deployment("first", 2, "min: 1, max: 16"))
	second := c.Run(fixture.Deployment("second", 2, "min: 1, max: 15"))
	c.Add(fixture.Deployment("web", 1, "size: 40"))
	c.Record()
	evicts(t, c.After(2*time.Second), first[1])
	c.Edit(first[1], func(p *workload.Pod) { p.Deadline, p.Evicted, p.Changed = c.Now.Add(24*time.Hour), true, c.Now.Unix() })
	evicts(t, c.After(119*time.Second))
	evicts(t, c.After(time.Second), second[1])
}
