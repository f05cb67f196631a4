// Package leader keeps what one leader knows of each budget, and runs the decisions on it. Each budget has
// a lock and a snapshot of its own, so a busy one delays no other. It does no I/O.
package leader

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/clock"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/cache"
	"github.com/poolbudget/poolbudget/internal/explain"
	"github.com/poolbudget/poolbudget/internal/recovery"
	"github.com/poolbudget/poolbudget/internal/resize"
	"github.com/poolbudget/poolbudget/internal/scheduler"
	"github.com/poolbudget/poolbudget/internal/snapshot"
	"github.com/poolbudget/poolbudget/internal/wakeup"
)

// Term is one leader's time in office. It is safe for concurrent use.
type Term struct {
	// Identity differs from that of every earlier term.
	Identity string
	Cache    *cache.Cache
	Clock    clock.PassiveClock

	budgets sync.Map
}

// Budget is one budget, for whoever holds its lock.
type Budget struct {
	scheduler.Budget
	Write StatusWrite

	name    string
	uid     types.UID
	mutex   sync.Mutex
	dropped bool
}

// With runs use on a budget that is up to date with the cache. use must not block.
func (t *Term) With(name string, use func(*Budget)) {
	b := t.lock(name)
	defer t.unlock(b)
	use(b)
}

func (t *Term) lock(name string) *Budget {
	for {
		stored, known := t.budgets.Load(name)
		if !known {
			stored, _ = t.budgets.LoadOrStore(name, &Budget{name: name, Budget: scheduler.Budget{Resizer: resize.New(), Files: map[string]snapshot.File{}}})
		}
		b := stored.(*Budget)
		b.mutex.Lock()
		if !b.dropped {
			if fault := recovery.Catch(func() { t.sync(b) }); fault != nil {
				b.Snapshot, b.Fault = nil, fault
			}
			return b
		}
		b.mutex.Unlock()
	}
}

func (t *Term) unlock(b *Budget) {
	if b.Snapshot == nil && b.Input.Budget == nil && len(b.Input.Workloads) == 0 {
		b.dropped = true
		t.budgets.Delete(b.name)
	}
	b.mutex.Unlock()
}

// sync updates the snapshot where only pods have changed, and else makes it anew.
func (t *Term) sync(b *Budget) {
	budget, changed, complete := t.Cache.TakeChanges(b.name)
	now, s := t.Clock.Now(), b.Snapshot
	if s != nil && complete && s.Budget == budget && s.InFlight == cmp.Or(b.Write.inFlight, s.Persisted) && !s.Expired(now) {
		var updated bool
		_ = recovery.Catch(func() { // making it anew meets the panic again, or does without it
			updated = !slices.ContainsFunc(changed, func(w *snapshot.Workload) bool { return !s.Update(w, now) })
		})
		if updated {
			b.Fenced = !b.Inherited || b.Write.outlasted
			return
		}
	}

	b.Snapshot, b.Fault, b.Input = nil, nil, t.Cache.Input(b.name)
	budget = b.Input.Budget
	startsOver := budget == nil || b.uid != budget.UID
	if startsOver {
		b.Write, b.Files, b.RoleLimits, b.Resizer = StatusWrite{}, map[string]snapshot.File{}, nil, resize.New()
	}
	if budget == nil {
		return
	}
	b.uid = budget.UID
	if b.Write.replaces != budget.ResourceVersion {
		b.Write.inFlight = nil
	}
	b.Inherited = budget.Status.Leader != t.Identity
	b.Fenced = !b.Inherited || b.Write.outlasted
	b.Snapshot = snapshot.New(b.Input, b.Write.inFlight, now)
	if startsOver { // Pods are granted before the server has been read.
		b.RoleLimits = snapshot.ReliableLimits(budget.Status.LimitedRoles, b.Snapshot.RoleLimits())
	}
	if next := &b.Snapshot.Limits[0]; s != nil && (s.Limits[0].Floor != next.Floor || s.Limits[0].Most != next.Most) {
		b.DemandChanged = now
	}
}

// Outcome is what one pass wants done. Its grants already count in the cache.
type Outcome struct {
	scheduler.Outcome
	// Budgets are all that were looked at, and Delay is when to look again though nothing changes; 0 for never.
	Budgets []string
	Delay   time.Duration
}

// Schedule decides for the pods that wait for a budget.
func (t *Term) Schedule(name string) Outcome {
	for names := []string{name}; ; {
		outcome, needed := t.scheduleWithin(name, names)
		if len(needed) == len(names) {
			return outcome
		}
		names = needed
	}
}

// scheduleWithin locks these budgets, in order. If the pods name further ones that exist, it decides nothing and returns them all.
func (t *Term) scheduleWithin(name string, names []string) (outcome Outcome, needed []string) {
	budgets, named := map[string]*scheduler.Budget{}, sets.New(names...)
	for _, other := range names {
		b := t.lock(other)
		defer t.unlock(b)
		budgets[other] = &b.Budget
	}
	own := budgets[name]
	for _, w := range own.Waiting() {
		for _, pod := range w.Waiting {
			for _, other := range pod.Declaration.Budgets {
				if !named.Has(other) && (other == pod.Declaration.Budget || t.Cache.Budget(other) != nil) {
					named.Insert(other)
				}
			}
		}
	}
	if len(named) > len(names) {
		return outcome, sets.List(named)
	}

	clock := &wakeup.Clock{Now: t.Clock.Now()}
	outcome = Outcome{Outcome: scheduler.Schedule(name, budgets, clock), Budgets: names}
	outcome.Grants = slices.DeleteFunc(outcome.Grants, func(grant explain.Granted) bool {
		assumed := t.Cache.AssumePod(grant.Pod)
		// A pod that has changed meanwhile is decided again, on snapshots that do not count it.
		for _, name := range grant.Pod.Declaration.Budgets {
			if b := budgets[name]; !assumed && b != nil && b.Snapshot != nil {
				b.Snapshot.Expires = clock.Now
				clock.WakeAt(clock.Now.Add(time.Millisecond))
			}
		}
		return !assumed
	})
	if own.Fault != nil {
		outcome.Faults = append(outcome.Faults, own.Fault)
	} else if own.Snapshot != nil {
		clock.WakeAt(own.Snapshot.Expires)
	}
	outcome.Delay = clock.Delay()
	return outcome, names
}

// Budgets lists the budgets that this leader has looked at.
func (t *Term) Budgets() (names []string) {
	for name := range t.budgets.Range {
		names = append(names, name.(string))
	}
	return names
}

// Snapshot makes one that the caller may keep, with every grant so far; nil if the budget does not exist.
func (t *Term) Snapshot(name string) *snapshot.Snapshot {
	var in snapshot.Input
	var inFlight *v1alpha1.DatabaseBudgetStatus
	var promised, limits map[string]int
	t.With(name, func(b *Budget) {
		if in, promised, limits = t.Cache.Input(name), b.PromisedToRoles(), b.RoleLimits; in.Budget != nil && in.Budget.ResourceVersion == b.Write.replaces {
			inFlight = b.Write.inFlight
		}
	})
	if in.Budget == nil {
		return nil
	}
	s := snapshot.New(in, inFlight, t.Clock.Now())
	s.PromisedToRoles, s.RoleLimitsInForce = promised, limits
	return s
}
