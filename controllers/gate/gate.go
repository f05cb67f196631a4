// Package gate is the leader's work: it runs the decisions on the cluster's
// state, and carries them out. The loop itself never waits for the API server.
package gate

import (
	"context"
	"maps"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/record"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/poolbudget/poolbudget/controllers/cluster"
	"github.com/poolbudget/poolbudget/internal/decide"
	"github.com/poolbudget/poolbudget/internal/demand"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// idleDelay batches changes while no pod waits.
const idleDelay = 100 * time.Millisecond

// Gate starts pods, evicts them, and writes the budgets' status.
type Gate struct {
	cache     *cluster.Cache
	client    client.Client
	clientset kubernetes.Interface
	lease     *Lease
	events    record.EventRecorder

	grants   workqueue.TypedDelayingInterface[types.UID]
	statuses workqueue.TypedDelayingInterface[string]
	surveys  workqueue.TypedDelayingInterface[workload.Ref]
	pauses   workqueue.TypedRateLimiter[string]
	wake     chan struct{}
	// pending holds the decide.Grant of each pod in grants.
	pending sync.Map

	// These are used only with the cache's index.
	decider    *decide.Decider
	again      map[string]time.Time
	amendments map[string]*amendments

	mutex       sync.RWMutex
	books       map[string]*decide.Book
	subscribers []func(budget string)
}

// Setup adds the gate to the manager, which must elect its leader through the lease.
func Setup(mgr manager.Manager, cache *cluster.Cache, lease *Lease) (*Gate, error) {
	clientset, err := kubernetes.NewForConfigAndClient(protobuf(mgr.GetConfig()), mgr.GetHTTPClient())
	if err != nil {
		return nil, err
	}
	g := &Gate{
		cache: cache, client: mgr.GetClient(), clientset: clientset, lease: lease, events: newRecorder(clientset, mgr.GetScheme()),
		pauses: retries[string](), wake: make(chan struct{}, 1), again: map[string]time.Time{}, amendments: map[string]*amendments{}, books: map[string]*decide.Book{},
	}
	cache.With(func(index *demand.Index) { g.decider = decide.New(index, lease.Identity()) })
	if g.grants, err = addWorkers(mgr, "grant", 16, g.sendGrant); err != nil {
		return nil, err
	}
	if g.statuses, err = addWorkers(mgr, "status", 4, g.writeStatus); err != nil {
		return nil, err
	}
	if g.surveys, err = addWorkers(mgr, "survey", 4, g.survey); err != nil {
		return nil, err
	}
	return g, mgr.Add(g)
}

// Start runs one term as the leader.
func (g *Gate) Start(ctx context.Context) error {
	if g.takeOver(ctx) != nil {
		return nil //nolint:nilerr // Only the end of the term ends a takeover.
	}
	go g.surveyInBackground(ctx)

	timer := time.NewTimer(0)
	var last time.Time
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-g.cache.Changed():
		case <-g.wake:
		case <-timer.C:
		}
		var outcome *decide.Outcome
		next := last.Add(idleDelay)
		g.cache.With(func(index *demand.Index) {
			if now := time.Now(); index.AnyWaiting() || !now.Before(next) {
				outcome, next = g.pass(index, now)
				last = now
			}
		})
		if outcome != nil {
			g.carryOut(ctx, outcome)
		}
		if timer.Stop(); !next.IsZero() {
			timer.Reset(time.Until(next))
		}
	}
}

// pass decides for every budget that has changed or is due, and says when the next one is due.
func (g *Gate) pass(index *demand.Index, now time.Time) (outcome *decide.Outcome, next time.Time) {
	for _, name := range index.TakeChanged() {
		g.again[name] = now
	}
	var due []string
	for name, at := range g.again {
		if !at.After(now) {
			due = append(due, name)
			delete(g.again, name)
		}
	}
	outcome = g.decider.Pass(due, now)
	for name, at := range outcome.Again {
		if known, set := g.again[name]; !at.IsZero() && (!set || at.Before(known)) {
			g.again[name] = at
		}
	}
	for _, at := range g.again {
		if next.IsZero() || at.Before(next) {
			next = at
		}
	}
	return outcome, next
}

func (g *Gate) carryOut(ctx context.Context, outcome *decide.Outcome) {
	for _, fault := range outcome.Faults {
		log.FromContext(ctx).Error(fault, "A decision panicked", "stack", fault.Stack)
	}
	for _, grant := range outcome.Grants {
		g.pending.Store(grant.Pod.UID, &grant)
		g.grants.Add(grant.Pod.UID)
	}
	for _, ref := range outcome.Surveys {
		g.surveys.Add(ref)
	}
	for _, eviction := range outcome.Evictions {
		go g.evict(ctx, eviction)
	}
	for _, notice := range outcome.Notices {
		g.notify(notice)
	}

	g.mutex.Lock()
	maps.Copy(g.books, outcome.Books)
	maps.DeleteFunc(g.books, func(_ string, book *decide.Book) bool { return book == nil })
	g.mutex.Unlock()
	for name, book := range outcome.Books {
		g.statuses.AddAfter(name, g.statusDelay(book, outcome.Unrecorded[name]))
		for _, subscriber := range g.subscribers {
			subscriber(name)
		}
	}
}

// tell gives the decider news of a budget, and has it decide again.
func (g *Gate) tell(budget string, news func(*decide.Decider)) {
	g.cache.With(func(*demand.Index) {
		news(g.decider)
		g.again[budget] = time.Now()
	})
	select {
	case g.wake <- struct{}{}:
	default:
	}
}
