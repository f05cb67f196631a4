package observer

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/decide"
	"github.com/poolbudget/poolbudget/internal/decide/decidetest"
	"github.com/poolbudget/poolbudget/internal/demand"
	"github.com/poolbudget/poolbudget/internal/pgbouncer"
	"github.com/poolbudget/poolbudget/test/harness"
)

// fixedGate has books that never change, and keeps what it is told of each status.
type fixedGate struct {
	books    map[string]*decide.Book
	statuses sync.Map
}

func (g *fixedGate) Book(budget string) *decide.Book      { return g.books[budget] }
func (g *fixedGate) Books() map[string]*decide.Book       { return g.books }
func (g *fixedGate) FreshBook(budget string) *decide.Book { return g.books[budget] }
func (g *fixedGate) CheckLease() error                    { return nil }
func (g *fixedGate) SetRoleLimits(string, map[string]int) {}

func (g *fixedGate) Amend(budget *demand.Budget, _ string, amend func(*v1alpha1.DatabaseBudgetStatus)) {
	var status v1alpha1.DatabaseBudgetStatus
	amend(&status)
	g.statuses.Store(budget.Name, meta.FindStatusCondition(status.Conditions, observed).Reason)
}

func TestAPanicCostsOneBudgetUntilItsCauseHasGone(t *testing.T) {
	t.Parallel()
	r := newRig(t, 18)
	var broken atomic.Bool
	broken.Store(true)
	r.options.Consoles = func(budget string) []pgbouncer.PodSnapshot {
		if budget == "unlucky" && broken.Load() {
			panic("a bug")
		}
		return nil
	}
	c, g := decidetest.New(t, "maxConnections: 100"), &fixedGate{books: map[string]*decide.Book{}}
	for _, name := range []string{"unlucky", "neighbour"} {
		c.SetBudget(c.Edited(name, "maxConnections: 100, connection: {secretRef: {namespace: db, name: monitor}}"))
		g.books[name] = c.Leader.Open(name, c.Now)
	}
	o := &Observer{options: *r.options, gate: g}
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	defer running.Wait()
	defer cancel()
	for name := range g.books {
		running.Go(func() { (&worker{Observer: o, name: name}).run(ctx) })
	}
	waitReason := func(budget, want string) {
		t.Helper()
		harness.Eventually(t, func() error {
			got, _ := g.statuses.Load(budget)
			return harness.Equal[any]("the reason of "+budget, got, want)
		})
	}

	waitReason("unlucky", v1alpha1.ReasonWorkerFailed)
	waitReason("neighbour", v1alpha1.ReasonObserved)
	broken.Store(false)
	waitReason("unlucky", v1alpha1.ReasonObserved)
}
