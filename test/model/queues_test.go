package model

import (
	"context"
	"iter"
	"slices"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/poolbudget/poolbudget/internal/explain"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// quiet is the controllers' context.
var quiet = log.IntoContext(context.Background(), logr.Discard())

type queues struct {
	budgetQueue, statusQueue, evictionQueue queue[string]
	grantQueue                              queue[*explain.Granted]
	unlistedQueue                           queue[workload.Ref]
}

func (r *replica) openQueues() {
	r.budgetQueue.open(r, r.schedule)
	r.statusQueue.open(r, r.gate.Statuses.Reconcile)
	r.evictionQueue.open(r, r.gate.Evictions.Reconcile)
	r.grantQueue.open(r, r.gate.Scheduler.SendGrant)
	r.unlistedQueue.open(r, r.gate.Scheduler.ListUnlabelled)
}

// controllers lists what the leader does by itself.
func (w *world) controllers() []func() bool {
	r := w.leader
	if r.gate == nil {
		return nil
	}
	schedule := func() bool {
		r.news = false
		r.gate.Scheduler.Dispatch()
		return r.budgetQueue.work()
	}
	moves := []func() bool{schedule, schedule, r.statusQueue.work, r.evictionQueue.work, r.grantQueue.work, r.unlistedQueue.work, r.moveReaders}
	for i, move := range moves {
		moves[i] = func() bool { return r == w.leader && move() }
	}
	return moves
}

func (q *queues) alarms() []time.Time {
	return slices.Concat(q.budgetQueue.alarms(), q.statusQueue.alarms(), q.evictionQueue.alarms(), q.grantQueue.alarms(), q.unlistedQueue.alarms())
}

// queue is a workqueue on the model's clock. Each Reconcile is a coroutine, which rests while its request is under way.
type queue[T comparable] struct {
	r         *replica
	reconcile reconcile.TypedFunc[T]
	items     []item[T]
	working   sets.Set[T]
}

type item[T comparable] struct {
	key T
	due time.Time
}

func (q *queue[T]) open(r *replica, work reconcile.TypedFunc[T]) {
	q.r, q.reconcile, q.working = r, work, sets.New[T]()
}

// AddAfter keeps the earlier of two times, as a workqueue does.
func (q *queue[T]) AddAfter(key T, pause time.Duration) {
	due := q.r.now.Add(pause)
	if i := slices.IndexFunc(q.items, func(it item[T]) bool { return it.key == key }); i < 0 {
		q.items = append(q.items, item[T]{key, due})
	} else if due.Before(q.items[i].due) {
		q.items[i].due = due
	}
}

func (q *queue[T]) alarms() (times []time.Time) {
	for _, it := range q.items {
		times = append(times, it.due)
	}
	return times
}

func (q *queue[T]) idleFor(period time.Duration) bool {
	return len(q.working) == 0 && !slices.ContainsFunc(q.items, func(it item[T]) bool { return !it.due.After(q.r.now.Add(period)) })
}

// work starts every item that is due.
func (q *queue[T]) work() (moved bool) {
	var due []T
	q.items = slices.DeleteFunc(q.items, func(it item[T]) bool {
		starts := !it.due.After(q.r.now) && !q.working.Has(it.key)
		if starts {
			due = append(due, it.key)
		}
		return starts
	})
	// The cache names the changed budgets in no order.
	if names, are := any(due).([]string); are {
		slices.Sort(names)
	}
	for _, key := range due {
		q.working.Insert(key)
		c := &coroutine{}
		c.resume, _ = iter.Pull(func(rest func(struct{}) bool) {
			c.rest = func() { rest(struct{}{}) }
			result, err := q.reconcile(context.WithValue(quiet, coroutineKey{}, c), key)
			if q.working.Delete(key); err != nil {
				q.AddAfter(key, 10*time.Millisecond)
			} else if result.RequeueAfter > 0 {
				q.AddAfter(key, result.RequeueAfter)
			}
		})
		c.resume()
	}
	return len(due) > 0
}

type coroutineKey struct{}

type coroutine struct {
	rest   func()
	resume func() (struct{}, bool)
}
