// Package pooler makes the shares in a budget's status true in its PgBouncers.
//
// It has two controllers, so that no file or grant waits for a console. The first
// writes a budget's ConfigMaps and grants, and leaves orders for each pooler pod.
// The second carries out one pod's orders, and leaves its findings for the first.
package pooler

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/controllers/internal/loop"
	"github.com/poolbudget/poolbudget/internal/demand"
	"github.com/poolbudget/poolbudget/internal/pgbouncer"
	"github.com/poolbudget/poolbudget/internal/snapshot"
)

const (
	// resyncInterval is how often the ConfigMap, the Secret and each console are read when nothing changes.
	resyncInterval = 5 * time.Second
	requestTimeout = 10 * time.Second
	firstPause     = 100 * time.Millisecond
	// A console that hangs holds a pod worker until pgbouncer.Timeout, so there are many.
	budgetWorkers, podWorkers = 16, 128
)

// Gate is what the controller needs of the leader.
type Gate interface {
	Subscribe(notify func(budget string))
	Snapshot(budget string) *snapshot.Snapshot
	CheckLease() error
	Amend(budget *demand.Budget, owner string, amend func(*v1alpha1.DatabaseBudgetStatus))
	SetFile(budget, pooler string, file *snapshot.File)
	Regrant(ctx context.Context, budget string, uid types.UID, connections int) error
}

// Reconciler looks after every pooler, on the leader.
type Reconciler struct {
	gate  Gate
	clock clock.Clock
	// client is uncached, so that no Secret or ConfigMap is kept or watched.
	client     client.Client
	namespaces []string

	queue    *loop.Budgets
	podQueue priorityqueue.PriorityQueue[*mailbox]
	// budgets holds a *budgetState by name.
	budgets sync.Map
}

type budgetState struct {
	uid     types.UID
	poolers map[string]*pooler
	// reports are the poolers', in the order of their names.
	reports   []report
	snapshots atomic.Pointer[[]pgbouncer.PodSnapshot]
}

// Setup adds the controllers to the manager. They read Secrets and write ConfigMaps in these namespaces only.
func Setup(mgr manager.Manager, gate Gate, clock clock.Clock, namespaces []string) (*Reconciler, error) {
	r := &Reconciler{
		gate: gate, clock: clock, client: mgr.GetClient(), namespaces: namespaces,
		queue: loop.NewBudgets("pooler"), podQueue: priorityqueue.New[*mailbox]("pooler-pod"),
	}
	gate.Subscribe(r.queue.Wake)
	budgets, err := loop.New("pooler", budgetWorkers, r.queue.PriorityQueue, r.Reconcile)
	if err != nil {
		return nil, err
	}
	pods, err := loop.New("pooler-pod", podWorkers, r.podQueue, r.reconcilePod)
	if err != nil {
		return nil, err
	}
	return r, errors.Join(mgr.Add(budgets), mgr.Add(pods))
}

// Snapshots returns what the consoles of a budget's pooler pods last showed, by
// pooler and pod. Pods that could not be read are left out.
func (r *Reconciler) Snapshots(budget string) []pgbouncer.PodSnapshot {
	if state, known := r.budgets.Load(budget); known {
		if snapshots := state.(*budgetState).snapshots.Load(); snapshots != nil {
			return *snapshots
		}
	}
	return nil
}

// Reconcile brings each of a budget's poolers in line with its shares.
func (r *Reconciler) Reconcile(ctx context.Context, name string) (reconcile.Result, error) {
	snap := r.gate.Snapshot(name)
	stored, _ := r.budgets.LoadOrStore(name, &budgetState{poolers: map[string]*pooler{}})
	b := stored.(*budgetState)
	for _, p := range b.poolers {
		if !p.isIn(snap) {
			p.tellFile(nil)
			p.keepOnly(nil)
			delete(b.poolers, p.name)
		}
	}
	r.queue.SetIdle(name, snap != nil && len(snap.Budget.Spec.Poolers) == 0)
	if snap == nil {
		r.budgets.Delete(name)
		return reconcile.Result{}, nil
	}

	var due []time.Time
	for _, spec := range snap.Budget.Spec.Poolers {
		if b.poolers[spec.Name] == nil {
			b.poolers[spec.Name] = &pooler{
				Reconciler: r, budget: name, name: spec.Name, identity: identity{snap.Budget.UID, spec.Namespace, spec.ConfigMap}, mailboxes: map[types.UID]*mailbox{},
			}
		}
		ctx := log.IntoContext(ctx, log.FromContext(ctx).WithValues("budget", name, "pooler", spec.Name))
		due = append(due, b.poolers[spec.Name].reconcile(ctx, snap))
	}
	r.publish(b, snap.Budget)
	if len(due) == 0 {
		return reconcile.Result{}, nil
	}
	return loop.After(slices.MinFunc(due, time.Time.Compare).Sub(r.clock.Now())), nil
}

// publish hands the poolers' reports to the gate, if they are news.
func (r *Reconciler) publish(b *budgetState, budget *demand.Budget) {
	var reports []report
	var snapshots []pgbouncer.PodSnapshot
	for _, name := range slices.Sorted(maps.Keys(b.poolers)) {
		reports, snapshots = append(reports, b.poolers[name].report), append(snapshots, b.poolers[name].report.snapshots...)
	}
	b.snapshots.Store(&snapshots)
	leftOver := len(reports) == 0 && meta.FindStatusCondition(budget.Status.Conditions, v1alpha1.ConditionPoolersInSync) != nil
	if leftOver || len(reports) > 0 && b.uid != budget.UID || !slices.EqualFunc(reports, b.reports, report.saysTheSame) {
		b.uid, b.reports = budget.UID, reports
		r.gate.Amend(budget, "pooler", func(status *v1alpha1.DatabaseBudgetStatus) { setCondition(&status.Conditions, reports) })
	}
}
