package advice

import (
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/bounded"
	"github.com/poolbudget/poolbudget/internal/observe/debounce"
)

// The sizes of its texts in bytes. Tenants choose owners' and roles' names,
// and a status that cannot be written holds up the whole budget.
const subjectSize, sentenceSize = 400, 1000

// Board holds the advice that stands. It keeps measured evidence as it first was,
// so that advice which still holds causes no writes.
type Board struct {
	// Lasts is how long load must last to be advised on, and be gone to be forgotten.
	Lasts time.Duration
	// Remembers is how long advice stands on a statement that was seen once.
	Remembers time.Duration

	standing debounce.Set[key, v1alpha1.Advice]
	// queues follows each queue whatever its cause, which can differ with every reading.
	queues debounce.Set[string, v1alpha1.Advice]
}

type key struct{ code, subject string }

func (b *Board) policy(code string) debounce.Policy {
	switch {
	case code == PoolSaturated: // it has lasted by the time that it is found
		return debounce.Policy{Clear: b.Lasts, Refresh: b.Lasts}
	case slices.Contains(ofLoad, code):
		return debounce.Policy{Raise: b.Lasts, Clear: b.Lasts, Refresh: debounce.Never}
	case slices.Contains(ofStatements, code):
		return debounce.Policy{Clear: b.Remembers}
	default:
		// Long enough for a console that missed one reading.
		return debounce.Policy{Clear: b.Lasts / 2}
	}
}

// Restore takes over the advice of an earlier leader.
func (b *Board) Restore(now time.Time, earlier []v1alpha1.Advice) {
	for _, a := range earlier {
		if slices.Contains(Codes, a.Code) {
			b.standing.Restore(now, key{a.Code, a.Subject}, debounce.Raised[v1alpha1.Advice]{Value: a, Since: a.Since.Time}, b.policy(a.Code))
		}
	}
}

// Update takes one reading's findings, and returns all that stands, the most urgent first.
func (b *Board) Update(now time.Time, findings []v1alpha1.Advice) []v1alpha1.Advice {
	for _, finding := range findings {
		k := key{finding.Code, finding.Subject}
		if earlier := b.standing.Value(k); k.code == PoolSaturated && earlier.Fix == finding.Fix {
			finding = earlier
		}
		b.standing.See(now, k, finding, b.policy(finding.Code))
		if slices.Contains(ofQueues, finding.Code) {
			finding.Code, finding.Fix = QueueUnexplained, "The cause differs between readings, so the server or the hold time is near its limit. Leave the share as it is."
			b.queues.See(now, finding.Subject, finding, debounce.Policy{Raise: 2 * b.Lasts, Clear: b.Lasts, Refresh: debounce.Never})
		}
	}
	raised, unexplained := b.standing.Settle(now), b.queues.Settle(now)
	for k := range raised {
		if slices.Contains(ofQueues, k.code) {
			delete(unexplained, k.subject)
		}
	}
	var all []v1alpha1.Advice
	for _, entry := range slices.AppendSeq(slices.Collect(maps.Values(raised)), maps.Values(unexplained)) {
		a := entry.Value
		a.Subject, a.Evidence, a.Fix = bounded.Text(a.Subject, subjectSize), bounded.Text(a.Evidence, sentenceSize), bounded.Text(a.Fix, sentenceSize)
		a.Since = metav1.NewTime(entry.Since.Truncate(time.Second)) // The API server keeps whole seconds.
		all = append(all, a)
	}
	slices.SortFunc(all, compare)
	return all
}
