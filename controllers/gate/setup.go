package gate

import (
	"context"
	"errors"

	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/poolbudget/poolbudget/controllers/apiserver"
	"github.com/poolbudget/poolbudget/controllers/cluster"
	"github.com/poolbudget/poolbudget/controllers/internal/loop"
	"github.com/poolbudget/poolbudget/internal/explain"
	"github.com/poolbudget/poolbudget/internal/leader"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// Setup adds the controllers to the manager, which must elect its leader through the lease.
func Setup(mgr manager.Manager, watcher *cluster.Watcher, lease *apiserver.Lease) (*Gate, error) {
	api, err := apiserver.NewClient(mgr, lease)
	if err != nil {
		return nil, err
	}
	budgets, statuses, evictions := newQueue[string]("scheduler"), newQueue[string]("status"), newQueue[string]("eviction")
	grants, unlisted := newQueue[*explain.Granted]("grant"), newQueue[workload.Ref]("unlabelled-pods")
	events := mgr.GetEventRecorderFor("poolbudget") //nolint:staticcheck // The newer API merges events that differ only in their message, and sends a burst's all at once.
	g := New(&leader.Term{Identity: lease.Identity(), Cache: watcher.Cache, Clock: clock.RealClock{}}, api, watcher, events,
		Queues{Budgets: budgets, Statuses: statuses, Evictions: evictions, Grants: grants, Unlisted: unlisted})
	return g, errors.Join(
		budgets.run(mgr, 4, g.Scheduler.Reconcile), grants.run(mgr, 16, g.Scheduler.SendGrant), unlisted.run(mgr, 4, g.Scheduler.ListUnlabelled),
		statuses.run(mgr, 4, g.Statuses.Reconcile), evictions.run(mgr, 8, g.Evictions.Reconcile),
		mgr.Add(manager.RunnableFunc(func(ctx context.Context) error {
			select {
			case <-watcher.Synced():
				g.Scheduler.Run(ctx)
			case <-ctx.Done():
			}
			return nil
		})),
	)
}

type queue[T comparable] struct {
	workqueue.TypedRateLimitingInterface[T]
	name string
}

func newQueue[T comparable](name string) queue[T] {
	return queue[T]{workqueue.NewTypedRateLimitingQueueWithConfig(loop.Prompt[T](), workqueue.TypedRateLimitingQueueConfig[T]{Name: name}), name}
}

func (q queue[T]) run(mgr manager.Manager, workers int, work reconcile.TypedFunc[T]) error {
	return loop.Add(mgr, q.name, workers, q.TypedRateLimitingInterface, work)
}
