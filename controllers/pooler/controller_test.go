package pooler

import (
	"context"
	"errors"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"
	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/demand"
	"github.com/poolbudget/poolbudget/internal/leader"
	"github.com/poolbudget/poolbudget/internal/leader/leadertest"
	"github.com/poolbudget/poolbudget/internal/snapshot"
	"github.com/poolbudget/poolbudget/internal/workload"
	"github.com/poolbudget/poolbudget/test/harness"
)

// fixedGate has snapshots that never change, and keeps what it is told of each file and status.
type fixedGate struct {
	snapshots map[string]*snapshot.Snapshot
	stuck     map[string]bool
	reasons   map[string]string
}

func (g *fixedGate) Snapshot(budget string) *snapshot.Snapshot { return g.snapshots[budget] }
func (g *fixedGate) CheckLease() error                         { return nil }
func (g *fixedGate) Regrant(context.Context, string, types.UID, leader.Grant) (workload.Version, error) {
	return 0, nil
}

func (g *fixedGate) SetFile(budget, _ string, file *snapshot.File) {
	g.stuck[budget] = file != nil && file.Stuck
}

func (g *fixedGate) Amend(budget *demand.Budget, _ string, amend func(*v1alpha1.DatabaseBudgetStatus)) {
	var status v1alpha1.DatabaseBudgetStatus
	amend(&status)
	g.reasons[budget.Name] = status.Conditions[0].Reason
}

func TestAPanicCostsOnePoolerUntilItsCauseHasGone(t *testing.T) {
	broken, clock := true, clocktesting.NewFakeClock(time.Now())
	api := fake.NewClientBuilder().WithInterceptorFuncs(interceptor.Funcs{
		Create: func(ctx context.Context, api client.WithWatch, object client.Object, options ...client.CreateOption) error {
			if object.GetName() == "unlucky" && broken {
				panic("a bug")
			}
			return api.Create(ctx, object, options...)
		},
	}).Build()
	cluster, g := leadertest.New(t, "maxConnections: 100"), &fixedGate{snapshots: map[string]*snapshot.Snapshot{}, stuck: map[string]bool{}, reasons: map[string]string{}}
	for _, name := range []string{"unlucky", "neighbour"} {
		cluster.SetBudget(cluster.Edited(name, `maxConnections: 100, poolers: [{name: main, namespace: db, version: "1.24", configMap: `+name+`, users: [{name: app, size: 2}]}]`))
		g.snapshots[name] = cluster.Leader.Snapshot(name)
	}
	r := &Reconciler{Gate: g, Clock: clock, API: api, Namespaces: []string{"db"}}
	reconcile := func(budget, reason string, podsStartRegardless bool) {
		t.Helper()
		result, err := r.Reconcile(t.Context(), budget)
		harness.Must(t, errors.Join(err,
			harness.Equal("the pause of "+budget, result.RequeueAfter, resyncInterval),
			harness.Equal("its reason", g.reasons[budget], reason),
			harness.Equal("its stuck file", g.stuck[budget], podsStartRegardless)))
	}

	reconcile("unlucky", v1alpha1.ReasonWorkerFailed, true)
	reconcile("neighbour", v1alpha1.ReasonNoWorkload, false)
	broken = false
	reconcile("unlucky", v1alpha1.ReasonWorkerFailed, true) // A wake-up does not cut the pause short.
	clock.Step(resyncInterval)
	reconcile("unlucky", v1alpha1.ReasonNoWorkload, false)
}
