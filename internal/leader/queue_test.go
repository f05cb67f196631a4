package leader_test

import (
	"testing"
	"time"

	"github.com/poolbudget/poolbudget/internal/explain"
	fixture "github.com/poolbudget/poolbudget/internal/leader/leadertest"
	"github.com/poolbudget/poolbudget/internal/scheduler"
	"github.com/poolbudget/poolbudget/internal/snapshot"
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
		c.DeleteBudget(fixture.Orders)
		starts(t, c.Pass())
		starts(t, c.After(scheduler.MissingBudgetTimeout-time.Second))
		c.SetBudget(budget.DatabaseBudget)
	}
}

func TestOnlyAPodThatWillEndHoldsUpAReservesQueue(t *testing.T) {
	for batch, overtakes := range map[bool][]int{true: nil, false: {2}} {
		c := fixture.New(t, withReserve)
		large := fixture.Deployment("large", 2, "size: 5, reserve: batch")
		warned := fixture.DryRun(c.Cache, large, c.Now)
		fixture.Equal(t, fixture.Is[explain.ReserveTooSmall](t, warned.Warnings()[0]).Request.Floor(), 15)
		c.Run(large)
		c.Edit(c.Create(large, 1)[0], func(p *workload.Pod) { p.Batch = batch })
		c.Create(c.Add(fixture.Deployment("small", 1, "size: 2, reserve: batch")), 1)
		starts(t, c.Pass(), overtakes...)
	}
}

func TestAQueueBehindAStuckHolderLetsSmallerPodsPass(t *testing.T) {
	c := fixture.New(t, withReserve)
	large := fixture.Deployment("large", 1, "size: 7, reserve: batch")
	c.Edit(c.Run(large)[0], func(p *workload.Pod) { p.Batch, p.Ready = true, false })
	c.Edit(c.Create(large, 1)[0], func(p *workload.Pod) { p.Batch = true })
	c.Create(c.Add(fixture.Deployment("small", 1, "size: 2, reserve: batch")), 1)
	starts(t, c.Pass())
	starts(t, c.After(snapshot.StartupTimeout), 2)
}

func TestAPodOfTwoBudgetsOvertakesNoQueue(t *testing.T) {
	c := fixture.New(t, withReserve)
	c.SetBudget(c.Edited("standby", slots97))
	large := fixture.Deployment("large", 1, "size: 7, reserve: batch")
	c.Run(large)
	c.Edit(c.Create(large, 1)[0], func(p *workload.Pod) { p.Batch = true })
	both := c.Add(fixture.Deployment("small", 1, "size: 2, reserve: batch", "size: 1, budget: standby"))
	c.Record()
	c.Create(both, 1)
	starts(t, c.Pass())
}

func TestAPodBehindAnotherGateTakesNothingUntilThatOpens(t *testing.T) {
	c := fixture.New(t, slots97+", reserves: {named: [{name: batch, connections: 5}]}")
	job := c.Add(fixture.Deployment("job", 2, "size: 5, reserve: batch"))
	c.Record()
	pods := c.Create(job, 2)
	c.Edit(pods[0], func(p *workload.Pod) { p.Queued = true })
	outcome := c.Pass()
	starts(t, outcome, 5)
	fixture.Equal(t, outcome.Grants[0].Pod.UID, pods[1].UID)

	c.DeletePod(pods[1].UID)
	starts(t, c.After(time.Hour))
	reports[explain.Guaranteed](t, c)
	c.Edit(pods[0], func(p *workload.Pod) { p.Queued, p.Seen = false, c.Now })
	outcome = c.Pass()
	starts(t, outcome, 5)
	fixture.Equal(t, outcome.Grants[0].Waited, time.Duration(0))
}
