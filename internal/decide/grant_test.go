package decide_test

import (
	"slices"
	"testing"
	"time"

	"github.com/poolbudget/poolbudget/internal/decide"
	fixture "github.com/poolbudget/poolbudget/internal/decide/decidetest"
	"github.com/poolbudget/poolbudget/internal/workload"
)

const slots97 = "maxConnections: 100"

// starts expects the first pool size of each pod that starts.
func starts(t *testing.T, outcome *decide.Outcome, want ...int) {
	t.Helper()
	var got []int
	for _, grant := range outcome.Grants {
		got = append(got, grant.Pod.Sizes[0])
	}
	if !slices.Equal(got, want) {
		t.Errorf("pods start with %v, want %v", got, want)
	}
}

func notices(outcome *decide.Outcome) (text string) {
	for _, notice := range outcome.Notices {
		text += notice.Reason + ": " + notice.Message + "\n"
	}
	return text
}

func TestPodBeyondItsGuaranteeWaitsForADrain(t *testing.T) {
	c := fixture.New(t, slots97)
	api := fixture.Deployment("api", 3, "min: 4, max: 50")
	old := c.Run(api)
	c.Drain(old...)
	c.Create(api, 3)
	outcome := c.Pass()
	starts(t, outcome, 24)
	fixture.Says(t, notices(outcome), "WaitingForConnections: Waiting for 24 connections", "runs 4 pods (3 draining) on a guarantee of 4, and the plan leaves 1 spare")
	fixture.Says(t, notices(c.Pass()))

	c.DeletePod(old[0].UID)
	starts(t, c.Pass(), 24)
	outcome = c.After(30 * time.Second)
	if lost := c.Now.Add(30 * time.Second); !outcome.Again[fixture.Orders].Equal(lost) {
		t.Errorf("the next look is at %s, and the pods' node counts as lost at %s", outcome.Again[fixture.Orders], lost)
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
	c.Leader.Recording(fixture.Orders, new(c.Book().Status()))
	c.Create(api, 1)
	outcome := c.Pass()
	if starts(t, outcome); !outcome.Unrecorded[fixture.Orders] {
		t.Error("no write of the status is asked for")
	}

	// A write that never lands costs the pod its planned size, not its start.
	c.Now = outcome.Again[fixture.Orders]
	c.Now = c.Pass().Again[fixture.Orders]
	starts(t, c.Pass(), 5)
	c.Record()
	c.Create(api, 1)
	starts(t, c.Pass(), 40)
}

func TestNewLeaderWritesBeforeItGrants(t *testing.T) {
	c := fixture.New(t, slots97)
	api := fixture.Deployment("api", 1, "size: 5")
	c.Run(api)
	c.Leader = decide.New(c.Index, "next")
	c.Create(api, 1)
	outcome := c.After(time.Minute)
	starts(t, outcome)
	fixture.Says(t, notices(outcome), "WaitingForOperator")
	c.Record()
	starts(t, c.Pass(), 5)
}

func TestWhyPodsWait(t *testing.T) {
	for name, test := range map[string]struct {
		spec, pool string
		starts     []int
		notice     []string
	}{
		"over budget":   {slots97, "size: 30", nil, []string{"OverBudget: Waiting beyond a guarantee of 0 pods", "It would fit with replicas 2"}},
		"in Warn":       {slots97 + ", mode: Warn", "min: 30, max: 40", []int{30, 30, 30}, nil},
		"in a reserve":  {slots97 + ", reserves: {named: [{name: batch, connections: 11}]}", "size: 5, reserve: batch", []int{5, 5}, []string{"WaitingForReserve", "10 of its 11 are in use"}},
		"no reserve":    {slots97, "size: 5, reserve: batch", nil, []string{"Refused", `no reserve "batch"`}},
		"not allowed":   {slots97 + ", namespaceSelector: {matchLabels: {team: a}}", "size: 5", nil, []string{"Refused", "label the namespace"}},
		"no budget yet": {slots97, "size: 5, budget: other", nil, []string{`BudgetMissing: DatabaseBudget "other" does not exist`}},
	} {
		t.Run(name, func(t *testing.T) {
			c := fixture.New(t, test.spec)
			api := c.Add(fixture.Deployment("api", 3, test.pool))
			c.Record()
			c.Create(api, 3)
			outcome := c.Pass()
			starts(t, outcome, test.starts...)
			fixture.Says(t, notices(outcome), test.notice...)
		})
	}
}

func TestPodStartsAtItsFloorWithoutItsBudget(t *testing.T) {
	c := fixture.New(t, slots97)
	c.Create(c.Add(fixture.Deployment("api", 1, "min: 3, max: 9")), 1)
	c.ReplaceBudget(fixture.Orders, nil)
	starts(t, c.After(decide.MissingBudgetWait), 3)
}

func TestPodGetsBothGrantsOrNeither(t *testing.T) {
	c := fixture.New(t, slots97)
	c.SetBudget(c.Edited("standby", "maxConnections: 10"))
	api := c.Add(fixture.Deployment("api", 1, "size: 5", "size: 4, budget: standby"))
	c.Record()
	c.Create(api, 1)
	fixture.Says(t, notices(c.Leader.Pass([]string{fixture.Orders}, c.Now)), `does not fit DatabaseBudget "standby"`)
	fixture.Says(t, notices(c.Leader.Pass([]string{fixture.Orders}, c.Now))) // it is told once, whichever budget is looked at
	if held := c.Book().Held(fixture.Orders); held != 0 {
		t.Errorf("a pod that waits holds %d", held)
	}
	c.SetBudget(c.Edited("standby", "maxConnections: 11"))
	fixture.Says(t, c.Pass().Grants[0].Message(), `Granted 5 connections of DatabaseBudget "orders" and 4 connections of DatabaseBudget "standby"; pool sizes [5 4]`)
}

func TestPodWaitsAMomentForItsRoleLimit(t *testing.T) {
	c := fixture.New(t, slots97+", roleLimits: {roles: [{name: app}]}")
	api := fixture.Deployment("api", 2, "size: 5, processes: 2, overhead: 1, user: app", "size: 3")
	c.Run(api)
	if limits := c.Book().RoleLimits(); len(limits) != 1 || limits["app"] != 33 {
		t.Errorf("the limits for 3 guaranteed pods of 11 are %v", limits)
	}

	c.Leader.SetRoleLimits(fixture.Orders, map[string]int{"app": 33})
	c.Create(api, 3)
	outcome := c.Pass()
	starts(t, outcome, 5)
	if limit := outcome.Books[fixture.Orders].RoleLimits()["app"]; limit != 55 {
		t.Errorf("the limit for 3 pods and 2 that wait is %d", limit)
	}
	c.Leader.SetRoleLimits(fixture.Orders, map[string]int{"app": 44})
	starts(t, c.Pass(), 5)
	starts(t, c.After(3*time.Second), 5)

	c.SetBudget(c.Edited(fixture.Orders, slots97+", roleLimits: {roles: [{name: app}]}, mode: Warn"))
	if limits := c.Book().RoleLimits(); limits != nil {
		t.Errorf("mode Warn wants the limits %v", limits)
	}
}
