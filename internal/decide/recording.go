package decide

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/demand"
	"github.com/poolbudget/poolbudget/internal/recovery"
)

// requestLife is how long the API server works on a request at most.
const requestLife = time.Minute

// NextStatus is what a budget's status should say now, with what other controllers have stored in it.
// If the decision panics, it keeps what is stored and says so.
func (d *Decider) NextStatus(name string, now time.Time) (*v1alpha1.DatabaseBudgetStatus, *recovery.Panic) {
	stored := d.index.Budget(name)
	var status v1alpha1.DatabaseBudgetStatus
	var conditions []metav1.Condition
	fault := recovery.Catch(func() {
		book := d.Open(name, now)
		status, conditions = book.Status(), book.Conditions()
	})
	if fault != nil {
		status = *stored.Status.DeepCopy()
		conditions = (&trouble{v1alpha1.ReasonInternalError, fault.Error() + ".", true}).notReady(stored.Generation)
	}
	status.Leader, status.Observation, status.Conditions = d.leader, *stored.Status.Observation.DeepCopy(), slices.Clone(stored.Status.Conditions)
	setConditions(&status, conditions)
	return &status, fault
}

func setConditions(status *v1alpha1.DatabaseBudgetStatus, conditions []metav1.Condition) {
	for _, kind := range []string{v1alpha1.ConditionReconciling, v1alpha1.ConditionStalled} {
		if meta.FindStatusCondition(conditions, kind) == nil {
			meta.RemoveStatusCondition(&status.Conditions, kind)
		}
	}
	for _, condition := range conditions {
		meta.SetStatusCondition(&status.Conditions, condition)
	}
}

// Essential is a status with only what the next leader needs, for when the API server refuses the whole.
func Essential(whole, stored *v1alpha1.DatabaseBudgetStatus, refusal string) *v1alpha1.DatabaseBudgetStatus {
	status := *whole
	status.Usage, status.Advice, status.Conditions = nil, nil, slices.Clone(stored.Conditions)
	status.Workloads = slices.Clone(whole.Workloads)
	for i := range status.Workloads {
		status.Workloads[i].Pools = nil
	}
	message := fmt.Sprintf("The API server refuses the whole status, so this one holds only the guarantees. Pods start as usual. The refusal: %s", refusal)
	setConditions(&status, (&trouble{v1alpha1.ReasonStatusWriteFailed, message, true}).notReady(status.ObservedGeneration))
	return &status
}

// Recording notes a status that is about to be written, which must come from a
// book opened since the last change. Grants respect it until the budget's version moves on.
func (d *Decider) Recording(name string, status *v1alpha1.DatabaseBudgetStatus) {
	m := d.memory(name)
	m.recording, m.records, m.recordingOn = status, demand.RecordsOf(status), d.index.Budget(name).ResourceVersion
}

// Unresolved returns the status of a write whose outcome is unknown. No other
// may be sent until it is known, or there would be three that could be the truth.
func (d *Decider) Unresolved(name string) *v1alpha1.DatabaseBudgetStatus {
	return d.memory(name).recording
}

// Resolved notes that the write has landed, and shows in the index.
func (d *Decider) Resolved(name string) {
	m := d.memory(name)
	m.recording, m.records = nil, nil
	d.Unanswered(name)
}

// Unanswered notes a write that may yet land.
func (d *Decider) Unanswered(name string) { d.memory(name).refusedSince = time.Time{} }

// Refused notes that the API server turned a write down, and that the index has the budget as it was
// afterwards. repeated is set if the same status was sent before, to no answer.
func (d *Decider) Refused(name string, repeated bool, now time.Time) {
	m := d.memory(name)
	m.refusedSince = cmp.Or(m.refusedSince, now)
	outlasted := now.Sub(m.refusedSince) >= requestLife
	if m.outlasted = m.outlasted || outlasted; outlasted || !repeated {
		m.recording, m.records = nil, nil
	}
}

// fenced reports whether no status of an earlier leader can still land. One that cannot
// void it with a write of its own outlasts it, so that stored guarantees stay of use.
func (d *Decider) fenced(book *Book) bool {
	return book.stored.Leader == d.leader || d.memory(book.Budget.Name).outlasted
}
