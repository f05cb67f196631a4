// Package pooler makes the shares in a budget's status true in its PgBouncers.
//
// Each pooler has a worker, which writes the ConfigMap and the pods' grants. It
// never waits for a console: each visit to one runs apart and reports back.
package pooler

import (
	"context"
	"maps"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/controllers/gate"
	"github.com/poolbudget/poolbudget/internal/decide"
	"github.com/poolbudget/poolbudget/internal/demand"
	"github.com/poolbudget/poolbudget/internal/pgbouncer"
)

// leader is what the workers use of the gate.
type leader interface {
	Book(budget string) *decide.Book
	Books() map[string]*decide.Book
	FreshBook(budget string) *decide.Book
	CheckLease() error
	Amend(budget *demand.Budget, owner string, amend func(*v1alpha1.DatabaseBudgetStatus))
	SetFile(budget, pooler string, file *decide.File)
	Regrant(ctx context.Context, budget string, uid types.UID, connections int) error
}

// Controller runs a worker for each pooler, on the leader.
type Controller struct {
	gate leader
	// client is uncached, so that no Secret or ConfigMap is kept or watched.
	client     client.Client
	namespaces []string

	// mutex is taken under the cluster cache's lock, so the gate is never told anything under it.
	mutex sync.Mutex
	// launch is set while this replica leads.
	launch func(*worker)
	// workers is by budget and pooler.
	workers map[string]map[string]*worker
}

// Setup adds the controller to the manager. It reads Secrets and writes ConfigMaps in these namespaces only.
func Setup(mgr manager.Manager, g *gate.Gate, namespaces []string) (*Controller, error) {
	c := &Controller{gate: g, client: mgr.GetClient(), namespaces: namespaces, workers: map[string]map[string]*worker{}}
	g.Subscribe(c.notify)
	return c, mgr.Add(c)
}

// Start runs one term as the leader.
func (c *Controller) Start(ctx context.Context) error {
	var running sync.WaitGroup
	c.setLaunch(func(w *worker) { running.Go(func() { w.run(ctx) }) })
	for budget := range c.gate.Books() {
		c.notify(budget)
	}
	<-ctx.Done()
	c.setLaunch(nil)
	running.Wait()
	return nil
}

func (c *Controller) setLaunch(launch func(*worker)) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.launch = launch
}

// Snapshots returns what the consoles of a budget's pooler pods last showed, by
// pooler and pod. Pods that could not be read are left out.
func (c *Controller) Snapshots(budget string) (snapshots []pgbouncer.PodSnapshot) {
	for _, report := range c.reports(budget) {
		snapshots = append(snapshots, report.snapshots...)
	}
	return snapshots
}

func (c *Controller) reports(budget string) (reports []report) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	for _, pooler := range slices.Sorted(maps.Keys(c.workers[budget])) {
		reports = append(reports, *c.workers[budget][pooler].report.Load())
	}
	return reports
}

func (c *Controller) notify(name string) {
	var poolers []v1alpha1.Pooler
	if book := c.gate.Book(name); book != nil {
		poolers = book.Budget.Spec.Poolers
		if len(poolers) == 0 && meta.FindStatusCondition(book.Budget.Status.Conditions, v1alpha1.ConditionPoolersInSync) != nil {
			c.amend(book.Budget)
		}
	}

	c.mutex.Lock()
	defer c.mutex.Unlock()
	for _, pooler := range poolers {
		if c.launch == nil || c.workers[name][pooler.Name] != nil {
			continue
		}
		if c.workers[name] == nil {
			c.workers[name] = map[string]*worker{}
		}
		c.workers[name][pooler.Name] = newWorker(c, name, pooler.Name)
		c.launch(c.workers[name][pooler.Name])
	}
	for _, w := range c.workers[name] {
		select {
		case w.wake <- struct{}{}:
		default:
		}
	}
}

// retire forgets a worker whose pooler has gone. Should the pooler be back already, another starts.
func (c *Controller) retire(w *worker) {
	c.mutex.Lock()
	if delete(c.workers[w.budget], w.name); len(c.workers[w.budget]) == 0 {
		delete(c.workers, w.budget)
	}
	c.mutex.Unlock()
	if book := c.gate.Book(w.budget); book != nil {
		c.amend(book.Budget)
		c.notify(w.budget)
	}
}

// amend has the budget's status written with the workers' reports as they then stand.
func (c *Controller) amend(budget *demand.Budget) {
	name := budget.Name
	c.gate.Amend(budget, "pooler", func(status *v1alpha1.DatabaseBudgetStatus) {
		setCondition(&status.Conditions, c.reports(name))
	})
}
