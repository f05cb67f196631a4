package leadertest

import (
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/cache"
	"github.com/poolbudget/poolbudget/internal/explain"
	"github.com/poolbudget/poolbudget/internal/leader"
	"github.com/poolbudget/poolbudget/internal/readiness"
	"github.com/poolbudget/poolbudget/internal/resize"
	"github.com/poolbudget/poolbudget/internal/scheduler"
	"github.com/poolbudget/poolbudget/internal/snapshot"
	"github.com/poolbudget/poolbudget/internal/verdict"
	"github.com/poolbudget/poolbudget/internal/wakeup"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// Outcome is what the leader decides for every budget.
type Outcome struct {
	scheduler.Outcome
	Evictions []*resize.Eviction
	// Again is when the scheduler would look at Orders again.
	Again time.Time
}

// Pass decides for every budget.
func (c *Cluster) Pass() Outcome {
	all := Outcome{Outcome: scheduler.Outcome{Unwritten: sets.New[string]()}}
	names := sets.List(sets.KeySet(c.TakeChanged()).Insert(c.Leader.Budgets()...))
	evicting := map[string]workload.Ref{}
	for _, name := range names {
		own := c.Leader.Schedule(name)
		all.Grants, all.Notices, all.Faults = append(all.Grants, own.Grants...), append(all.Notices, own.Notices...), append(all.Faults, own.Faults...)
		all.Unwritten = all.Unwritten.Union(own.Unwritten)
		if name == Orders {
			all.Again = c.Now.Add(own.Delay)
		}
		c.Leader.With(name, func(b *leader.Budget) { evicting[name], _ = b.Resizer.InFlight() })
	}
	for _, name := range names {
		delete(evicting, name)
		busy := func(ref workload.Ref) bool { return slices.Contains(slices.Collect(maps.Values(evicting)), ref) }
		c.Leader.With(name, func(b *leader.Budget) {
			if b.Snapshot == nil {
				return
			}
			if eviction := b.Resizer.Next(b.Snapshot, busy, &wakeup.Clock{Now: c.Now}); eviction != nil {
				all.Evictions = append(all.Evictions, eviction)
			}
			evicting[name], _ = b.Resizer.InFlight()
		})
	}
	return all
}

// After decides now, and returns what is decided once some time has passed.
func (c *Cluster) After(wait time.Duration) Outcome {
	c.Pass()
	c.Now = c.Now.Add(wait)
	return c.Pass()
}

// With gives the leader's memory of Orders.
func (c *Cluster) With(use func(*leader.Budget)) { c.Leader.With(Orders, use) }

// Snapshot is that of Orders.
func (c *Cluster) Snapshot() *snapshot.Snapshot { return c.Leader.Snapshot(Orders) }

// Status is the next status of Orders.
func (c *Cluster) Status() (status *v1alpha1.DatabaseBudgetStatus) {
	c.With(func(b *leader.Budget) { status, _ = c.Leader.NextStatus(b, &wakeup.Clock{Now: c.Now}) })
	return status
}

// BeginWrite has that status sent, with no answer yet.
func (c *Cluster) BeginWrite() {
	status := c.Status()
	c.With(func(b *leader.Budget) { b.Write.Begin(status, b.Snapshot.Budget.ResourceVersion) })
}

// Report says why Orders is ready or not.
func (c *Cluster) Report() (report readiness.Report) {
	c.With(func(b *leader.Budget) { report = b.Report(&wakeup.Clock{Now: c.Now}) })
	return report
}

// DryRun is what admission answers to a new or changed workload or autoscaler.
func DryRun(c *cache.Cache, object *workload.Object, now time.Time) verdict.Verdict {
	verdicts, _ := new(verdict.Reservations).Judge(c, []verdict.Change{{Object: object, DryRun: true}}, nil, now)
	return verdicts[0]
}

// Is expects a reason of this type.
func Is[R explain.Reason](t testing.TB, reason explain.Reason) R {
	t.Helper()
	typed, ok := reason.(R)
	if !ok {
		t.Fatalf("the reason is %T, want %T: %v", reason, typed, reason)
	}
	return typed
}

// Equal expects two values to be the same.
func Equal(t testing.TB, got, want any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %#v, want %#v", got, want)
	}
}

// Says expects an error's text to contain each part.
func Says(t testing.TB, err error, parts ...string) {
	t.Helper()
	if err == nil || slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(err.Error(), part) }) {
		t.Errorf("got %v, want %q", err, parts)
	}
}
