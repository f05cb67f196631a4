// Package routing keeps the webhook configurations through which the API server sends the operator what claims select.
// The chart makes them empty, and the operator cannot create them, so a release or an uninstall lasts.
package routing

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/util/retry"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/poolbudget/poolbudget/controllers/cluster"
	"github.com/poolbudget/poolbudget/controllers/configurations"
	"github.com/poolbudget/poolbudget/controllers/internal/loop"
	"github.com/poolbudget/poolbudget/controllers/webhooks"
	"github.com/poolbudget/poolbudget/internal/explain"
	"github.com/poolbudget/poolbudget/internal/release"
	"github.com/poolbudget/poolbudget/internal/routing"
	"github.com/poolbudget/poolbudget/internal/verdict"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// +kubebuilder:rbac:groups=admissionregistration.k8s.io,resources=mutatingwebhookconfigurations;validatingwebhookconfigurations,verbs=get;update,resourceNames=poolbudget-claims

// trustDelay is the time that API servers get to learn of a configuration before a claim says that it is in force.
const trustDelay = 500 * time.Millisecond

var (
	errMissing = errors.New(`the webhook configurations are missing, as after "kubectl poolbudget release"; run "helm upgrade" to bring them back`)
	errExempt  = errors.New("pods in this namespace never are, so that the operator cannot block itself or the cluster")
	errFull    = fmt.Errorf("the selectors of all claims add up to at most %d bytes, and this namespace's take the most; delete some", routing.MaxBytes)
)

// Router is safe for concurrent use. Any replica routes the claims that it admits, and the leader all changes.
type Router struct {
	// Changed is told when NotRouted may answer otherwise. Set it before the manager starts.
	Changed func()

	client client.Client
	cache  *cluster.Watcher
	clock  clock.Clock
	// exempt starts with the operator's namespace.
	exempt []string
	queue  workqueue.TypedRateLimitingInterface[reconcile.Request]

	// mutex covers a pass. begun counts them, so that callers who wait share the next.
	mutex    sync.Mutex
	begun    atomic.Int64
	finished int64
	// inForce is what the leader last found; nil before that.
	inForce atomic.Pointer[outcome]
}

type outcome struct {
	// version counts the changes to claims that it covers.
	version   int64
	selectors map[workload.Ref]string
	failures  map[workload.Ref]error
	pending   bool
}

// Setup needs a manager whose client does not read from a cache.
func Setup(mgr manager.Manager, cache *cluster.Watcher, clock clock.Clock, exempt []string) (*Router, error) {
	r := &Router{client: mgr.GetClient(), cache: cache, clock: clock, exempt: exempt, queue: loop.NewQueue[reconcile.Request]("routing")}
	again := handler.EnqueueRequestsFromMapFunc(func(context.Context, client.Object) []reconcile.Request { return []reconcile.Request{{}} })
	named := configurations.Named(release.WebhookConfigurations...)
	return r, builder.ControllerManagedBy(mgr).Named("routing").
		WatchesMetadata(&admissionv1.MutatingWebhookConfiguration{}, again, named).
		WatchesMetadata(&admissionv1.ValidatingWebhookConfiguration{}, again, named).
		WithOptions(controller.Options{NewQueue: func(string, workqueue.TypedRateLimiter[reconcile.Request]) workqueue.TypedRateLimitingInterface[reconcile.Request] {
			r.queue.Add(reconcile.Request{})
			return r.queue
		}}).Complete(r)
}

// Wake has the leader look again if a claim has come, gone or changed. It does not block.
func (r *Router) Wake() {
	if known := r.inForce.Load(); known == nil || known.version != r.cache.ClaimsVersion() {
		r.queue.Add(reconcile.Request{})
	}
}

// NotRouted says why a claim's pods are not sent to the operator, or nil. known is false until this leader has looked.
func (r *Router) NotRouted(claim *workload.Object) (why *explain.NotRouted, known bool) {
	switch o := r.inForce.Load(); {
	case o == nil:
		return nil, false
	case o.failures[claim.Ref] != nil || claim.Declaration != nil && o.selectors[claim.Ref] != claim.Claim.Selector.String():
		return &explain.NotRouted{Cause: o.failures[claim.Ref]}, true
	}
	return nil, true
}

// Reconcile routes, and tells the claims once that is in force.
func (r *Router) Reconcile(ctx context.Context, _ reconcile.Request) (result reconcile.Result, err error) {
	select {
	case <-r.cache.Synced():
	case <-ctx.Done():
		return result, nil
	}
	r.mutex.Lock()
	o, err := r.pass(ctx)
	r.mutex.Unlock()
	if err != nil && !errors.Is(err, errMissing) {
		o.keep(r.inForce.Load())
	}
	if len(o.selectors) > 0 {
		r.clock.Sleep(trustDelay) // which also paces the writes
	}
	r.inForce.Store(o)
	r.Changed()
	r.Wake()
	if o.pending {
		result.RequeueAfter = verdict.ReservationLife
	}
	if err != nil && !errors.Is(err, errMissing) {
		return reconcile.Result{}, err
	}
	return result, nil
}

// keep is for a write that failed, which leaves in force what was.
func (o *outcome) keep(earlier *outcome) {
	for ref, selector := range o.selectors {
		if earlier != nil && earlier.selectors[ref] == selector && earlier.failures[ref] == nil {
			delete(o.failures, ref)
		}
	}
}

// Route returns once the configurations have all claims that were admitted at the call.
func (r *Router) Route(ctx context.Context) error {
	earlier := r.begun.Load()
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.finished > earlier {
		return nil
	}
	_, err := r.pass(ctx)
	return err
}

func (r *Router) pass(ctx context.Context) (o *outcome, err error) {
	number := r.begun.Add(1)
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	err = retry.RetryOnConflict(retry.DefaultRetry, func() error {
		o = &outcome{version: r.cache.ClaimsVersion(), selectors: map[workload.Ref]string{}, failures: map[workload.Ref]error{}}
		return r.write(ctx, o)
	})
	if err == nil {
		r.finished = number
		return o, nil
	}
	if apierrors.IsNotFound(err) {
		err = errMissing
	}
	for _, claim := range r.cache.Claims() {
		o.selectors[claim.Ref], o.failures[claim.Ref] = claim.Claim.Selector.String(), err
	}
	return o, err
}

// write reads the claims after the configurations, so that of two replicas the one that writes last knows the most.
func (r *Router) write(ctx context.Context, o *outcome) error {
	var pods, labelledPods admissionv1.MutatingWebhookConfiguration
	var workloads, labelledWorkloads admissionv1.ValidatingWebhookConfiguration
	own := client.ObjectKey{Name: release.ClaimsWebhookConfiguration}
	if err := cmp.Or(r.client.Get(ctx, own, &pods), r.client.Get(ctx, own, &workloads)); err != nil {
		return err
	}
	missing := cmp.Or(r.client.Get(ctx, configurations.Key, &labelledPods), r.client.Get(ctx, configurations.Key, &labelledWorkloads))
	reservations, err := webhooks.ReadReservations(ctx, r.client, r.exempt[0])
	if err = cmp.Or(client.IgnoreNotFound(missing), err); err != nil {
		return err
	}

	pending, stored := r.cache.AllClaims(ctx, reservations)
	for _, claim := range stored {
		o.selectors[claim.Ref] = claim.Claim.Selector.String()
		if slices.Contains(r.exempt, claim.Namespace) {
			o.failures[claim.Ref] = errExempt
		}
	}
	groups, leftOut := routing.Groups(slices.DeleteFunc(slices.Concat(stored, pending), func(claim *workload.Object) bool { return o.failures[claim.Ref] != nil }))
	for _, claim := range leftOut {
		o.failures[claim.Ref] = errFull
	}
	o.pending = len(pending) > 0

	// Without the webhooks for the label, there are none for claims either.
	var podHooks []admissionv1.MutatingWebhook
	var workloadHooks []admissionv1.ValidatingWebhook
	if at := slices.IndexFunc(labelledPods.Webhooks, func(w admissionv1.MutatingWebhook) bool { return w.Name == "pods.poolbudget.io" }); at >= 0 {
		podHooks = routing.PodWebhooks(groups, labelledPods.Webhooks[at])
	}
	if at := slices.IndexFunc(labelledWorkloads.Webhooks, func(w admissionv1.ValidatingWebhook) bool { return w.Name == "workloads.poolbudget.io" }); at >= 0 {
		workloadHooks = routing.WorkloadWebhooks(groups, labelledWorkloads.Webhooks[at])
	}
	// Together, since the API server compiles every condition of each, and a new claim waits for that.
	var updates errgroup.Group
	updates.Go(func() error { return update(ctx, r.client, &pods, &pods.Webhooks, podHooks) })
	updates.Go(func() error { return update(ctx, r.client, &workloads, &workloads.Webhooks, workloadHooks) })
	return cmp.Or(updates.Wait(), missing)
}

func update[W any](ctx context.Context, c client.Client, configuration client.Object, stored *[]W, wanted []W) error {
	if equality.Semantic.DeepEqual(*stored, wanted) {
		return nil
	}
	*stored = wanted
	log.FromContext(ctx).Info("Routing what the claims select", "webhooks", len(wanted))
	return c.Update(ctx, configuration)
}
