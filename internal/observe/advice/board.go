package advice

import (
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/observe/debounce"
)

// Board holds the advice that stands. It keeps measured evidence as it first was,
// so that advice which still holds causes no writes.
type Board struct {
	// Lasts is how long load must last to be advised on, and be gone to be forgotten.
	Lasts time.Duration
	// Remembers is how long a sighting stands.
	Remembers time.Duration

	standing debounce.Set[key, Finding]
	// queues follows each queue whatever its cause, which can differ with every reading.
	queues debounce.Set[string, Finding]
}

type key struct {
	code    Code
	subject string
}

func (b *Board) policy(code Code) debounce.Policy {
	switch rules[code.rank()].basis {
	case Load:
		return debounce.Policy{Raise: b.Lasts, Clear: b.Lasts, Refresh: debounce.Never}
	case Sighting:
		return debounce.Policy{Clear: b.Remembers}
	default:
		// Long enough for a console that missed one reading.
		return debounce.Policy{Clear: b.Lasts / 2}
	}
}

// Restore takes over the advice of an earlier leader.
func (b *Board) Restore(now time.Time, earlier []v1alpha1.Advice) {
	for _, a := range earlier {
		if code := Code(a.Code); code.rank() >= 0 {
			raised := debounce.Raised[Finding]{Value: Finding{code, a.Subject, a.Evidence, a.Fix}, Since: a.Since.Time}
			b.standing.Restore(now, key{code, a.Subject}, raised, b.policy(code))
		}
	}
}

// Update takes one reading's findings, and returns all that stands, the most urgent first.
func (b *Board) Update(now time.Time, findings []Finding) []v1alpha1.Advice {
	for _, finding := range findings {
		b.standing.See(now, key{finding.Code, finding.Subject}, finding, b.policy(finding.Code))
		if finding.Code.isQueue() {
			finding.Code, finding.Fix = QueueUnexplained, "The cause differs between readings, so the server or the hold time is near its limit. Leave the share as it is."
			b.queues.See(now, finding.Subject, finding, debounce.Policy{Raise: 2 * b.Lasts, Clear: b.Lasts, Refresh: debounce.Never})
		}
	}
	raised, unexplained := b.standing.Settle(now), b.queues.Settle(now)
	for k := range raised {
		if k.code.isQueue() {
			delete(unexplained, k.subject)
		}
	}
	standing := slices.AppendSeq(slices.Collect(maps.Values(raised)), maps.Values(unexplained))
	slices.SortFunc(standing, func(x, y debounce.Raised[Finding]) int {
		return compare(x.Value, y.Value)
	})
	var all []v1alpha1.Advice
	for _, entry := range standing {
		f := entry.Value
		all = append(all, v1alpha1.Advice{
			Code: string(f.Code), Subject: f.Subject, Evidence: f.Evidence, Fix: f.Fix,
			// The API server keeps whole seconds.
			Since: metav1.NewTime(entry.Since.Truncate(time.Second)),
		})
	}
	return all
}

func (c Code) isQueue() bool {
	return slices.Contains([]Code{QueueFromHoldTime, QueueFromBusyServer, QueueFromSmallShare, QueueUnexplained}, c)
}
