package decide_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/poolbudget/poolbudget/internal/decide"
	fixture "github.com/poolbudget/poolbudget/internal/decide/decidetest"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// crowded has pods that take nearly all of 97 connections, and a newcomer that needs 40.
func crowded(t *testing.T, spec string, replicas int) (*fixture.Cluster, *workload.Object, []*workload.Pod) {
	c := fixture.New(t, slots97+spec)
	api := fixture.Deployment("api", replicas, "min: 2, max: 90")
	api.Surge.IntVal = 0
	pods := c.Run(api)
	c.Add(fixture.Deployment("web", 1, "size: 20"))
	c.Record()
	return c, api, pods
}

func evicts(t *testing.T, outcome *decide.Outcome, want ...*workload.Pod) {
	t.Helper()
	if !slices.EqualFunc(outcome.Evictions, want, func(e decide.Eviction, pod *workload.Pod) bool { return e.Pod.UID == pod.UID }) {
		t.Fatalf("evicts %+v, want %v", outcome.Evictions, want)
	}
}

func conditions(c *fixture.Cluster) (text string) {
	for _, condition := range c.Book().Conditions() {
		text += fmt.Sprintf("%s=%s %s: %s\n", condition.Type, condition.Status, condition.Reason, condition.Message)
	}
	return text
}

// replace ends an evicted pod, and starts its successor.
func replace(t *testing.T, c *fixture.Cluster, of *workload.Object, pod *workload.Pod, size int) *workload.Pod {
	t.Helper()
	c.DeletePod(pod.UID)
	c.Record()
	next := c.Create(of, 1)[0]
	starts(t, c.Pass(), size)
	return next
}

func ready(p *workload.Pod) { p.Ready = true }

func TestEvictsOneAtATimeAndNoMoreThanNeeded(t *testing.T) {
	c, api, pods := crowded(t, "", 4)
	fixture.Says(t, conditions(c), "Reconciling=True WaitingForRoom: Deployment shop/web is guaranteed 0 pods × 20 so far, of 2 pods × 20", "39 more must come free: the operator evicts 2 pods")
	evicts(t, c.After(time.Second))
	evicts(t, c.After(time.Second), pods[3])
	c.Drain(pods[3])
	evicts(t, c.After(20*time.Second))
	next := replace(t, c, api, pods[3], 2)
	evicts(t, c.After(20*time.Second))

	c.Edit(next, ready)
	evicts(t, c.After(0), pods[2])
	c.Edit(replace(t, c, api, pods[2], 7), ready)
	evicts(t, c.After(time.Hour))
	fixture.Says(t, conditions(c), "Ready=True Guaranteed: 2 workloads guaranteed", "WithinBudget=True")
}

func TestStalledNamesThePodThatCannotBeEvicted(t *testing.T) {
	const restart = "Replace it: kubectl -n shop rollout restart deployment/api"
	for name, test := range map[string]struct {
		spec     string
		replicas int
		edit     func(*workload.Pod)
		want     string
	}{
		"alone":  {"", 1, ready, "it is its workload's only ready pod. " + restart},
		"Never":  {", resize: Never", 4, ready, "resize is Never. " + restart},
		"of Job": {"", 4, func(p *workload.Pod) { p.Batch = true }, "would lose its work. Wait for it to finish, or delete it: kubectl -n shop delete pod"},
	} {
		t.Run(name, func(t *testing.T) {
			c, _, pods := crowded(t, test.spec, test.replicas)
			for _, pod := range pods {
				c.Edit(pod, test.edit)
			}
			evicts(t, c.After(time.Hour))
			fixture.Says(t, conditions(c), "Stalled=True ReplacementNeeded", pods[len(pods)-1].String()+" holds", test.want)
		})
	}
}

func TestStalledSuggestsNoRolloutThatWouldWaitItself(t *testing.T) {
	c := fixture.New(t, slots97+", resize: Never")
	pods := c.Run(fixture.Deployment("api", 2, "min: 20, max: 48"))
	c.Put(fixture.Deployment("api", 3, "min: 20, max: 48"))
	fixture.Says(t, conditions(c), "Replace it: kubectl -n shop delete pod "+pods[1].Name)

	c, _, pods = crowded(t, ", resize: Never", 4)
	c.SetBudget(c.Edited("standby", "maxConnections: 5"))
	c.Put(fixture.Deployment("api", 4, "min: 2, max: 90", "size: 1, budget: standby"))
	c.Record()
	fixture.Says(t, conditions(c), "Replace it: kubectl -n shop delete pod "+pods[3].Name)
}

func TestStalledBehindAStuckPodThatHoldsUpTheNext(t *testing.T) {
	c, api, pods := crowded(t, "", 8)
	c.DeletePod(pods[7].UID)
	stuck := replace(t, c, api, pods[6], 2)
	evicts(t, c.After(time.Hour))
	fixture.Says(t, conditions(c), "Stalled=True", stuck.String()+" of the same workload is not ready")
}

func TestChangeThatIsNotAdmittedShieldsNoPod(t *testing.T) {
	c, _, pods := crowded(t, "", 4)
	c.Put(fixture.Deployment("api", 4, "min: 30, max: 90"))
	evicts(t, c.After(2*time.Second), pods[3])
}

func TestRefusedEvictionIsReportedAndTriedAgain(t *testing.T) {
	c, _, pods := crowded(t, "", 4)
	c.Leader.EvictionRefused(c.After(2 * time.Second).Evictions[0], "its PodDisruptionBudget does not allow it", c.Now)
	evicts(t, c.After(4*time.Second))
	stalled := conditions(c)
	fixture.Says(t, stalled, "Stalled=True", "cannot be evicted: its PodDisruptionBudget does not allow it")
	evicts(t, c.After(time.Second), pods[3])
	fixture.Says(t, conditions(c), stalled)
}

// twoInTheWay has two workloads whose pods are all above their planned size.
func twoInTheWay(t *testing.T) (c *fixture.Cluster, first, second []*workload.Pod) {
	c = fixture.New(t, slots97)
	first, second = c.Run(fixture.Deployment("api", 3, "min: 1, max: 12")), c.Run(fixture.Deployment("jobs", 3, "min: 1, max: 11"))
	c.Add(fixture.Deployment("web", 1, "size: 40"))
	c.Record()
	return c, first, second
}

func TestEvictionOfUnknownOutcomeKeepsItsTurn(t *testing.T) {
	c, api, jobs := twoInTheWay(t)
	c.Leader.EvictionRefused(c.After(2 * time.Second).Evictions[0], "", c.Now)
	evicts(t, c.Pass())
	outcome := c.After(5 * time.Second)
	evicts(t, outcome, api[2])
	c.Leader.EvictionRefused(outcome.Evictions[0], "", c.Now)
	c.Now = c.Now.Add(115 * time.Second)
	evicts(t, c.After(0), jobs[2])
}

func TestTurnOutlastsTheWorkload(t *testing.T) {
	c, api, _ := twoInTheWay(t)
	evicts(t, c.After(2*time.Second), api[2])
	c.Delete(api[2].Owner)
	evicts(t, c.Pass())
	evicts(t, c.Pass())
}

func TestWorkloadWithNoReplacementYetLosesNoFurtherPod(t *testing.T) {
	c, api, jobs := twoInTheWay(t)
	evicts(t, c.After(2*time.Second), api[2])
	c.DeletePod(api[2].UID)
	c.Create(fixture.Deployment("api", 3, "size: 99"), 1) // it never starts
	c.Now = c.Now.Add(2 * time.Minute)
	c.Pass()
	before := conditions(c)
	evicts(t, c.Pass(), jobs[2])
	fixture.Says(t, conditions(c), before)
}

func TestTwoBudgetsDoNotEvictFromOneWorkloadAtOnce(t *testing.T) {
	c := fixture.New(t, slots97)
	c.SetBudget(c.Edited("standby", slots97))
	pods := c.Run(fixture.Deployment("api", 2, "min: 1, max: 90", "min: 1, max: 90, budget: standby"))
	c.Add(fixture.Deployment("web", 1, "size: 40", "size: 40, budget: standby"))
	evicts(t, c.After(2*time.Second), pods[1])
}

func TestRolloutsDoNotKeepTheRoomThatEachOtherWaitsFor(t *testing.T) {
	c := fixture.New(t, "maxConnections: 23")
	c.SetBudget(c.Edited("standby", "maxConnections: 23"))
	here, there := []string{"size: 8", "size: 2, budget: standby"}, []string{"size: 2", "size: 8, budget: standby"}
	c.Run(fixture.Deployment("api", 1, here...))
	c.Run(fixture.Deployment("web", 1, there...))
	c.Put(fixture.Deployment("api", 1, there...))
	c.Put(fixture.Deployment("web", 1, here...))
	c.Record()
	c.Record()
	fixture.Says(t, conditions(c), "Stalled=True ReplacementNeeded", "delete pod api-")
}

func TestResizeAlwaysGrowsPodsAndComesToRest(t *testing.T) {
	c := fixture.New(t, "maxConnections: 33, resize: Always")
	api := fixture.Deployment("api", 2, "min: 2, max: 20")
	pods := c.Run(api)
	evicts(t, c.After(time.Hour))
	c.SetBudget(c.Edited(fixture.Orders, slots97+", resize: Always"))
	for _, pod := range slices.Backward(pods) {
		evicts(t, c.After(2*time.Second), pod)
		c.Edit(replace(t, c, api, pod, 20), ready)
	}
	evicts(t, c.After(time.Hour))
}

func TestLoweredCapacityStarvesNobody(t *testing.T) {
	c := fixture.New(t, slots97)
	api := fixture.Deployment("api", 3, "min: 10, max: 24")
	pods := c.Run(api)
	c.SetBudget(c.Edited(fixture.Orders, "maxConnections: 53"))
	fixture.Says(t, conditions(c), "WithinBudget=False Overdraft: Running and guaranteed pods may hold 82 connections, above the 50", "Reconciling=True")
	c.SetBudget(c.Edited(fixture.Orders, "maxConnections: 33"))
	fixture.Says(t, conditions(c), "Stalled=True OverBudget: The floors add up to 40, above the 30", "or maxConnections 43")
	replace(t, c, api, pods[0], 10)
}

func TestAWorkloadWhosePodsAreNotCreatedIsNamedInTheEnd(t *testing.T) {
	c, _, pods := crowded(t, "", 4)
	c.DeletePod(pods[0].UID)
	evicts(t, c.After(0))
	evicts(t, c.After(time.Minute))
	fixture.Says(t, conditions(c), "Reconciling=True")
	evicts(t, c.After(2*time.Minute))
	fixture.Says(t, conditions(c), "Stalled=True ReplacementNeeded", "its workload has fewer pods than it wants")
}

func TestANewcomerBehindARolloutThatHasStoppedIsStalled(t *testing.T) {
	c := fixture.New(t, slots97)
	c.Run(fixture.Deployment("api", 8, "size: 10"))
	c.Put(fixture.Deployment("api", 8, "size: 2"))
	c.Add(fixture.Deployment("web", 1, "size: 20"))
	c.Record()
	fixture.Says(t, conditions(c), "Reconciling=True", "Deployment shop/api keeps its former floor of 10")
	evicts(t, c.After(3*time.Minute))
	fixture.Says(t, conditions(c), "Stalled=True", "That rollout has stopped: fix it, or undo it.")
}
