package leader_test

import (
	"reflect"
	"testing"
	"time"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/explain"
	"github.com/poolbudget/poolbudget/internal/leader"
	fixture "github.com/poolbudget/poolbudget/internal/leader/leadertest"
	"github.com/poolbudget/poolbudget/internal/scheduler"
	"github.com/poolbudget/poolbudget/internal/workload"
)

func TestPodBeyondItsGuaranteeWaitsForADrain(t *testing.T) {
	c := fixture.New(t, slots97)
	api := fixture.Deployment("api", 3, "min: 4, max: 50")
	old := c.Run(api)
	c.Drain(old...)
	c.Create(api, 3)
	outcome := c.Pass()
	starts(t, outcome, 24)
	why := waits[explain.NoSpare](t, outcome)
	fixture.Equal(t, []int{why.Connections, why.Pods, why.Draining, why.Guarantee.Pods, why.Spare}, []int{24, 4, 3, 4, 1})
	fixture.Equal(t, len(c.Pass().Notices), 0)

	c.DeletePod(old[0].UID)
	starts(t, c.Pass(), 24)
	outcome = c.After(30 * time.Second)
	if lost := c.Now.Add(30 * time.Second); !outcome.Again.Equal(lost) {
		t.Errorf("the next look is at %s, and the pods' node counts as lost at %s", outcome.Again, lost)
	}
	starts(t, c.After(29*time.Second))
	starts(t, c.After(time.Second), 24)
}

func TestPodsOfADeletedReplicaSetKeepTheirPlaces(t *testing.T) {
	c := fixture.New(t, slots97)
	api := fixture.Deployment("api", 3, "size: 24")
	for _, pod := range c.Run(api) {
		c.Edit(pod, func(p *workload.Pod) {
			p.Owner = workload.Ref{Kind: "ReplicaSet", Namespace: "shop", Name: "api-7d9f6"}
		})
		c.Drain(pod)
	}
	c.Create(api, 3)
	starts(t, c.Pass(), 24)
}

func TestGuaranteeCountsUntilItsRemovalIsStored(t *testing.T) {
	c := fixture.New(t, slots97)
	web, api := c.Add(fixture.Deployment("web", 2, "size: 30")), c.Add(fixture.Deployment("api", 1, "min: 2, max: 40"))
	c.Record()
	c.Delete(web.Ref)
	c.BeginWrite()
	c.Create(api, 1)
	outcome := c.Pass()
	if starts(t, outcome); !outcome.Unwritten.Has(fixture.Orders) {
		t.Error("no write of the status is asked for")
	}

	// A write that never lands costs the pod its planned size, not its start.
	c.Now = outcome.Again
	c.Now = c.Pass().Again
	starts(t, c.Pass(), 5)
	c.Record()
	c.Create(api, 1)
	starts(t, c.Pass(), 40)
}

func TestNewLeaderWritesBeforeItGrants(t *testing.T) {
	c := fixture.New(t, slots97)
	api := fixture.Deployment("api", 1, "size: 5")
	c.Run(api)
	c.Elect("next")
	c.Create(api, 1)
	outcome := c.After(time.Minute)
	starts(t, outcome)
	waits[explain.StatusUnwritten](t, outcome)
	c.Record()
	starts(t, c.Pass(), 5)
}

func TestWhyPodsWait(t *testing.T) {
	for name, test := range map[string]struct {
		spec, pool string
		starts     []int
		notice     explain.Reason
	}{
		"over budget":   {slots97, "size: 30", nil, explain.NotAdmitted{}},
		"in Warn":       {slots97 + ", mode: Warn", "min: 30, max: 40", []int{30, 30, 30}, nil},
		"in a reserve":  {slots97 + ", reserves: {named: [{name: batch, connections: 11}]}", "size: 5, reserve: batch", []int{5, 5}, explain.ReserveFull{}},
		"no reserve":    {slots97, "size: 5, reserve: batch", nil, explain.PodRefused{}},
		"not allowed":   {slots97 + ", namespaceSelector: {matchLabels: {team: a}}", "size: 5", nil, explain.PodRefused{}},
		"no budget yet": {slots97, "size: 5, budget: other", nil, explain.BudgetMissing{}},
	} {
		t.Run(name, func(t *testing.T) {
			c := fixture.New(t, test.spec)
			api := c.Add(fixture.Deployment("api", 3, test.pool))
			c.Record()
			c.Create(api, 3)
			outcome := c.Pass()
			starts(t, outcome, test.starts...)
			var told explain.Reason
			if len(outcome.Notices) > 0 {
				told = outcome.Notices[0].Reason
			}
			fixture.Equal(t, reflect.TypeOf(told), reflect.TypeOf(test.notice))
		})
	}
}

func TestPodStartsAtItsFloorWithoutItsBudget(t *testing.T) {
	c := fixture.New(t, slots97)
	c.Create(c.Add(fixture.Deployment("api", 1, "min: 3, max: 9")), 1)
	c.DeleteBudget(fixture.Orders)
	starts(t, c.After(scheduler.MissingBudgetTimeout), 3)
}

func TestPodGetsBothGrantsOrNeither(t *testing.T) {
	c := fixture.New(t, slots97)
	c.SetBudget(c.Edited("standby", "maxConnections: 10"))
	api := c.Add(fixture.Deployment("api", 1, "size: 5", "size: 4, budget: standby"))
	c.Record()
	c.Create(api, 1)
	fixture.Equal(t, fixture.Is[explain.NotAdmitted](t, c.Leader.Schedule(fixture.Orders).Notices[0].Reason).Account, workload.Account("standby"))
	fixture.Equal(t, len(c.Leader.Schedule("standby").Notices), 0) // it is told once, whichever budget is looked at
	if held := c.Snapshot().Held(fixture.Orders); held != 0 {
		t.Errorf("a pod that waits holds %d", held)
	}
	c.SetBudget(c.Edited("standby", "maxConnections: 11"))
	fixture.Equal(t, c.Pass().Grants[0].Pod.Grant, []workload.Charge{{Account: fixture.Orders, Connections: 5}, {Account: "standby", Connections: 4}})
}

func TestPodWaitsAMomentForItsRoleLimit(t *testing.T) {
	c := fixture.New(t, slots97+", roleLimits: {roles: [{name: app}]}")
	api := fixture.Deployment("api", 2, "size: 5, processes: 2, overhead: 1, user: app", "size: 3")
	c.Run(api)
	if limits := c.Snapshot().RoleLimits(); len(limits) != 1 || limits["app"] != 33 {
		t.Errorf("the limits for 3 guaranteed pods of 11 are %v", limits)
	}

	c.With(func(b *leader.Budget) { b.RoleLimits = map[string]int{"app": 33} })
	c.Create(api, 3)
	outcome := c.Pass()
	starts(t, outcome, 5)
	if limit := c.Snapshot().RoleLimits()["app"]; limit != 55 {
		t.Errorf("the limit for 3 pods and 2 that wait is %d", limit)
	}
	c.With(func(b *leader.Budget) { b.RoleLimits = map[string]int{"app": 44} })
	starts(t, c.Pass(), 5)
	starts(t, c.After(3*time.Second), 5)

	c.SetBudget(c.Edited(fixture.Orders, slots97+", roleLimits: {roles: [{name: app}]}, mode: Warn"))
	if limits := c.Snapshot().RoleLimits(); limits != nil {
		t.Errorf("mode Warn wants the limits %v", limits)
	}
}

const limitsApp = slots97 + ", roleLimits: {roles: [{name: app}]}"

// electUnderLimit starts a term that finds a limit for the role app in the status.
func electUnderLimit(c *fixture.Cluster, spec string, recorded int64) {
	budget := c.Edited(fixture.Orders, spec)
	budget.UID, budget.Status.LimitedRoles = "stored", []v1alpha1.LimitedRole{{Name: "app", Limit: recorded}}
	c.SetBudget(budget)
	c.Elect("next")
	c.Record()
}

// secondWaitsForLimit takes two pods of 10 at the gate, of which the limit has room for one.
func secondWaitsForLimit(t *testing.T, c *fixture.Cluster, limit int) {
	t.Helper()
	outcome := c.Pass()
	starts(t, outcome, 10)
	fixture.Equal(t, fixture.Is[explain.RoleLimitRising](t, outcome.Notices[0].Reason).Limit, limit)
	starts(t, c.After(3*time.Second), 10)
}

func TestANewLeaderKeepsToTheRoleLimitsInTheStatus(t *testing.T) {
	// The earlier leader may have lowered the second to the 30 that are needed.
	for _, recorded := range []int64{30, 50} {
		c := fixture.New(t, limitsApp)
		api := fixture.Deployment("api", 2, "size: 10, user: app")
		c.Run(api)
		electUnderLimit(c, limitsApp, recorded)

		c.Create(api, 2)
		secondWaitsForLimit(t, c, 30)
	}
}

func TestANewLeaderKeepsToARoleLimitThatIsNotYetTakenOff(t *testing.T) {
	for name, spec := range map[string]string{"the role has no workload": limitsApp, "roleLimits is gone": slots97} {
		t.Run(name, func(t *testing.T) {
			c := fixture.New(t, spec)
			electUnderLimit(c, spec, 10)

			api := c.Add(fixture.Deployment("api", 2, "size: 10, user: app"))
			c.Record()
			c.Create(api, 2)
			secondWaitsForLimit(t, c, 10)
		})
	}
}
