// Package pooler makes the shares in a budget's status true in its PgBouncers, and moves them with demand.
//
// It has two controllers, so that no file or grant waits for a console. The first
// writes a budget's ConfigMaps and grants, and leaves orders for each pooler pod.
// The second carries out one pod's orders, and leaves its findings for the first.
package pooler

import (
	"context"
	"errors"
	"maps"
	"net/netip"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/controllers/gate"
	"github.com/poolbudget/poolbudget/controllers/internal/loop"
	"github.com/poolbudget/poolbudget/internal/demand"
	"github.com/poolbudget/poolbudget/internal/leader"
	"github.com/poolbudget/poolbudget/internal/observe/usage"
	"github.com/poolbudget/poolbudget/internal/pgbouncer"
	"github.com/poolbudget/poolbudget/internal/snapshot"
	"github.com/poolbudget/poolbudget/internal/workload"
)

const (
	// resyncInterval is how often the ConfigMap, the Secret and each console are read when nothing changes.
	resyncInterval = 5 * time.Second
	firstPause     = 100 * time.Millisecond
	// A console that hangs holds a pod worker until pgbouncer.Timeout, so there are many.
	budgetWorkers, podWorkers = 16, 128
)

// Gate is what the controller needs of the leader.
type Gate interface {
	Snapshot(budget string) *snapshot.Snapshot
	CheckLease() error
	Amend(budget *demand.Budget, owner string, amend func(*v1alpha1.DatabaseBudgetStatus))
	SetFile(budget, pooler string, file *snapshot.File)
	Regrant(ctx context.Context, budget string, uid types.UID, grant leader.Grant) (workload.Version, error)
}

// Servers is what the controller needs of the one that reads the servers.
type Servers interface {
	// Usage returns a budget's last reading and when it began; nil if its server's connections are not seen.
	Usage(budget string) (*usage.Report, time.Time)
	ReadSoon(budget string)
}

// API is what the controller asks of the API server. It is uncached, so that no Secret or ConfigMap is kept or watched.
type API interface {
	client.Reader
	client.SubResourceClientConstructor
	Create(context.Context, client.Object, ...client.CreateOption) error
	Update(context.Context, client.Object, ...client.UpdateOption) error
	Patch(context.Context, client.Object, client.Patch, ...client.PatchOption) error
}

// Console is what the controller asks of a pgbouncer.Console.
type Console interface {
	Snapshot(ctx context.Context) (pgbouncer.Snapshot, error)
	Reload(ctx context.Context, now pgbouncer.Snapshot) error
	Shrink(ctx context.Context, now pgbouncer.Snapshot, file pgbouncer.File) (bool, error)
	Close(ctx context.Context)
}

// Reconciler looks after every pooler, on the leader.
type Reconciler struct {
	Gate Gate
	// Servers may be nil.
	Servers Servers
	API     API
	Dial    func(context.Context, netip.AddrPort, pgbouncer.Login) (Console, error)
	Clock   clock.PassiveClock
	Sleep   func(context.Context, time.Duration) error
	// Namespaces are the only ones in which Secrets are read and ConfigMaps written.
	Namespaces []string
	// Budgets is the queue of Reconcile, and Pods that of ReconcilePod.
	Budgets loop.Queue[string]
	Pods    loop.Queue[*Mailbox]

	// budgets holds a *budgetState by name, and snapshots those of each pooler's pods, by its owner.
	budgets, snapshots sync.Map
}

type budgetState struct {
	uid     types.UID
	poolers map[string]*pooler
	// reports are the poolers', in the order of their names.
	reports []report
}

// Setup adds the controllers to the manager.
func Setup(mgr manager.Manager, gate *gate.Gate, clock clock.PassiveClock, namespaces []string) (*Reconciler, error) {
	budgets, pods := loop.NewQueue[string]("pooler"), loop.NewQueue[*Mailbox]("pooler-pod")
	r := &Reconciler{Gate: gate, API: mgr.GetClient(), Dial: dial, Clock: clock, Sleep: sleep, Namespaces: namespaces, Budgets: budgets, Pods: pods}
	gate.SubscribeWhere(func(spec *v1alpha1.DatabaseBudgetSpec) bool { return len(spec.Poolers) > 0 }, func(name string, idle bool) {
		loop.Wake(budgets, name, idle)
	})
	return r, errors.Join(loop.Add(mgr, "pooler", budgetWorkers, budgets, r.Reconcile), loop.Add(mgr, "pooler-pod", podWorkers, pods, r.ReconcilePod))
}

// Snapshots returns what the consoles of a pooler's pods last showed. Pods that could not be read are left out.
func (r *Reconciler) Snapshots(budget, pooler string) []pgbouncer.PodSnapshot {
	stored, _ := r.snapshots.Load(budget + "/" + pooler)
	snapshots, _ := stored.([]pgbouncer.PodSnapshot)
	return snapshots
}

// Reconcile brings each of a budget's poolers in line with its shares.
func (r *Reconciler) Reconcile(ctx context.Context, name string) (reconcile.Result, error) {
	snap := r.Gate.Snapshot(name)
	stored, _ := r.budgets.LoadOrStore(name, &budgetState{poolers: map[string]*pooler{}})
	b := stored.(*budgetState)
	for _, p := range b.poolers {
		if !p.isIn(snap) {
			p.tellFile(nil)
			p.keepOnly(nil)
			r.snapshots.Delete(p.owner())
			delete(b.poolers, p.name)
		}
	}
	if snap == nil {
		r.budgets.Delete(name)
		return reconcile.Result{}, nil
	}

	var due []time.Time
	for _, spec := range snap.Budget.Spec.Poolers {
		if b.poolers[spec.Name] == nil {
			b.poolers[spec.Name] = &pooler{
				Reconciler: r, budget: name, name: spec.Name, identity: identity{snap.Budget.UID, spec.Namespace, spec.ConfigMap}, mailboxes: map[types.UID]*Mailbox{},
			}
		}
		ctx := log.IntoContext(ctx, log.FromContext(ctx).WithValues("budget", name, "pooler", spec.Name))
		due = append(due, b.poolers[spec.Name].reconcile(ctx, snap))
	}
	r.publish(b, snap.Budget)
	if len(due) == 0 {
		return reconcile.Result{}, nil
	}
	return loop.After(slices.MinFunc(due, time.Time.Compare).Sub(r.Clock.Now())), nil
}

// publish hands the poolers' reports to the gate, if they are news.
func (r *Reconciler) publish(b *budgetState, budget *demand.Budget) {
	var reports []report
	for _, name := range slices.Sorted(maps.Keys(b.poolers)) {
		p := b.poolers[name]
		reports = append(reports, p.report)
		r.snapshots.Store(p.owner(), p.report.snapshots)
	}
	leftOver := len(reports) == 0 && meta.FindStatusCondition(budget.Status.Conditions, v1alpha1.ConditionPoolersInSync) != nil
	if leftOver || len(reports) > 0 && b.uid != budget.UID || !slices.EqualFunc(reports, b.reports, report.saysTheSame) {
		b.uid, b.reports = budget.UID, reports
		r.Gate.Amend(budget, "pooler", func(status *v1alpha1.DatabaseBudgetStatus) {
			setCondition(&status.Conditions, reports)
			for _, report := range reports {
				report.status.amend(status)
			}
		})
	}
}
