// Package observer watches each budget's server and poolers from the leader. It
// reports usage and advice for the gate to write, and keeps the role limits.
package observer

import (
	"context"
	"sync"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/fields"
	admissionclient "k8s.io/client-go/kubernetes/typed/admissionregistration/v1"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/controllers/gate"
	"github.com/poolbudget/poolbudget/internal/decide"
	"github.com/poolbudget/poolbudget/internal/demand"
	"github.com/poolbudget/poolbudget/internal/release"
	"github.com/poolbudget/poolbudget/internal/usage"
)

// +kubebuilder:rbac:groups="",resources=pods,verbs=list
// +kubebuilder:rbac:groups=admissionregistration.k8s.io,resources=mutatingwebhookconfigurations,verbs=list;watch

// leader is what the workers use of the gate.
type leader interface {
	Book(budget string) *decide.Book
	Books() map[string]*decide.Book
	FreshBook(budget string) *decide.Book
	CheckLease() error
	Amend(budget *demand.Budget, owner string, amend func(*v1alpha1.DatabaseBudgetStatus))
	SetRoleLimits(budget string, limits map[string]int)
}

// Observer runs one worker for each budget, so that a slow server delays no other.
type Observer struct {
	options Options
	gate    leader
	// podWebhook follows the configuration without which pods are not sized.
	podWebhook toolscache.SharedInformer

	mutex   sync.Mutex
	workers map[string]*worker
	added   chan struct{}
}

// Reading is the latest that is known of a budget, with none of the status's damping or limits.
type Reading struct {
	// Usage is nil unless the server's connections were seen.
	Usage  *usage.Report
	Advice []v1alpha1.Advice
}

// Setup adds the observer to the manager.
func Setup(mgr manager.Manager, g *gate.Gate, options Options) (*Observer, error) {
	admission, err := admissionclient.NewForConfigAndClient(mgr.GetConfig(), mgr.GetHTTPClient())
	if err != nil {
		return nil, err
	}
	o := &Observer{options: options, gate: g, workers: map[string]*worker{}, added: make(chan struct{}, 1)}
	o.podWebhook = toolscache.NewSharedInformer(toolscache.NewListWatchFromClient(admission.RESTClient(), "mutatingwebhookconfigurations", "",
		fields.OneTermEqualSelector("metadata.name", release.WebhookConfiguration)), &admissionv1.MutatingWebhookConfiguration{}, 0)
	if _, err := o.podWebhook.AddEventHandler(toolscache.ResourceEventHandlerFuncs{DeleteFunc: func(any) { o.wakeAll() }}); err != nil {
		return nil, err
	}
	g.Subscribe(o.wake)
	return o, mgr.Add(o)
}

// Start runs one term as the leader.
func (o *Observer) Start(ctx context.Context) error {
	var running sync.WaitGroup
	defer running.Wait()
	running.Go(func() { o.podWebhook.RunWithContext(ctx) })
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-o.added:
		}
		o.mutex.Lock()
		for name, w := range o.workers {
			if !w.started {
				w.started = true
				running.Go(func() { w.run(log.IntoContext(ctx, log.Log.WithName("observer").WithValues("budget", name))) })
			}
		}
		o.mutex.Unlock()
	}
}

// Reading is empty for a budget that this replica does not watch.
func (o *Observer) Reading(budget string) Reading {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	if w := o.workers[budget]; w != nil {
		return w.reading
	}
	return Reading{}
}

// uninstalled reports whether the pod webhook is gone. Pods then start with their
// templates' sizes, and a role limit would refuse them.
func (o *Observer) uninstalled() bool {
	return o.podWebhook.HasSynced() && len(o.podWebhook.GetStore().ListKeys()) == 0
}

func (o *Observer) wake(budget string) {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	if o.workers[budget] == nil {
		o.workers[budget] = &worker{Observer: o, name: budget, woken: make(chan struct{}, 1)}
		signal(o.added)
	}
	signal(o.workers[budget].woken)
}

func (o *Observer) wakeAll() {
	for budget := range o.gate.Books() {
		o.wake(budget)
	}
}

// retire forgets a budget's worker, unless the budget has come back meanwhile.
func (o *Observer) retire(budget string) bool {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	if o.gate.Book(budget) != nil {
		return false
	}
	delete(o.workers, budget)
	return true
}

func signal(channel chan<- struct{}) {
	select {
	case channel <- struct{}{}:
	default:
	}
}
