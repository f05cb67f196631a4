package pooler

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/decide"
	"github.com/poolbudget/poolbudget/internal/decide/decidetest"
	"github.com/poolbudget/poolbudget/internal/demand"
	"github.com/poolbudget/poolbudget/test/harness"
)

// fixedGate has books that never change, and keeps what it is told of each file.
type fixedGate struct {
	books map[string]*decide.Book
	stuck sync.Map
}

func (g *fixedGate) Book(budget string) *decide.Book                                    { return g.books[budget] }
func (g *fixedGate) Books() map[string]*decide.Book                                     { return g.books }
func (g *fixedGate) FreshBook(budget string) *decide.Book                               { return g.books[budget] }
func (g *fixedGate) CheckLease() error                                                  { return nil }
func (g *fixedGate) Amend(*demand.Budget, string, func(*v1alpha1.DatabaseBudgetStatus)) {}
func (g *fixedGate) Regrant(context.Context, string, types.UID, int) error              { return nil }

func (g *fixedGate) SetFile(budget, _ string, file *decide.File) {
	g.stuck.Store(budget, file != nil && file.Stuck)
}

func TestAPanicCostsOnePoolerUntilItsCauseHasGone(t *testing.T) {
	var broken atomic.Bool
	broken.Store(true)
	api := fake.NewClientBuilder().WithInterceptorFuncs(interceptor.Funcs{
		Create: func(ctx context.Context, api client.WithWatch, object client.Object, options ...client.CreateOption) error {
			if object.GetName() == "unlucky" && broken.Load() {
				panic("a bug")
			}
			return api.Create(ctx, object, options...)
		},
	}).Build()
	cluster, g := decidetest.New(t, "maxConnections: 100"), &fixedGate{books: map[string]*decide.Book{}}
	for _, name := range []string{"unlucky", "neighbour"} {
		cluster.SetBudget(cluster.Edited(name, `maxConnections: 100, poolers: [{name: main, namespace: db, version: "1.24", configMap: `+name+`, users: [{name: app, size: 2}]}]`))
		g.books[name] = cluster.Leader.Open(name, cluster.Now)
	}
	c := &Controller{gate: g, client: api, namespaces: []string{"db"}, workers: map[string]map[string]*worker{}}
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	defer running.Wait()
	defer cancel()
	running.Go(func() { _ = c.Start(ctx) })
	wait := func(budget, reason string, podsStartRegardless bool) {
		t.Helper()
		harness.Eventually(t, func() error {
			conditions := []metav1.Condition{{Type: v1alpha1.ConditionPoolersInSync}}
			if setCondition(&conditions, c.reports(budget)); len(conditions) == 0 {
				conditions = append(conditions, metav1.Condition{})
			}
			stuck, _ := g.stuck.Load(budget)
			return harness.Equal("the reason of "+budget+", and its stuck file", [2]any{conditions[0].Reason, stuck}, [2]any{reason, podsStartRegardless})
		})
	}

	wait("unlucky", v1alpha1.ReasonWorkerFailed, true)
	wait("neighbour", v1alpha1.ReasonInSync, false)
	broken.Store(false)
	wait("unlucky", v1alpha1.ReasonInSync, false)
}
