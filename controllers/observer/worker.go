package observer

import (
	"context"
	"maps"
	"reflect"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/advice"
	"github.com/poolbudget/poolbudget/internal/decide"
	"github.com/poolbudget/poolbudget/internal/pgbouncer"
	"github.com/poolbudget/poolbudget/internal/recovery"
)

// wakePause spaces a worker's turns: the gate decides every few milliseconds during a rollout.
const wakePause = 50 * time.Millisecond

// worker carries one budget's books to its watch, and the watch's findings back to the gate.
type worker struct {
	*Observer
	name  string
	woken chan struct{}
	// started and reading are guarded by the observer's mutex.
	started bool
	reading Reading
}

// term is a worker's state for one budget object, from its creation to its deletion.
type term struct {
	*worker
	watch *watch
	// last is what the previous turn worked from.
	last      facts
	consoles  map[string]consoleHistory
	announced map[string]int
	reported  *report
}

type consoleHistory struct {
	latest  pgbouncer.PodSnapshot
	earlier []pgbouncer.Stats
}

// report is the observer's part of a status.
type report struct {
	generation  int64
	observation v1alpha1.Observation
	conditions  []metav1.Condition
}

func (w *worker) run(ctx context.Context) {
	for ctx.Err() == nil && !w.retire(w.name) {
		if book := w.gate.Book(w.name); book != nil {
			w.serve(ctx, book)
		}
	}
}

// serve runs one term. A panic ends only that, and the next starts afresh from the status.
func (w *worker) serve(ctx context.Context, book *decide.Book) {
	fault := recovery.Catch(func() {
		t := &term{worker: w, watch: newWatch(&w.options, w.gate.CheckLease, book.Budget.Status)}
		t.follow(ctx, book)
	})
	if fault == nil {
		return
	}
	log.FromContext(ctx).Error(fault, "Watching the server panicked", "stack", fault.Stack)
	w.setReading(Reading{})
	w.gate.SetRoleLimits(w.name, nil) // Nobody would raise them for a pod that waits.
	failed := &report{generation: book.Budget.Generation, conditions: []metav1.Condition{workerFailed(), usageUnseen()}}
	if latest := w.gate.Book(w.name); latest != nil {
		failed.generation = latest.Budget.Generation
	}
	w.gate.Amend(book.Budget, "observer", func(status *v1alpha1.DatabaseBudgetStatus) { failed.setConditions(&status.Conditions) })
	select {
	case <-ctx.Done():
	case <-time.After(w.options.Timing.Reading):
	}
}

func (w *worker) setReading(reading Reading) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	w.reading = reading
}

func (t *term) follow(ctx context.Context, book *decide.Book) {
	// The limits stay when the operator stops: no pod is granted until the next leader keeps them.
	defer t.watch.link.close(ctx)
	timer := time.NewTimer(0)
	defer timer.Stop()
	for uid, due := book.Budget.UID, true; ; {
		if t.turn(ctx, book, due) {
			timer.Reset(t.options.Timing.Reading)
		}
		select {
		case <-ctx.Done():
			return
		case <-timer.C:
			due = true
		case <-t.woken:
			due = false
			time.Sleep(wakePause)
		}
		if book = t.gate.Book(t.name); book == nil || book.Budget.UID != uid {
			t.watch.release(ctx, t.last.budget)
			return
		}
	}
}

// turn takes a reading if one is due or the spec has changed, and otherwise only follows the role limits.
func (t *term) turn(ctx context.Context, book *decide.Book, due bool) (read bool) {
	budget, wanted := book.Budget.DatabaseBudget, t.wantedLimits(book)
	switch read = due || budget.Generation != t.last.budget.Generation; {
	case read:
		t.last = factsOf(book, t.readConsoles())
		t.last.roleLimits = wanted
		t.watch.read(ctx, t.last)
	case !maps.Equal(wanted, t.last.roleLimits):
		t.last.budget, t.last.roleLimits = budget, wanted
		t.watch.raise(ctx, t.last)
	default:
		return false
	}
	if ctx.Err() == nil { // A reading that the shutdown cut short says nothing about the server.
		t.announce(wanted)
		t.publish(book)
	}
	return read
}

// wantedLimits tells the gate of every limit that may fall before it reads the
// books again, so that no pod is granted room that is about to go.
func (t *term) wantedLimits(book *decide.Book) map[string]int {
	wanted := book.RoleLimits()
	if len(wanted) == 0 || t.uninstalled() {
		return nil
	}
	if !t.announce(wanted) {
		return wanted
	}
	if fresh := t.gate.FreshBook(t.name); fresh != nil {
		for role, limit := range fresh.RoleLimits() {
			if _, isWanted := wanted[role]; isWanted {
				wanted[role] = max(wanted[role], limit)
			}
		}
	}
	return wanted
}

// announce tells the gate how far each limited role can be relied on, and reports whether that is news.
func (t *term) announce(wanted map[string]int) bool {
	limits := map[string]int{}
	for name, role := range t.watch.wall.roles {
		if limit, isWanted := wanted[name]; isWanted && role.Limit > 0 && t.watch.failure == nil {
			limits[name] = min(int(role.Limit), limit)
		}
	}
	if maps.Equal(limits, t.announced) {
		return false
	}
	t.announced = limits
	t.gate.SetRoleLimits(t.name, limits)
	return true
}

func (t *term) readConsoles() map[string][]advice.Console {
	histories, consoles := map[string]consoleHistory{}, map[string][]advice.Console{}
	for _, pod := range t.options.Consoles(t.name) {
		key := pod.Pooler + "/" + pod.Pod
		history := t.consoles[key]
		if !pod.At.Equal(history.latest.At) {
			history = consoleHistory{latest: pod, earlier: history.latest.Stats}
		}
		histories[key] = history
		consoles[pod.Pooler] = append(consoles[pod.Pooler], advice.Console{Snapshot: pod.Snapshot, Earlier: history.earlier})
	}
	t.consoles = histories
	return consoles
}

func (t *term) publish(book *decide.Book) {
	reading := Reading{Advice: t.watch.advice}
	if server := t.watch.reading; server != nil && server.SeesActivity {
		reading.Usage = &server.Usage
	}
	t.setReading(reading)

	next := &report{book.Budget.Generation, t.watch.observation(), t.watch.conditions(book.Budget.Spec)}
	if !reflect.DeepEqual(next, t.reported) {
		t.reported = next
		t.gate.Amend(book.Budget, "observer", next.amend)
	}
}

func (r *report) amend(status *v1alpha1.DatabaseBudgetStatus) {
	status.Observation = r.observation
	r.setConditions(&status.Conditions)
}

func (r *report) setConditions(conditions *[]metav1.Condition) {
	for _, kind := range []string{v1alpha1.ConditionServerObserved, v1alpha1.ConditionUsageWithinGrants} {
		if meta.FindStatusCondition(r.conditions, kind) == nil {
			meta.RemoveStatusCondition(conditions, kind)
		}
	}
	for _, condition := range r.conditions {
		condition.ObservedGeneration = r.generation
		meta.SetStatusCondition(conditions, condition)
	}
}
