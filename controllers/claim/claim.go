// Package claim is the only writer of a claim's status.
package claim

import (
	"context"
	"errors"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/controllers/apiserver"
	"github.com/poolbudget/poolbudget/controllers/gate"
	"github.com/poolbudget/poolbudget/controllers/internal/loop"
	"github.com/poolbudget/poolbudget/controllers/routing"
	"github.com/poolbudget/poolbudget/internal/cache"
	"github.com/poolbudget/poolbudget/internal/claimstatus"
	"github.com/poolbudget/poolbudget/internal/leader"
	"github.com/poolbudget/poolbudget/internal/wakeup"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// +kubebuilder:rbac:groups=poolbudget.io,resources=poolclaims/status,verbs=update

// pause batches a budget's decisions. No pod waits for a claim's status.
const pause = 300 * time.Millisecond

// Reconciler takes the claims of one budget at a time, since they share its snapshot.
type Reconciler struct {
	gate   *gate.Gate
	router *routing.Router
	client client.Client
}

// Setup adds it to the manager.
func Setup(mgr manager.Manager, g *gate.Gate, router *routing.Router) error {
	r, queue := &Reconciler{g, router, mgr.GetClient()}, loop.NewQueue[string]("claim")
	g.Subscribe(func(budget string) {
		if g.Cache.ClaimsVersion() > 0 {
			router.Wake()
			queue.AddAfter(budget, pause)
		}
	})
	router.Changed = func() {
		for _, claim := range g.Cache.Claims() {
			queue.AddAfter(claim.Claim.Budget, time.Millisecond)
		}
	}
	return loop.Add(mgr, "claim", 2, queue, r.Reconcile)
}

// Reconcile writes those that have changed.
func (r *Reconciler) Reconcile(ctx context.Context, name string) (reconcile.Result, error) {
	clock := &wakeup.Clock{Now: r.gate.Clock.Now()}
	budgets, selections := map[string]*claimstatus.Budget{}, map[string]map[string][]cache.Selection{}
	budget := func(name string) *claimstatus.Budget {
		if _, known := budgets[name]; !known {
			budgets[name] = r.budget(name, clock)
		}
		return budgets[name]
	}
	var changed []*v1alpha1.PoolClaim
	for _, claim := range r.gate.Cache.Claims() {
		if claim.Claim.Budget != name && (claim.Declaration == nil || !slices.Contains(claim.Declaration.Budgets, name)) {
			continue
		}
		notRouted, known := r.router.NotRouted(claim)
		if !known {
			break // the router wakes this once it has looked
		}
		if selections[claim.Namespace] == nil {
			selections[claim.Namespace] = claimstatus.ByClaim(r.gate.Cache.Selections(claim.Namespace))
		}
		in := claimstatus.Input{Claim: claim, Selections: selections[claim.Namespace][claim.Name], Terms: r.gate.Cache.TermsOf(claim), Budget: budget, NotRouted: notRouted}
		if status := claimstatus.Of(in, clock); !equality.Semantic.DeepEqual(status, claim.Claim.Status) {
			changed = append(changed, withStatus(claim, status))
		}
	}
	var failures []error
	for _, claim := range changed {
		failures = append(failures, r.write(ctx, claim))
	}
	if err := errors.Join(failures...); err != nil {
		return reconcile.Result{}, err
	}
	if len(changed) > 0 { // the cache has not had those yet, and a write may have met a newer version
		clock.WakeAt(clock.Now.Add(time.Second))
	}
	return reconcile.Result{RequeueAfter: clock.Delay()}, nil
}

func (r *Reconciler) budget(name string, clock *wakeup.Clock) (b *claimstatus.Budget) {
	if s := r.gate.Snapshot(name); s != nil {
		r.gate.With(name, func(own *leader.Budget) {
			b = &claimstatus.Budget{Snapshot: s, Review: own.Resizer.Copy().Review(s, clock)}
		})
	}
	return b
}

// withStatus has no spec, which a write of the status does not read.
func withStatus(claim *workload.Object, status *v1alpha1.PoolClaimStatus) *v1alpha1.PoolClaim {
	meta := metav1.ObjectMeta{Namespace: claim.Namespace, Name: claim.Name, UID: claim.UID, ResourceVersion: claim.Version.String()}
	return &v1alpha1.PoolClaim{ObjectMeta: meta, Status: *status.DeepCopy()}
}

func (r *Reconciler) write(ctx context.Context, claim *v1alpha1.PoolClaim) error {
	if err := r.gate.CheckLease(); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, apiserver.RequestTimeout)
	defer cancel()
	if err := r.client.Status().Update(ctx, claim); !apierrors.IsConflict(err) {
		return client.IgnoreNotFound(err)
	}
	return nil
}
