package leader_test

import (
	"errors"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/explain"
	"github.com/poolbudget/poolbudget/internal/leader"
	fixture "github.com/poolbudget/poolbudget/internal/leader/leadertest"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// single runs a workload of one pod and no surge.
func single(c *fixture.Cluster, name, pool string) (*workload.Object, *workload.Pod) {
	object := fixture.Deployment(name, 1, pool)
	object.Kind, object.Surge.IntVal = "StatefulSet", 0
	return object, c.Run(object)[0]
}

func TestAPodWhosePredecessorHasStoppedStartsAtTheSizeThatItHad(t *testing.T) {
	c := fixture.New(t, slots97)
	queue, old := single(c, "queue", "size: 5")
	_, neighbour := single(c, "neighbour", "min: 2, max: 92")
	queue.Declaration = fixture.Declare("size: 6")
	c.Put(queue.WithReplicas(1))
	next := replace(t, c, queue, old, 5)
	c.Edit(next, ready)

	c.DeletePod(neighbour.UID)
	c.Record()
	evicts(t, c.After(time.Hour))
	remedy := reports[explain.Guaranteed](t, c).BelowFloor
	fixture.Equal(t, []any{remedy.Pod.UID, remedy.Restart}, []any{next.UID, true})
}

func TestAWorkloadWithNoPodDoesNotWaitForItsDrain(t *testing.T) {
	c := fixture.New(t, slots97)
	api := fixture.Deployment("api", 3, "size: 20")
	c.Run(api)
	worker, old := single(c, "worker", "min: 2, max: 10")
	c.Create(api, 1) // which leaves nothing idle to lend
	starts(t, c.Pass(), 20)
	c.Drain(old)
	c.Create(worker, 1)
	starts(t, c.Pass(), 7)
}

func TestARunThatNeverEndsBlocksNoLaterOne(t *testing.T) {
	c := fixture.New(t, slots97)
	c.Run(fixture.Deployment("api", 3, "min: 2, max: 22"))
	nightly := fixture.Deployment("nightly", 1, "size: 9")
	nightly.Kind, nightly.Surge.IntVal = "CronJob", 0
	c.Edit(c.Run(nightly)[0], func(p *workload.Pod) { p.Ready, p.Batch = false, true })
	for range 2 {
		c.Create(nightly, 1)
		starts(t, c.Pass(), 9)
	}

	waiting := c.Create(nightly, 1)[0]
	starts(t, c.After(time.Minute))
	reports[explain.Guaranteed](t, c)
	c.After(2 * time.Minute)
	long := stalls[explain.LongWait](t, c)
	fixture.Equal(t, []any{long.Pod, long.Holder.Ready}, []any{waiting, false})
}

func TestAQueueBehindRunningWorkIsNoStall(t *testing.T) {
	c := fixture.New(t, slots97+", reserves: {named: [{name: batch, connections: 5}]}")
	job := fixture.Deployment("job", 1, "size: 5, reserve: batch")
	holder := c.Run(job)[0]
	c.Edit(holder, func(p *workload.Pod) { p.Batch = true })
	c.Create(job, 1)
	fixture.Equal(t, waits[explain.ReserveFull](t, c.Pass()).Holder.UID, holder.UID)
	c.After(9 * time.Minute)
	reports[explain.Guaranteed](t, c)
	c.After(time.Minute)
	reports[explain.LongWait](t, c)
}

func TestAPatchThatKeepsFailingIsReported(t *testing.T) {
	c := fixture.New(t, slots97)
	api := c.Add(fixture.Deployment("api", 1, "size: 5"))
	c.Record()
	c.Create(api, 1)
	pod, denial := c.Pass().Grants[0].Pod, errors.New("a policy denies it")
	c.With(func(b *leader.Budget) { b.NotePatch(pod, denial, c.Now) })
	c.After(time.Minute)
	fixture.Equal(t, stalls[explain.LongWait](t, c).Why, explain.PatchFails{Cause: denial})
	c.With(func(b *leader.Budget) { b.NotePatch(pod, nil, c.Now) })
	c.Pass()
	reports[explain.Guaranteed](t, c)
}

func TestAScaleDownUnderALoadRuleStallsNothing(t *testing.T) {
	for _, most := range []string{"max: 10", "max: 50"} {
		c := fixture.New(t, slots97)
		api := fixture.Deployment("api", 10, "min: 1, "+most+", load: {requestsPerSecond: 2000, holdTime: 20ms}")
		pods := c.Run(api)
		for _, pod := range pods {
			c.DeletePod(pod.UID)
		}
		c.Run(fixture.Deployment("web", 1, "size: 20"))
		c.Put(api.WithReplicas(1))
		c.Record()
		c.Create(api, 1)
		if len(c.Pass().Grants) != 1 {
			t.Errorf("with %s, its pod waits", most)
		}
		fixture.Equal(t, reports[explain.Guaranteed](t, c).Underloaded, api.Ref)
		fixture.Is[explain.Fits](t, c.Report().WithinBudget)
	}
}

// blueGreen runs a Rollout's active set, and returns a function that adds further ones.
func blueGreen(c *fixture.Cluster, replicas int, pool string) func(hash string) *workload.Object {
	rollout := fixture.Deployment("api", replicas, pool)
	rollout.Kind, rollout.Serving, rollout.FixedSurge, rollout.Surge = "Rollout", []string{"api-active"}, true, intstr.FromString("100%")
	c.Add(rollout)
	c.Record()
	return func(hash string) *workload.Object {
		set := fixture.Deployment("api-"+hash, replicas, pool)
		set.Kind, set.Owner = "ReplicaSet", rollout.Ref
		return c.Add(set)
	}
}

func TestAPausedRolloutGivesUpItsPodsAtOnce(t *testing.T) {
	for _, paused := range []bool{false, true} {
		c := fixture.New(t, slots97)
		set := blueGreen(c, 2, "min: 2, max: 24")
		pods := append(c.Create(set("active"), 2), c.Create(set("preview"), 2)...)
		c.Pass()
		for _, pod := range pods {
			c.Edit(pod, ready)
		}
		rollout := *c.Object(c.WorkloadOf(pods[0].Owner))
		rollout.AtPause = paused
		c.Put(&rollout)
		c.Add(fixture.Deployment("web", 1, "size: 10"))
		c.Record()
		fixture.Equal(t, len(c.After(10*time.Second).Evictions) == 1, paused)
	}
}

func TestTheRevisionThatTakesTrafficKeepsItsPlaces(t *testing.T) {
	c := fixture.New(t, slots97)
	set := blueGreen(c, 2, "size: 24")
	active := set("active")
	lost := c.Create(active, 2)
	c.Create(set("delayed"), 2)
	c.Create(set("preview"), 2)
	starts(t, c.Pass(), 24, 24, 24, 24)

	for _, pod := range lost {
		c.DeletePod(pod.UID)
	}
	starts(t, c.Pass()) // their replacements are not even created yet
	c.Create(active, 2)
	outcome := c.Pass()
	if starts(t, outcome, 24, 24); outcome.Grants[0].Pod.Owner != active.Ref || outcome.Grants[1].Pod.Owner != active.Ref {
		t.Errorf("%v start", outcome.Grants)
	}
}

func TestNoRevisionLosesItsOnlyReadyPod(t *testing.T) {
	c := fixture.New(t, slots97)
	set := blueGreen(c, 1, "min: 2, max: 48")
	pods := append(c.Create(set("active"), 1), c.Create(set("preview"), 1)...)
	starts(t, c.Pass(), 48, 48)
	for _, pod := range pods {
		c.Edit(pod, ready)
	}
	c.Add(fixture.Deployment("web", 1, "size: 20"))
	c.Record()
	c.After(time.Hour)
	evicts(t, c.After(time.Hour))
	blocked(t, c, explain.OnlyReadyPodOfRevision)
}

func TestAWorkloadWithNoPodTradesItsPlacesForLargerOnes(t *testing.T) {
	c := fixture.New(t, "maxConnections: 34")
	plain := func(pools string) *workload.Object {
		object := fixture.Deployment("queue", 3)
		object.Scale = workload.Scale{Replicas: 3, Recreate: true}
		object.Declaration = workload.Declare(map[string]string{v1alpha1.BudgetLabel: fixture.Orders}, map[string]string{v1alpha1.PoolsAnnotation: pools})
		return object
	}
	old := c.Run(plain("- {size: 5}"))
	single(c, "neighbour", "min: 1, max: 15")
	raised := plain("- {size: 6}")
	fixture.Equal(t, fixture.DryRun(c.Cache, raised, c.Now).Refusal, nil)
	c.Put(raised)
	for _, pod := range old {
		c.DeletePod(pod.UID)
	}
	c.Record()
	c.Create(raised, 3)
	starts(t, c.Pass(), 6, 6)
}
