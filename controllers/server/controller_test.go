package server

import (
	"errors"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/controllers/internal/loop"
	"github.com/poolbudget/poolbudget/internal/demand"
	"github.com/poolbudget/poolbudget/internal/leader/leadertest"
	"github.com/poolbudget/poolbudget/internal/pgbouncer"
	"github.com/poolbudget/poolbudget/internal/snapshot"
	"github.com/poolbudget/poolbudget/test/harness"
)

// fixedGate has snapshots that never change, and keeps what it is told of each status.
type fixedGate struct {
	snapshots map[string]*snapshot.Snapshot
	reasons   map[string]string
}

func (g *fixedGate) Snapshot(budget string) *snapshot.Snapshot { return g.snapshots[budget] }
func (g *fixedGate) CheckLease() error                         { return nil }
func (g *fixedGate) SetRoleLimits(string, map[string]int)      {}

func (g *fixedGate) Amend(budget *demand.Budget, _ string, amend func(*v1alpha1.DatabaseBudgetStatus)) {
	var status v1alpha1.DatabaseBudgetStatus
	amend(&status)
	g.reasons[budget.Name] = meta.FindStatusCondition(status.Conditions, observed).Reason
}

func TestAPanicCostsOneBudgetUntilItsCauseHasGone(t *testing.T) {
	t.Parallel()
	r := newRig(t, 18)
	broken, clock := true, clocktesting.NewFakeClock(time.Now())
	r.options.Clock = clock
	r.options.Consoles = func(budget, _ string) []pgbouncer.PodSnapshot {
		if budget == "unlucky" && broken {
			panic("a bug")
		}
		return nil
	}
	c, g := leadertest.New(t, "maxConnections: 100"), &fixedGate{snapshots: map[string]*snapshot.Snapshot{}, reasons: map[string]string{}}
	for _, name := range []string{"unlucky", "neighbour"} {
		c.SetBudget(c.Edited(name, "maxConnections: 100, connection: {secretRef: {namespace: db, name: monitor}}, "+
			"poolers: [{name: main, namespace: db, users: [{name: app, size: 2}]}]"))
		g.snapshots[name] = c.Leader.Snapshot(name)
	}
	servers := &Reconciler{Options: *r.options, gate: g}
	defer servers.disconnect(t.Context())
	reconcile := func(budget, reason string, fault error) {
		t.Helper()
		result, err := servers.Reconcile(t.Context(), budget)
		if !errors.Is(err, fault) || err == nil && result.RequeueAfter != r.options.Timing.Reading {
			t.Fatalf("%s gave %+v, %v", budget, result, err)
		}
		harness.Must(t, harness.Equal("the reason of "+budget, g.reasons[budget], reason))
	}

	reconcile("unlucky", v1alpha1.ReasonWorkerFailed, loop.ErrPanic)
	reconcile("neighbour", v1alpha1.ReasonObserved, nil)
	broken = false
	reconcile("unlucky", v1alpha1.ReasonWorkerFailed, nil) // A wake-up does not cut the pause short.
	clock.Step(r.options.Timing.Reading)
	reconcile("unlucky", v1alpha1.ReasonObserved, nil)
}
