// Package gate wires the leader's controllers together, and is what those for poolers
// and servers use of them. None of it waits for those, so a slow server holds up no pod.
package gate

import (
	"context"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/record"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/controllers/budget"
	"github.com/poolbudget/poolbudget/controllers/eviction"
	"github.com/poolbudget/poolbudget/controllers/internal/loop"
	"github.com/poolbudget/poolbudget/controllers/scheduler"
	"github.com/poolbudget/poolbudget/internal/demand"
	"github.com/poolbudget/poolbudget/internal/explain"
	"github.com/poolbudget/poolbudget/internal/leader"
	"github.com/poolbudget/poolbudget/internal/snapshot"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// +kubebuilder:rbac:groups="",resources=events,verbs=create;patch

// evictionPause batches the changes that could call for an eviction, which waits seconds anyway.
const evictionPause = 200 * time.Millisecond

// API is what the leader asks of the API server.
type API interface {
	scheduler.API
	budget.API
	eviction.API
	Regrant(ctx context.Context, pod *workload.Pod) error
}

// Queues are the controllers'.
type Queues struct {
	Budgets, Statuses, Evictions loop.Queue[string]
	Grants                       loop.Queue[*explain.Granted]
	Unlisted                     loop.Queue[workload.Ref]
}

// Gate is one term's controllers.
type Gate struct {
	*leader.Term
	Scheduler *scheduler.Reconciler
	Statuses  *budget.Reconciler
	Evictions *eviction.Reconciler

	api         API
	subscribers []func(budget string)
}

// New starts nothing.
func New(term *leader.Term, api API, watcher scheduler.Watcher, events record.EventRecorder, queues Queues) *Gate {
	g := &Gate{Term: term, api: api}
	g.Statuses = &budget.Reconciler{Term: term, API: api, Events: events, Statuses: queues.Statuses, Budgets: queues.Budgets}
	g.Evictions = &eviction.Reconciler{Term: term, API: api, Events: events, Reviewed: func(name string) { g.Statuses.Enqueue(name, false) }}
	g.Scheduler = &scheduler.Reconciler{
		Term: term, API: api, Watcher: watcher, Events: events, Budgets: queues.Budgets, Grants: queues.Grants, Unlisted: queues.Unlisted,
		Decided: func(name string, unwritten bool) {
			g.Statuses.Enqueue(name, unwritten)
			queues.Evictions.AddAfter(name, evictionPause)
			for _, notify := range g.subscribers {
				notify(name)
			}
		},
	}
	return g
}

// Subscribe has notify called after each decision on a budget, and after its
// deletion; only on the leader. Call it before the manager starts. notify must not block.
func (g *Gate) Subscribe(notify func(budget string)) { g.subscribers = append(g.subscribers, notify) }

// SubscribeWhere is Subscribe for a controller that has work in only some budgets, and takes a whole snapshot at each look.
// It hears of an idle one only when the budget itself has changed.
func (g *Gate) SubscribeWhere(busy func(*v1alpha1.DatabaseBudgetSpec) bool, notify func(budget string, idle bool)) {
	var versions sync.Map
	g.Subscribe(func(name string) {
		if budget := g.Cache.Budget(name); budget == nil || busy(&budget.Spec) {
			versions.Delete(name)
			notify(name, false)
		} else if last, _ := versions.Swap(name, budget.ResourceVersion); last != budget.ResourceVersion {
			notify(name, true)
		}
	})
}

// CheckLease returns an error unless this replica may still write.
func (g *Gate) CheckLease() error { return g.api.Check() }

// Amend is budget.Reconciler.Amend.
func (g *Gate) Amend(budget *demand.Budget, owner string, amend func(*v1alpha1.DatabaseBudgetStatus)) {
	g.Statuses.Amend(budget, owner, amend)
}

// SetFile notes what a pooler's ConfigMap holds. With nil that is not known, and the pooler's new pods wait.
func (g *Gate) SetFile(budget, pooler string, file *snapshot.File) {
	g.With(budget, func(b *leader.Budget) {
		if file == nil {
			delete(b.Files, pooler)
		} else {
			b.Files[pooler] = *file
		}
	})
	g.Scheduler.Budgets.AddAfter(budget, 0)
}

// SetRoleLimits notes each limited role's CONNECTION LIMIT, which a pod waits a moment to have raised. Report a
// lower limit before it is applied, and take a Snapshot after that; report a higher one once it is applied.
func (g *Gate) SetRoleLimits(budget string, limits map[string]int) {
	g.With(budget, func(b *leader.Budget) { b.RoleLimits = limits })
	g.Scheduler.Budgets.AddAfter(budget, 0)
}

// Regrant changes what a live pooler pod may hold, and returns the version that the patch replaces.
// It fails for a rise that there is no room for, and for a pod that has changed meanwhile.
func (g *Gate) Regrant(ctx context.Context, budget string, uid types.UID, grant leader.Grant) (workload.Version, error) {
	pod, err := g.Term.Regrant(budget, uid, grant)
	if err != nil {
		return 0, err
	}
	return pod.Version, g.api.Regrant(ctx, pod)
}
