package decide_test

import (
	"testing"
	"time"

	"github.com/poolbudget/poolbudget/internal/decide"
	fixture "github.com/poolbudget/poolbudget/internal/decide/decidetest"
	"github.com/poolbudget/poolbudget/internal/workload"
)

const withReserve = slots97 + ", reserves: {named: [{name: batch, connections: 12}]}"

func TestABudgetThatIsBrieflyGoneLetsNoQueueLoose(t *testing.T) {
	c := fixture.New(t, withReserve)
	job := c.Add(fixture.Deployment("job", 5, "size: 5, reserve: batch"))
	c.Record()
	c.Create(job, 5)
	starts(t, c.Pass(), 5, 5)
	budget := c.Budget(fixture.Orders)
	for range 2 {
		starts(t, c.After(time.Hour))
		c.ReplaceBudget(fixture.Orders, nil)
		starts(t, c.Pass())
		starts(t, c.After(decide.MissingBudgetWait-time.Second))
		c.ReplaceBudget(fixture.Orders, budget)
	}
}

func TestOnlyAPodThatWillEndHoldsUpAReservesQueue(t *testing.T) {
	for batch, overtakes := range map[bool][]int{true: nil, false: {2}} {
		c := fixture.New(t, withReserve)
		large := fixture.Deployment("large", 2, "size: 5, reserve: batch")
		fixture.Says(t, fixture.DryRun(c.Index, large, c.Now).Warnings[0], `Some pods will wait for good`, `needs 15 connections of reserve "batch"`)
		c.Run(large)
		c.Edit(c.Create(large, 1)[0], func(p *workload.Pod) { p.Batch = batch })
		c.Create(c.Add(fixture.Deployment("small", 1, "size: 2, reserve: batch")), 1)
		starts(t, c.Pass(), overtakes...)
	}
}
