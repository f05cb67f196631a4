// Package leadertest sets up a leader's view of a cluster, for tests of the decisions.
package leadertest

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/yaml"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/cache"
	"github.com/poolbudget/poolbudget/internal/leader"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// Orders is the budget that every workload here is labelled with.
const Orders = "orders"

// Cluster is a cache, its leader and a clock. Everything lives in the namespace shop.
type Cluster struct {
	*cache.Cache
	Leader *leader.Term
	Now    time.Time

	t      testing.TB
	serial int
}

// New starts with the budget Orders, whose spec is a YAML mapping without its braces.
func New(t testing.TB, spec string) *Cluster {
	c := &Cluster{Cache: cache.New(), Now: time.Unix(1_900_000_000, 0), t: t}
	c.Elect("leader")
	c.SetBudget(c.Edited(Orders, spec))
	return c
}

// Elect starts a term.
func (c *Cluster) Elect(identity string) {
	c.Leader = &leader.Term{Identity: identity, Cache: c.Cache, Clock: Clock{&c.Now}}
}

// Clock shows a time that the test moves.
type Clock struct{ At *time.Time }

// Now is part of clock.PassiveClock.
func (c Clock) Now() time.Time { return *c.At }

// Since is part of clock.PassiveClock.
func (c Clock) Since(at time.Time) time.Duration { return c.At.Sub(at) }

// Edited is a budget with another spec, and the status that it has now.
func (c *Cluster) Edited(name, spec string) *v1alpha1.DatabaseBudget {
	c.t.Helper()
	budget := &v1alpha1.DatabaseBudget{}
	if stored := c.Budget(name); stored != nil {
		budget.Status = stored.Status
	}
	if err := yaml.UnmarshalStrict([]byte("{"+spec+"}"), &budget.Spec); err != nil {
		c.t.Fatal(err)
	}
	c.serial++
	budget.Name, budget.Generation, budget.ResourceVersion = name, int64(c.serial), fmt.Sprint(c.serial)
	return budget
}

// Declare declares pools that are given as in "min: 2, max: 5".
func Declare(pools ...string) *workload.Declaration {
	var text strings.Builder
	for i, pool := range pools {
		fmt.Fprintf(&text, "- {%s, env: {POOL_%d: $(SIZE)}}\n", pool, i)
	}
	return workload.Declare(map[string]string{v1alpha1.BudgetLabel: Orders}, map[string]string{v1alpha1.PoolsAnnotation: text.String()})
}

// Deployment has a surge of one pod.
func Deployment(name string, replicas int, pools ...string) *workload.Object {
	return &workload.Object{
		Ref: workload.Ref{Kind: "Deployment", Namespace: "shop", Name: name}, UID: types.UID(name),
		Declaration: Declare(pools...), Scale: workload.Scale{Replicas: replicas, Surge: intstr.FromInt32(1)},
	}
}

// HPA scales the Deployment of its own name.
func HPA(name string, maxReplicas int) *workload.Object {
	return &workload.Object{
		Ref: workload.Ref{Kind: "HorizontalPodAutoscaler", Namespace: "shop", Name: name}, UID: types.UID("hpa-" + name),
		Target: workload.Ref{Kind: "Deployment", Namespace: "shop", Name: name}, MinReplicas: 1, Scale: workload.Scale{Replicas: maxReplicas},
	}
}

// Add puts a workload that is younger than all before it.
func (c *Cluster) Add(object *workload.Object) *workload.Object {
	c.serial++
	object.Created = int64(c.serial)
	c.Put(object)
	return object
}

// Create puts pods of a workload at the gate, a second ago.
func (c *Cluster) Create(of *workload.Object, count int) (pods []*workload.Pod) {
	for range count {
		c.serial++
		name := fmt.Sprintf("%s-%03d", of.Name, c.serial)
		pod := &workload.Pod{
			Namespace: of.Namespace, Name: name, UID: types.UID(name), Owner: of.Ref, Declaration: of.Declaration,
			Gated: true, Created: c.Now.Unix() - 1, Changed: c.Now.Unix(), Seen: c.Now.Add(-time.Second),
		}
		c.PutPod(pod)
		pods = append(pods, pod)
	}
	return pods
}

// Run adds a workload, records its guarantee, and starts its replicas, ready, at the sizes that they get.
func (c *Cluster) Run(object *workload.Object) []*workload.Pod {
	c.t.Helper()
	c.Add(object)
	c.Record()
	pods := c.Create(object, object.Replicas)
	if granted := len(c.Pass().Grants); granted != len(pods) {
		c.t.Fatalf("%d of the %d pods of %s start", granted, len(pods), object.Ref)
	}
	for _, pod := range pods {
		c.Edit(pod, func(p *workload.Pod) { p.Ready = true })
	}
	return pods
}

// Edit changes a pod as the cache holds it.
func (c *Cluster) Edit(pod *workload.Pod, edit func(*workload.Pod)) {
	next := *c.Pod(pod.UID)
	next.Version++
	edit(&next)
	c.PutPod(&next)
}

// Drain deletes pods with a grace period of half a minute.
func (c *Cluster) Drain(pods ...*workload.Pod) {
	for _, pod := range pods {
		c.Edit(pod, func(p *workload.Pod) { p.Deadline = c.Now.Add(30 * time.Second) })
	}
}

// Record stores the status of every budget.
func (c *Cluster) Record() {
	for _, name := range c.BudgetNames() {
		budget := *c.Budget(name).DatabaseBudget
		c.Leader.With(name, func(b *leader.Budget) { budget.Status = b.Snapshot.Status() })
		c.serial++
		budget.Status.Leader, budget.Status.Observation, budget.ResourceVersion = c.Leader.Identity, c.Budget(name).Status.Observation, fmt.Sprint(c.serial)
		c.SetBudget(&budget)
	}
}
