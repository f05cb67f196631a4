package leader_test

import (
	"slices"
	"testing"
	"time"

	"github.com/poolbudget/poolbudget/internal/explain"
	"github.com/poolbudget/poolbudget/internal/leader"
	fixture "github.com/poolbudget/poolbudget/internal/leader/leadertest"
	"github.com/poolbudget/poolbudget/internal/resize"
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

// replace ends an evicted pod, and starts its successor.
func replace(t *testing.T, c *fixture.Cluster, of *workload.Object, pod *workload.Pod, size int) *workload.Pod {
	t.Helper()
	c.DeletePod(pod.UID)
	c.Record()
	next := c.Create(of, 1)[0]
	starts(t, c.Pass(), size)
	return next
}

func refuse(c *fixture.Cluster, eviction *resize.Eviction, kind explain.BlockerKind) {
	c.With(func(b *leader.Budget) { b.Resizer.Refused(eviction, explain.Blocker{Kind: kind}, c.Now) })
}

func ready(p *workload.Pod) { p.Ready = true }

func TestEvictsOneAtATimeAndNoMoreThanNeeded(t *testing.T) {
	c, api, pods := crowded(t, "", 4)
	fixture.Equal(t, reports[explain.Shortage](t, c).Outlook, explain.Outlook{Lacking: 39, Evictions: 2})
	evicts(t, c.After(time.Second))
	evicts(t, c.After(time.Second), pods[3])
	c.Drain(pods[3])
	evicts(t, c.After(20*time.Second))
	next := replace(t, c, api, pods[3], 2)
	evicts(t, c.After(20*time.Second))

	c.Edit(next, ready)
	evicts(t, c.Pass(), pods[2])
	c.Edit(replace(t, c, api, pods[2], 7), ready)
	evicts(t, c.After(time.Hour))
	fixture.Equal(t, reports[explain.Guaranteed](t, c).Workloads, 2)
	fixture.Is[explain.Fits](t, c.Report().WithinBudget)
}

func TestStalledNamesThePodThatCannotBeEvicted(t *testing.T) {
	for name, test := range map[string]struct {
		spec     string
		replicas int
		edit     func(*workload.Pod)
		want     explain.BlockerKind
	}{
		"alone":  {"", 1, ready, explain.OnlyReadyPod},
		"Never":  {", resize: Never", 4, ready, explain.ResizeNever},
		"of Job": {"", 4, func(p *workload.Pod) { p.Batch = true }, explain.RunsToCompletion},
	} {
		t.Run(name, func(t *testing.T) {
			c, _, pods := crowded(t, test.spec, test.replicas)
			for _, pod := range pods {
				c.Edit(pod, test.edit)
			}
			evicts(t, c.After(time.Hour))
			way := blocked(t, c, test.want)
			fixture.Equal(t, []any{way.Pod.UID, way.Restart}, []any{pods[len(pods)-1].UID, true})
		})
	}
}

func TestStalledSuggestsNoRolloutThatWouldWaitItself(t *testing.T) {
	c := fixture.New(t, slots97+", resize: Never")
	pods := c.Run(fixture.Deployment("api", 2, "min: 20, max: 48"))
	c.Put(fixture.Deployment("api", 3, "min: 20, max: 48"))
	way := blocked(t, c, explain.ResizeNever)
	fixture.Equal(t, []any{way.Pod.UID, way.Restart}, []any{pods[1].UID, false})

	c, _, pods = crowded(t, ", resize: Never", 4)
	c.SetBudget(c.Edited("standby", "maxConnections: 5"))
	c.Put(fixture.Deployment("api", 4, "min: 2, max: 90", "size: 1, budget: standby"))
	c.Record()
	way = blocked(t, c, explain.ResizeNever)
	fixture.Equal(t, []any{way.Pod.UID, way.Restart}, []any{pods[3].UID, false})
}

func TestStalledBehindAStuckPodThatHoldsUpTheNext(t *testing.T) {
	c, api, pods := crowded(t, "", 8)
	c.DeletePod(pods[7].UID)
	stuck := replace(t, c, api, pods[6], 2)
	evicts(t, c.After(time.Hour))
	fixture.Equal(t, blocked(t, c, explain.SiblingNotReady).Blocker.Detail, stuck.String())
}

func TestChangeThatIsNotAdmittedShieldsNoPod(t *testing.T) {
	c, _, pods := crowded(t, "", 4)
	c.Put(fixture.Deployment("api", 4, "min: 30, max: 90"))
	evicts(t, c.After(2*time.Second), pods[3])
}

func TestRefusedEvictionIsReportedAndTriedAgain(t *testing.T) {
	c, _, pods := crowded(t, "", 4)
	refuse(c, c.After(2 * time.Second).Evictions[0], explain.DisruptionBudget)
	evicts(t, c.After(4*time.Second))
	blocked(t, c, explain.DisruptionBudget)
	evicts(t, c.After(time.Second), pods[3])
	blocked(t, c, explain.DisruptionBudget)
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
	refuse(c, c.After(2 * time.Second).Evictions[0], explain.NotBlocked)
	evicts(t, c.Pass())
	outcome := c.After(5 * time.Second)
	evicts(t, outcome, api[2])
	refuse(c, outcome.Evictions[0], explain.NotBlocked)
	c.Now = c.Now.Add(115 * time.Second)
	evicts(t, c.Pass(), jobs[2])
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
	evicts(t, c.Pass(), jobs[2])
	fixture.Equal(t, c.Report().Stalled, false)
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
	way := needsPerson(t, c).InTheWay
	fixture.Equal(t, []any{way.Workload.Name, way.Restart}, []any{"api", false})
}

func TestResizeAlwaysGrowsPodsAndComesToRest(t *testing.T) {
	c := fixture.New(t, "maxConnections: 33, resize: Always")
	api := fixture.Deployment("api", 2, "min: 2, max: 20")
	pods := c.Run(api)
	evicts(t, c.After(time.Hour))
	c.SetBudget(c.Edited(fixture.Orders, slots97+", resize: Always"))
	evicts(t, c.After(time.Second))
	c.Now = c.Now.Add(time.Second)
	for _, pod := range slices.Backward(pods) {
		evicts(t, c.Pass(), pod)
		c.Edit(replace(t, c, api, pod, 20), ready)
	}
	evicts(t, c.After(time.Hour))
}

func TestLoweredCapacityStarvesNobody(t *testing.T) {
	c := fixture.New(t, slots97)
	api := fixture.Deployment("api", 3, "min: 10, max: 24")
	pods := c.Run(api)
	c.SetBudget(c.Edited(fixture.Orders, "maxConnections: 53"))
	fixture.Equal(t, reports[explain.Overdraft](t, c).Reserved, 82)
	fixture.Is[explain.Overdraft](t, c.Report().WithinBudget)
	c.SetBudget(c.Edited(fixture.Orders, "maxConnections: 33"))
	first := stalls[explain.OverBudget](t, c).First
	fixture.Equal(t, append(first.Fixes, first.LargerLimit), []string{"replicas 2", "min 7", "maxConnections 43"})
	replace(t, c, api, pods[0], 10)
}

func TestAWorkloadWhosePodsAreNotCreatedIsNamedInTheEnd(t *testing.T) {
	c, _, pods := crowded(t, "", 4)
	c.DeletePod(pods[0].UID)
	evicts(t, c.After(0))
	evicts(t, c.After(time.Minute))
	reports[explain.Shortage](t, c)
	evicts(t, c.After(2*time.Minute))
	blocked(t, c, explain.PodsMissing)
}

func TestANewcomerBehindARolloutThatHasStoppedIsStalled(t *testing.T) {
	c := fixture.New(t, slots97)
	c.Run(fixture.Deployment("api", 8, "size: 10"))
	c.Put(fixture.Deployment("api", 8, "size: 2"))
	c.Add(fixture.Deployment("web", 1, "size: 20"))
	c.Record()
	fixture.Equal(t, reports[explain.Shortage](t, c).Outlook.Rollout.Floor, 10)
	evicts(t, c.After(3*time.Minute))
	fixture.Equal(t, needsPerson(t, c).Rollout.Workload.Name, "api")
}

func TestADeploymentThatWasCreatedPausedEvictsNobodyUntilItIsResumed(t *testing.T) {
	c, _, pods := crowded(t, "", 4)
	paused := fixture.Deployment("web", 1, "size: 20")
	paused.Paused, paused.Idle = true, true
	c.Put(paused)
	c.Record()
	evicts(t, c.After(time.Hour))
	reports[explain.Guaranteed](t, c)
	c.Put(fixture.Deployment("web", 1, "size: 20"))
	evicts(t, c.After(2*time.Second), pods[3])
}

func TestAStatefulSetsOutdatedPodIsRemovedBeforeOneThatRuns(t *testing.T) {
	c := fixture.New(t, slots97)
	queue, _ := single(c, "queue", "min: 2, max: 97")
	earlier := *queue
	earlier.Declaration = fixture.Declare("size: 60")
	outdated := c.Create(&earlier, 1)[0]
	c.Add(fixture.Deployment("web", 1, "size: 20"))
	c.Record()
	c.After(time.Hour)
	fixture.Equal(t, blocked(t, c, explain.OnlyReadyPod).Outdated, outdated)
}
