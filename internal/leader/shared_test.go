package leader_test

import (
	"testing"
	"time"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/explain"
	fixture "github.com/poolbudget/poolbudget/internal/leader/leadertest"
	"github.com/poolbudget/poolbudget/internal/verdict"
	"github.com/poolbudget/poolbudget/internal/workload"
)

const shared50 = "maxConnections: 53, autoscaling: Shared"

// autoscaled runs one replica, which is its autoscaler's minimum.
func autoscaled(c *fixture.Cluster, name string, maxReplicas int, pool string) *workload.Object {
	c.Put(fixture.HPA(name, maxReplicas))
	object := fixture.Deployment(name, 1, pool)
	c.Run(object)
	return object
}

// scale stores more replicas, and has their pods ask.
func scale(c *fixture.Cluster, object *workload.Object, to int) fixture.Outcome {
	c.Put(object.WithReplicas(to))
	c.Record()
	c.Create(object, to-1)
	return c.Pass()
}

func TestALenderWaitsOnlyForTheDrain(t *testing.T) {
	c := fixture.New(t, "maxConnections: 43")
	lender := autoscaled(c, "lender", 4, "size: 5")
	api := fixture.Deployment("api", 2, "size: 5")
	old := c.Run(api)
	c.Drain(old...)
	fresh := c.Create(api, 2)
	starts(t, c.Pass(), 5, 5)
	reports[explain.Guaranteed](t, c)

	c.Drain(fresh[0])
	c.Create(api, 1)
	starts(t, c.Pass(), 5)
	outcome := scale(c, lender, 4)
	starts(t, outcome, 5, 5)
	fixture.Equal(t, len(waits[explain.OnLoan](t, outcome).Borrowers), 3)

	c.Drain(fresh[1])
	c.Create(api, 1)
	c.DeletePod(old[0].UID)
	grants := c.Pass().Grants
	fixture.Equal(t, []any{len(grants), grants[0].Pod.Owner}, []any{1, lender.Ref})
}

func TestNothingIsLentAgainstALongGracePeriod(t *testing.T) {
	c := fixture.New(t, "maxConnections: 38")
	autoscaled(c, "lender", 4, "size: 5")
	api := fixture.Deployment("api", 2, "size: 5")
	api.Surge.IntVal = 0
	c.Edit(c.Run(api)[0], func(p *workload.Pod) { p.Deadline = c.Now.Add(time.Hour) })
	c.Create(api, 1)
	starts(t, c.After(49*time.Minute))
	starts(t, c.After(time.Minute), 5)
}

func TestStepsGetThePlannedSizeOnlyWhileTheWayToTheMaximumFits(t *testing.T) {
	near, far := fixture.New(t, shared50), fixture.New(t, shared50)
	api := autoscaled(near, "api", 6, "min: 2, max: 10")
	starts(t, scale(near, api, 5), 10, 10, 2, 2)
	api = autoscaled(far, "api", 100, "min: 2, max: 10")
	starts(t, scale(far, api, 4), 2, 2, 2)
	for _, pod := range far.Snapshot().Workload(api.Ref).Pods {
		far.Edit(pod.Pod, func(p *workload.Pod) { p.Ready = true })
	}
	evicts(t, far.After(time.Hour))
	evicts(t, far.After(time.Hour))
}

func TestAStepThatSlippedInGetsItsShareAndShrinksNobody(t *testing.T) {
	c := fixture.New(t, shared50)
	c.Run(fixture.Deployment("web", 2, "min: 1, max: 5"))
	api := autoscaled(c, "api", 30, "size: 5")
	outcome := scale(c, api, 30)
	starts(t, outcome, 5, 5, 5, 5, 5) // four fifths of 29, and the place of the surge pod
	fixture.Equal(t, waits[explain.Overstepped](t, outcome).Room.Replicas, 5)
	fixture.Equal(t, stalls[explain.Overstepped](t, c).Room.Member.Ref, api.Ref)
	fixture.Equal(t, c.Status().Workloads[0].OverBudget, true)
	evicts(t, c.After(time.Minute))
}

func TestAGuaranteeThatWaitsForAnAutoscalerNamesIt(t *testing.T) {
	c := fixture.New(t, shared50)
	api := autoscaled(c, "api", 30, "size: 5")
	scale(c, api, 7)
	web := c.Add(fixture.Deployment("web", 2, "size: 6"))
	c.Record()
	steps := reports[explain.Shortage](t, c).Outlook.Steps
	fixture.Equal(t, []any{steps.Member.Ref, steps.Holds, steps.Replicas}, []any{api.Ref, 30, 5})

	c.Create(web, 2)
	starts(t, c.Pass(), 6)
	c.After(time.Minute)
	stalls[explain.Shortage](t, c)

	c.Put(api.WithReplicas(steps.Replicas))
	for _, pod := range c.Snapshot().Workload(api.Ref).Pods[:2] {
		c.DeletePod(pod.UID)
	}
	c.Record()
	starts(t, c.Pass(), 6)
	reports[explain.Guaranteed](t, c)
}

func TestAnAutoscalerIsHeldOnlyWhileItIsRefusedAndThereIsNoRoom(t *testing.T) {
	c := fixture.New(t, shared50)
	api := autoscaled(c, "api", 30, "size: 5")
	scale(c, api, 7)
	fixture.Is[explain.NoneHeld](t, c.Report().Scaling)

	hpa := fixture.HPA("api", 30)
	hpa.Refusal = "no room"
	c.Put(hpa)
	fixture.Equal(t, fixture.Is[explain.AutoscalersHeld](t, c.Report().Scaling)[0].Replicas, 7)
	reports[explain.Guaranteed](t, c)

	c.SetBudget(c.Edited(fixture.Orders, "maxConnections: 100, autoscaling: Shared"))
	fixture.Is[explain.NoneHeld](t, c.Report().Scaling)
}

func TestASwitchToReservedWaitsForRoomAndEvictsNobody(t *testing.T) {
	c := fixture.New(t, shared50)
	api := fixture.Deployment("api", 3, "min: 2, max: 20")
	hpa := fixture.HPA("api", 22)
	hpa.MinReplicas = 3
	c.Put(hpa)
	pods := c.Run(api)

	c.SetBudget(c.Edited(fixture.Orders, "maxConnections: 43"))
	fixture.Equal(t, stalls[explain.StillShared](t, c).Floors, 46)
	c.SetBudget(c.Edited(fixture.Orders, "maxConnections: 53"))
	c.Record()
	evicts(t, c.After(time.Hour))
	fixture.Equal(t, stalls[explain.StillShared](t, c).Remedy.Restart, true)
	fixture.Equal(t, c.Status().Autoscaling, v1alpha1.AutoscalingShared)

	for _, pod := range pods {
		c.DeletePod(pod.UID)
	}
	c.Create(api, 3)
	starts(t, c.Pass(), 2, 2, 2)
	c.Record()
	c.Record()
	reports[explain.Guaranteed](t, c)
	fixture.Equal(t, []any{c.Status().Autoscaling, c.Status().Workloads[0].Guarantees[0].Pods}, []any{v1alpha1.AutoscalingPolicy(""), int64(23)})
}

func TestPodsThatStartedInAnEmptierBudgetGiveTheAutoscalersTheirRoom(t *testing.T) {
	for policy, evicted := range map[string]bool{"WhenNeeded": true, "Never": false} {
		c := fixture.New(t, shared50+", resize: "+policy)
		early := c.Run(fixture.Deployment("early", 3, "min: 1, max: 12"))
		api := autoscaled(c, "api", 30, "size: 2")
		reports[explain.Guaranteed](t, c)
		if outcome := c.After(time.Minute); evicted {
			evicts(t, outcome, early[2])
			fixture.Equal(t, outcome.Evictions[0].Reason.ForSteps, true)
			continue
		}
		scale(c, api, 5)
		verdicts, _ := new(verdict.Reservations).Judge(c.Cache, []verdict.Change{{Object: api.WithReplicas(6), Old: api.WithReplicas(5), ScaleOnly: true}}, nil, c.Now)
		fixture.Equal(t, fixture.Is[explain.StepRefused](t, verdicts[0].Refusal).InTheWay.Blocker.Kind, explain.ResizeNever)
	}
}

func TestThePlaceOfAPodThatIsBeingReplacedIsNotLent(t *testing.T) {
	c := fixture.New(t, "maxConnections: 28")
	ledger, api := fixture.Deployment("ledger", 1, "size: 10"), fixture.Deployment("api", 2, "size: 5")
	ledger.Surge.IntVal = 0
	only := c.Run(ledger)[0]
	c.Drain(c.Run(api)...)
	c.Create(api, 2)
	starts(t, c.Pass(), 5)
	c.DeletePod(only.UID)
	starts(t, c.Pass())
	c.Create(ledger, 1)
	starts(t, c.Pass(), 10)
}

func TestAllPodsOfAStepStartWhileOldOnesDrain(t *testing.T) {
	c := fixture.New(t, "maxConnections: 83, autoscaling: Shared")
	hpa, api := fixture.HPA("api", 10), fixture.Deployment("api", 3, "min: 2, max: 10")
	hpa.MinReplicas = 3
	c.Put(hpa)
	c.Drain(c.Run(api)...)
	c.Create(api, 3)
	starts(t, c.Pass(), 10, 10, 10)
	c.Put(api.WithReplicas(10))
	c.Record()
	c.Create(api, 7)
	grants := c.Pass().Grants
	fixture.Equal(t, []int{len(grants), grants[len(grants)-1].Pod.Wanted}, []int{7, 0})
}
