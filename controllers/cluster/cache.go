// Package cluster keeps a demand.Index up to date with the API server. It
// stores only what bears on a budget, so other pods and workloads cost no memory.
package cluster

import (
	"context"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/demand"
	"github.com/poolbudget/poolbudget/internal/verdict"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// Cache is one replica's view of the cluster.
type Cache struct {
	client client.WithWatch
	pods   *feed
	synced chan struct{}
	// changed holds at most one wake-up for the gate.
	changed chan struct{}
	// budgets repeats the index's, so that admitting a pod never waits for the lock.
	budgets sync.Map
	// crowded holds the namespaces that have verdict.MaxWaitingPods at the gate, for the same reason.
	crowded sync.Map

	mutex sync.Mutex
	index *demand.Index
	// reached holds, for each kind, the version that its watch has delivered.
	reached   map[string]workload.Version
	sightings sightings
	surveys   map[workload.Ref]context.CancelFunc
}

// New returns a cache that fills once it is started.
func New(reader client.WithWatch) *Cache {
	c := &Cache{
		client: reader, synced: make(chan struct{}), changed: make(chan struct{}, 1),
		index: demand.NewIndex(), reached: map[string]workload.Version{}, surveys: map[workload.Ref]context.CancelFunc{},
	}
	c.pods = c.podFeed()
	return c
}

// With runs use with the index to itself. use must not block.
func (c *Cache) With(use func(*demand.Index)) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	use(c.index)
}

func (c *Cache) update(change func()) {
	c.With(func(*demand.Index) { change() })
	select {
	case c.changed <- struct{}{}:
	default:
	}
}

// Changed delivers a value after any change. It has one reader.
func (c *Cache) Changed() <-chan struct{} { return c.changed }

// Synced is closed once every kind has been listed.
func (c *Cache) Synced() <-chan struct{} { return c.synced }

// Budget returns nil for a budget that does not exist.
func (c *Cache) Budget(name string) *demand.Budget {
	stored, _ := c.budgets.Load(name)
	budget, _ := stored.(*demand.Budget)
	return budget
}

// Crowded reports whether a namespace may have no further pod at the gate.
func (c *Cache) Crowded(namespace string) bool {
	_, crowded := c.crowded.Load(namespace)
	return crowded
}

func (c *Cache) noteCrowding(namespace string) {
	if c.index.WaitingIn(namespace) >= verdict.MaxWaitingPods {
		c.crowded.Store(namespace, nil)
	} else {
		c.crowded.Delete(namespace)
	}
}

// Wrote takes in a budget that this replica has just written or read, ahead of the watch.
func (c *Cache) Wrote(object *v1alpha1.DatabaseBudget) {
	budget := reduceBudget(object)
	c.update(func() {
		if known := c.index.Budget(budget.Name); known != nil && known.UID == budget.UID {
			c.putBudget(budget)
		}
	})
}

func reduceBudget(object *v1alpha1.DatabaseBudget) *demand.Budget {
	object.ManagedFields = nil
	return demand.NewBudget(object)
}

func (c *Cache) putBudget(budget *demand.Budget) {
	known := c.index.Budget(budget.Name)
	if known != nil && known.UID == budget.UID && workload.ParseVersion(known.ResourceVersion) >= workload.ParseVersion(budget.ResourceVersion) {
		return
	}
	c.index.ReplaceBudget(budget.Name, budget)
	c.budgets.Store(budget.Name, budget)
}

// Await waits for the index to show something that the API server is known to hold.
func (c *Cache) Await(ctx context.Context, shown func(*demand.Index) bool) error {
	const interval, patience = time.Millisecond, time.Second
	check := func(context.Context) (done bool, _ error) {
		c.With(func(index *demand.Index) { done = shown(index) })
		return done, nil
	}
	if done, _ := check(ctx); done {
		return nil
	}
	return wait.PollUntilContextTimeout(ctx, interval, patience, false, check)
}

// AwaitBudgets makes sure that a budget is not taken for missing only because it is milliseconds old.
func (c *Cache) AwaitBudgets(ctx context.Context, names []string) {
	for _, name := range names {
		if name != "" && c.Budget(name) == nil && c.client.Get(ctx, client.ObjectKey{Name: name}, &v1alpha1.DatabaseBudget{}) == nil {
			_ = c.Await(ctx, func(index *demand.Index) bool { return index.Budget(name) != nil }) // else it stays missing
		}
	}
}

// Judge is verdict.Reservations.Judge on this replica's view, once that has
// caught up with every change that the reservations no longer list.
func (c *Cache) Judge(ctx context.Context, reservations *verdict.Reservations, requests []verdict.Request) (verdicts []verdict.Verdict, next *verdict.Reservations) {
	// A watch that is a second behind must not stop deploys: the gate stands behind admission.
	_ = c.Await(ctx, func(*demand.Index) bool {
		for kind, landing := range reservations.Landed {
			if c.reached[kind] < landing.Version && time.Now().Before(landing.Expires) {
				return false
			}
		}
		return true
	})
	c.With(func(index *demand.Index) {
		verdicts, next = reservations.Judge(index, requests, c.sightings.of, time.Now())
	})
	return verdicts, next
}

// sightings remembers the last version of each object, deleted ones included,
// for at least as long as a reservation lives.
type sightings struct {
	current, previous map[types.UID]workload.Version
	started           time.Time
}

func (s *sightings) note(uid types.UID, version workload.Version) {
	if time.Since(s.started) > 2*verdict.ReservationLife {
		s.current, s.previous, s.started = map[types.UID]workload.Version{}, s.current, time.Now()
	}
	s.current[uid] = version
}

func (s *sightings) of(object *workload.Object) workload.Version {
	return max(s.current[object.UID], s.previous[object.UID])
}
