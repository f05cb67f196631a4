package server

import (
	"context"
	"maps"
	"reflect"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/demand"
	"github.com/poolbudget/poolbudget/internal/snapshot"
)

// statusOwner names this controller's amendment of a status.
const statusOwner = "server"

// budgetState carries one budget's snapshot to its monitor, and the monitor's findings back to the gate.
type budgetState struct {
	*Reconciler
	name string
	// monitor is nil before the first reading, and after a panic.
	monitor                  *monitor
	lastReading, nextReading time.Time
	// nextPoll is zero unless one comes before the next reading.
	nextPoll time.Time
	recorder recorder
	// last is what the previous reconcile worked from.
	last facts
	// The first announcement is sent even if empty, since it replaces what the gate took from the status.
	announced    map[string]int
	hasAnnounced bool
	reported     report
}

// report is this controller's part of a status.
type report struct {
	generation  int64
	observation v1alpha1.Observation
	conditions  []metav1.Condition
}

// sync keeps the gate from granting room that a role does not have: it hears of
// a lower limit before that is applied, and of a higher one after.
func (b *budgetState) sync(ctx context.Context, snap *snapshot.Snapshot) {
	budget, due := snap.Budget.DatabaseBudget, !b.Clock.Now().Before(b.nextReading)
	if b.monitor == nil {
		if !due {
			return
		}
		b.last.budget, b.monitor = budget, newMonitor(&b.Options, b.gate.CheckLease, budget.Status)
	}
	wanted := b.announceFalls(ctx, snap)
	switch _, hurried := b.hurried.LoadAndDelete(b.name); {
	case due || hurried || budget.Generation != b.last.budget.Generation:
		b.last, b.lastReading = factsOf(snap, b.Consoles), b.Clock.Now()
		b.last.roleLimits = wanted
		b.monitor.read(ctx, b.last)
		b.nextReading = b.Clock.Now().Add(b.Timing.Reading)
		b.planPoll()
		defer b.record(ctx) // Last, since pods may wait for what is announced.
	case !maps.Equal(wanted, b.last.roleLimits):
		b.last.budget, b.last.roleLimits = budget, wanted
		b.monitor.applyLimits(ctx, b.last)
	default:
		return
	}
	if ctx.Err() == nil { // A reading that the shutdown cut short says nothing about the server.
		b.announce(wanted)
		b.publish(snap.Budget)
	}
}

// announceFalls returns the limits to apply. After news it reads the snapshot again,
// since pods may have been granted the room until the gate heard.
func (b *budgetState) announceFalls(ctx context.Context, snap *snapshot.Snapshot) map[string]int {
	wanted := snap.RoleLimits()
	if len(wanted) == 0 || b.uninstalled(ctx) {
		return nil
	}
	if !b.announce(wanted) {
		return wanted
	}
	if fresh := b.gate.Snapshot(b.name); fresh != nil {
		needs := fresh.RoleLimits()
		for role, limit := range wanted {
			wanted[role] = max(limit, needs[role])
		}
	}
	return wanted
}

// announce tells the gate how far each limited role can be relied on, and reports whether that is news.
func (b *budgetState) announce(wanted map[string]int) bool {
	limits := map[string]int{}
	if b.monitor.failure == nil && b.last.budget.Spec.Connection != nil { // Otherwise nobody would change them for a pod that waits.
		limits = snapshot.ReliableLimits(b.monitor.limiter.list(), wanted)
	}
	if b.hasAnnounced && maps.Equal(limits, b.announced) {
		return false
	}
	b.announced, b.hasAnnounced = limits, true
	b.gate.SetRoleLimits(b.name, limits)
	return true
}

func (b *budgetState) publish(budget *demand.Budget) {
	reading := Reading{Advice: b.monitor.advice, began: b.lastReading}
	if server := b.monitor.reading; server != nil && server.SeesActivity {
		reading.Usage = &server.Usage
	}
	b.readings.Store(b.name, reading)

	next := report{budget.Generation, b.monitor.observation(), b.monitor.conditions(budget.Spec)}
	if budget.Spec.Connection != nil {
		next.observation.History = b.historyOf(b.name)
	}
	if !reflect.DeepEqual(next, b.reported) {
		b.reported = next
		b.gate.Amend(budget, statusOwner, func(status *v1alpha1.DatabaseBudgetStatus) {
			status.Observation = next.observation
			setConditions(status, next.generation, next.conditions...)
		})
	}
}

// fail follows a panic. The next reading starts afresh from the status.
func (b *budgetState) fail(ctx context.Context, budget *demand.Budget) {
	b.reset(ctx)
	b.nextReading = b.Clock.Now().Add(b.Timing.Reading)
	b.gate.SetRoleLimits(b.name, nil) // Nobody would raise them for a pod that waits.
	b.gate.Amend(budget, statusOwner, func(status *v1alpha1.DatabaseBudgetStatus) {
		setConditions(status, budget.Generation, workerFailed(), usageUnseen())
	})
}

func (b *budgetState) reset(ctx context.Context) {
	if b.monitor != nil {
		b.monitor.connection.close(ctx)
	}
	b.readings.Delete(b.name)
	*b = budgetState{Reconciler: b.Reconciler, name: b.name}
}
