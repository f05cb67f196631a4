package leader_test

import (
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/explain"
	"github.com/poolbudget/poolbudget/internal/leader"
	fixture "github.com/poolbudget/poolbudget/internal/leader/leadertest"
	"github.com/poolbudget/poolbudget/internal/workload"
)

func TestANamespaceThatIsNotAllowedChangesNoStatus(t *testing.T) {
	c := fixture.New(t, slots97+`, namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: shop}},
		poolers: [{name: main, namespace: db, maxClientConnections: 100, users: [{name: u, size: 5}]}]`)
	c.Run(fixture.Deployment("api", 1, "size: 5"))
	want := c.Status()

	serial := 0
	for _, annotations := range []map[string]string{
		{v1alpha1.PoolerAnnotation: strings.Repeat("x", 40_000)}, {v1alpha1.PoolerAnnotation: "none"}, {v1alpha1.PoolerAnnotation: "main"},
		{v1alpha1.PoolsAnnotation: "- {size: 90}"}, {v1alpha1.PoolsAnnotation: "]"}, {},
	} {
		for _, gates := range [][]corev1.PodSchedulingGate{nil, {{Name: v1alpha1.SchedulingGate}}} {
			serial++
			uid := fmt.Sprint("pod-", serial)
			annotations[v1alpha1.MaxPodsAnnotation], annotations[v1alpha1.GrantAnnotation] = "1", `{"pod": "`+uid+`", "connections": {"orders": 90}}`
			c.PutPod(workload.ReadPod(&corev1.Pod{Spec: corev1.PodSpec{SchedulingGates: gates}, ObjectMeta: metav1.ObjectMeta{
				Namespace: "outside", Name: uid, UID: types.UID(uid), Labels: map[string]string{v1alpha1.BudgetLabel: fixture.Orders}, Annotations: annotations,
				OwnerReferences: []metav1.OwnerReference{{APIVersion: "example.io/v1", Kind: "Thing", Name: strings.Repeat(uid, 80_000), Controller: new(true)}},
			}}))
		}
	}
	starts(t, c.After(time.Hour))
	got := c.Status()
	for i := range min(len(got.Conditions), len(want.Conditions)) {
		got.Conditions[i].LastTransitionTime = want.Conditions[i].LastTransitionTime
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("the status is %.2000v, and was %v", fmt.Sprint(got), want)
	}
	fixture.Equal(t, fixture.DryRun(c.Cache, fixture.Deployment("web", 1, "size: 1"), c.Now).Refusal, nil)
}

func TestAPanicCostsOneBudget(t *testing.T) {
	c := fixture.New(t, slots97+previewQuota)
	c.SetBudget(c.Edited("other", slots97))
	broken := c.Add(preview(fixture.Deployment("broken", 1, "size: 5")))
	sound := fixture.Deployment("sound", 1)
	sound.Declaration = workload.Declare(map[string]string{v1alpha1.BudgetLabel: "other"}, map[string]string{v1alpha1.PoolsAnnotation: "- {size: 7}"})
	c.Add(sound)
	c.Record()
	c.Memberships(broken.Ref)[0].Requests[0].Quotas = []int{7} // behind the back of the cache

	c.Create(broken, 1)
	c.Create(sound, 1)
	outcome := c.Pass()
	if starts(t, outcome, 7); len(outcome.Faults) != 1 {
		t.Errorf("%d panics are reported", len(outcome.Faults))
	}
	waits[explain.InternalError](t, outcome)
	status := c.Status()
	fixture.Equal(t, meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionStalled).Reason, v1alpha1.ReasonInternalError)
	fixture.Equal(t, status.Workloads[0].Guarantees, []v1alpha1.Guarantee{{Pods: 2, Connections: 5}})
}

func TestALeaderWhoseWritesAreRefusedOutlastsTheLastOne(t *testing.T) {
	c := fixture.New(t, slots97)
	api := c.Add(fixture.Deployment("api", 1, "size: 5"))
	c.Record()
	c.Elect("next")
	c.Create(api, 1)
	refuse := func(wait time.Duration) fixture.Outcome {
		c.Now = c.Now.Add(wait)
		c.BeginWrite()
		c.With(func(b *leader.Budget) { b.Write.Refused(false, c.Now) })
		return c.Pass()
	}
	starts(t, refuse(0))
	starts(t, refuse(59*time.Second))
	starts(t, refuse(time.Second), 5)
}

func TestPodsOfNoWorkloadGoOnCountingWhenTheirNamespaceIsShutOut(t *testing.T) {
	c := fixture.New(t, slots97)
	c.Record()
	c.Create(&workload.Object{Ref: workload.Ref{Kind: workload.BarePodKind, Namespace: "shop", Name: "debug"}, Declaration: fixture.Declare("size: 25")}, 1)
	starts(t, c.Pass(), 25)
	c.Record()
	c.SetBudget(c.Edited(fixture.Orders, slots97+", namespaceSelector: {matchLabels: {team: a}}"))
	c.Record()
	fixture.Equal(t, c.Status().Held, int64(25))
}

func TestABusyBudgetHoldsUpNoOthersPod(t *testing.T) {
	c := fixture.New(t, slots97)
	c.SetBudget(c.Edited("busy", slots97))
	api := c.Add(fixture.Deployment("api", 1, "size: 5"))
	c.Record()
	c.Create(api, 1)
	c.Leader.With("busy", func(*leader.Budget) {
		starts(t, fixture.Outcome{Outcome: c.Leader.Schedule(fixture.Orders).Outcome}, 5)
	})
}

func TestBudgetsThatDoNotExistCostNothing(t *testing.T) {
	c := fixture.New(t, slots97)
	api := fixture.Deployment("debug", 1, "size: 1", "size: 2, budget: a", "size: 3, budget: b")
	api.Kind = workload.BarePodKind
	c.Record()
	c.Create(api, 1)
	waits[explain.BudgetMissing](t, c.Pass())
	fixture.Equal(t, c.Leader.Budgets(), []string{fixture.Orders})

	c.SetBudget(c.Edited("a", slots97))
	c.Record()
	c.SetBudget(c.Edited("b", slots97))
	c.Record()
	starts(t, c.Pass(), 1)
	fixture.Equal(t, c.Leader.Snapshot("b").Held("b"), 3)
}
