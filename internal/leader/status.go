package leader

import (
	"cmp"
	"slices"
	"time"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/explain"
	"github.com/poolbudget/poolbudget/internal/readiness"
	"github.com/poolbudget/poolbudget/internal/recovery"
	"github.com/poolbudget/poolbudget/internal/wakeup"
)

// requestLife is how long the API server works on a request at most.
const requestLife = time.Minute

// Report says why a budget that exists is ready or not.
func (b *Budget) Report(clock *wakeup.Clock) readiness.Report {
	return readiness.Of(b.Snapshot, b.Resizer.Review(b.Snapshot, clock), b.LongWait)
}

// NextStatus is what the status of a budget that exists should say now, with what other controllers
// have stored in it. If the decision panics, it keeps what is stored and says so.
func (t *Term) NextStatus(b *Budget, clock *wakeup.Clock) (*v1alpha1.DatabaseBudgetStatus, *recovery.Panic) {
	stored, fault := b.Input.Budget, b.Fault
	var status v1alpha1.DatabaseBudgetStatus
	var report readiness.Report
	finish := func() {
		status.Leader, status.Observation, status.Conditions = t.Identity, *stored.Status.Observation.DeepCopy(), slices.Clone(stored.Status.Conditions)
		report.Apply(&status.Conditions, stored.Generation, clock.Now)
	}
	if fault == nil {
		fault = recovery.Catch(func() {
			status, report = b.Snapshot.Status(), b.Report(clock)
			finish()
		})
	}
	if fault != nil {
		status, report = *stored.Status.DeepCopy(), readiness.Report{Ready: explain.InternalError{Fault: fault}, Stalled: true}
		finish()
	}
	return &status, fault
}

// Essential is a status with only what the next leader needs, for when the API server refuses the whole.
func Essential(whole, stored *v1alpha1.DatabaseBudgetStatus, refusal error, now time.Time) *v1alpha1.DatabaseBudgetStatus {
	status := *whole
	status.Usage, status.Advice, status.Conditions = nil, nil, slices.Clone(stored.Conditions)
	status.Workloads = slices.Clone(whole.Workloads)
	for i := range status.Workloads {
		status.Workloads[i].Pools = nil
	}
	readiness.Report{Ready: explain.StatusRefused{Cause: refusal}, Stalled: true}.Apply(&status.Conditions, status.ObservedGeneration, now)
	return &status
}

// StatusWrite follows the writes of one budget's status.
type StatusWrite struct {
	// inFlight may yet land on the version that it replaces.
	inFlight *v1alpha1.DatabaseBudgetStatus
	replaces string
	// refusedSince is when the API server began to refuse every write. A leader that cannot void its predecessor's
	// write with one of its own outlasts it, so that stored guarantees stay of use.
	refusedSince time.Time
	outlasted    bool
}

// Begin notes a status that is about to be written, which must have been worked
// out under the same lock. Grants respect it until the budget's version moves on.
func (w *StatusWrite) Begin(status *v1alpha1.DatabaseBudgetStatus, replaces string) {
	w.inFlight, w.replaces = status, replaces
}

// InFlight returns the status of a write whose outcome is unknown. No other
// may be sent until it is known, or there would be three that could be the truth.
func (w *StatusWrite) InFlight() *v1alpha1.DatabaseBudgetStatus { return w.inFlight }

// Landed notes that the write shows in the cache.
func (w *StatusWrite) Landed() { w.inFlight, w.refusedSince = nil, time.Time{} }

// Unanswered notes a write that may yet land.
func (w *StatusWrite) Unanswered() { w.refusedSince = time.Time{} }

// Refused notes that the API server turned a write down, and that the cache has the budget as it was
// afterwards. repeated is set if the same status was sent before, to no answer.
func (w *StatusWrite) Refused(repeated bool, now time.Time) {
	w.refusedSince = cmp.Or(w.refusedSince, now)
	outlasted := now.Sub(w.refusedSince) >= requestLife
	w.outlasted = w.outlasted || outlasted
	if outlasted || !repeated {
		w.inFlight = nil
	}
}
