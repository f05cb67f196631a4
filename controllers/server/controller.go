// Package server reads each budget's PostgreSQL server from the leader. It
// reports usage and advice for the gate to write, and keeps the role limits.
package server

import (
	"context"
	"sync"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/controllers/gate"
	"github.com/poolbudget/poolbudget/controllers/internal/loop"
	"github.com/poolbudget/poolbudget/internal/demand"
	"github.com/poolbudget/poolbudget/internal/observe/usage"
	"github.com/poolbudget/poolbudget/internal/release"
	"github.com/poolbudget/poolbudget/internal/snapshot"
)

// +kubebuilder:rbac:groups="",resources=pods,verbs=list
// +kubebuilder:rbac:groups=admissionregistration.k8s.io,resources=mutatingwebhookconfigurations,verbs=list;watch

// workers are many, since a server that hangs holds one until its call times out.
const workers = 128

// Gate is what the controller needs of the leader.
type Gate interface {
	Snapshot(budget string) *snapshot.Snapshot
	CheckLease() error
	Amend(budget *demand.Budget, owner string, amend func(*v1alpha1.DatabaseBudgetStatus))
	SetRoleLimits(budget string, limits map[string]int)
}

// Reconciler looks after every budget's server, on the leader.
type Reconciler struct {
	Options
	gate  Gate
	queue loop.Queue[string]
	// budgets holds a *budgetState by name, readings a Reading, and hurried those that are to be read out of turn.
	budgets, readings, hurried sync.Map
	// woken holds those that have had news since their last snapshot.
	woken sync.Map
}

// Reading is the latest that is known of a budget, with none of the status's damping or limits.
type Reading struct {
	// Usage is nil unless the server's connections were seen.
	Usage  *usage.Report
	Advice []v1alpha1.Advice
	began  time.Time
}

// New returns a controller that the gate's decisions wake through its queue. It starts nothing.
func New(gate *gate.Gate, queue loop.Queue[string], options Options) *Reconciler {
	options.workloadOf, options.events = gate.Cache.WorkloadOf, gate.Statuses.Events
	r := &Reconciler{Options: options, gate: gate, queue: queue}
	gate.SubscribeWhere(func(spec *v1alpha1.DatabaseBudgetSpec) bool { return spec.Connection != nil }, func(name string, idle bool) {
		r.woken.Store(name, nil)
		loop.Wake(queue, name, idle)
	})
	return r
}

// Setup adds the controller to the manager.
func Setup(mgr manager.Manager, gate *gate.Gate, options Options) (*Reconciler, error) {
	queue := loop.NewQueue[string]("server")
	r := New(gate, queue, options)
	controller, err := loop.New("server", workers, queue, r.Reconcile)
	if err != nil {
		return nil, err
	}
	everyBudget := handler.TypedEnqueueRequestsFromMapFunc(func(context.Context, *admissionv1.MutatingWebhookConfiguration) (names []string) {
		for name := range r.budgets.Range {
			r.woken.Store(name, nil)
			names = append(names, name.(string))
		}
		return names
	})
	if err := controller.Watch(source.TypedKind(mgr.GetCache(), &admissionv1.MutatingWebhookConfiguration{}, everyBudget)); err != nil {
		return nil, err
	}
	return r, mgr.Add(manager.RunnableFunc(func(ctx context.Context) error {
		defer r.disconnect(ctx)
		return controller.Start(ctx)
	}))
}

// Reading is empty for a budget that this replica does not read.
func (r *Reconciler) Reading(budget string) Reading {
	stored, _ := r.readings.Load(budget)
	reading, _ := stored.(Reading)
	return reading
}

// Usage is the Reading's, with when that began.
func (r *Reconciler) Usage(budget string) (*usage.Report, time.Time) {
	reading := r.Reading(budget)
	return reading.Usage, reading.began
}

// ReadSoon has a budget's server read out of turn.
func (r *Reconciler) ReadSoon(budget string) {
	r.hurried.Store(budget, nil)
	r.woken.Store(budget, nil)
	loop.Wake(r.queue, budget, false)
}

// Reconcile reads a budget's server when that is due, and follows its role limits in between.
func (r *Reconciler) Reconcile(ctx context.Context, name string) (reconcile.Result, error) {
	ctx = log.IntoContext(ctx, log.FromContext(ctx).WithValues("budget", name))
	stored, _ := r.budgets.LoadOrStore(name, &budgetState{Reconciler: r, name: name})
	b := stored.(*budgetState)
	if _, woken := r.woken.LoadAndDelete(name); !woken && b.pollIsDue() {
		_ = loop.Recover(ctx, func() { b.poll(ctx) }) // It is logged, and a poll has no part in the status.
		return loop.After(b.untilNext()), nil
	}
	snap := r.gate.Snapshot(name)
	if b.monitor != nil && (snap == nil || snap.Budget.UID != b.last.budget.UID) {
		_ = loop.Recover(ctx, func() { b.monitor.release(ctx, b.last.budget) }) // No status is left to show a panic in.
		b.reset(ctx)
	}
	if snap == nil {
		r.budgets.Delete(name)
		return reconcile.Result{}, nil
	}
	if err := loop.Recover(ctx, func() { b.sync(ctx, snap) }); err != nil {
		b.fail(ctx, snap.Budget)
		return reconcile.Result{}, err
	}
	return loop.After(b.untilNext()), nil
}

// uninstalled reports whether the pod webhook is gone. Pods then start with their
// templates' sizes, and a role limit would refuse them.
func (r *Reconciler) uninstalled(ctx context.Context) bool {
	return apierrors.IsNotFound(r.Webhooks.Get(ctx, client.ObjectKey{Name: release.WebhookConfiguration}, &admissionv1.MutatingWebhookConfiguration{}))
}

// disconnect leaves the role limits as they are: no pod is granted until the next leader keeps them.
func (r *Reconciler) disconnect(ctx context.Context) {
	parting, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	for _, b := range r.budgets.Range {
		b.(*budgetState).save(parting)
		b.(*budgetState).reset(ctx)
	}
}
