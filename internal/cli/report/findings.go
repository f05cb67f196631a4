package report

import (
	"slices"
	"time"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/cli/inventory"
	"github.com/poolbudget/poolbudget/internal/cli/terminal"
	"github.com/poolbudget/poolbudget/internal/spelling"
)

// findings shows what the operator has seen of the workload on the server: from its budgets or its claim, and from events.
func findings(page *terminal.Page, subject *inventory.Subject, now time.Time) {
	var own []v1alpha1.Advice
	for _, member := range subject.Members {
		if budget := subject.Budget(member.Budget); budget != nil {
			own = append(own, budget.Status.Advice...)
		}
	}
	if own == nil && subject.Claim != nil {
		own = slices.Clone(subject.Claim.Claim.Status.Advice)
	}
	own = slices.DeleteFunc(own, func(a v1alpha1.Advice) bool { return a.Subject != subject.String() })
	advice(page, own)

	switch last := subject.Saturated; {
	case last.Message == "" || slices.ContainsFunc(own, isSaturation):
	case !subject.Recovered.IsZero():
		page.Heading(terminal.Plain, "A pool was saturated until %s ago.", since(subject.Recovered, now))
	case now.Sub(last.At) > 2*v1alpha1.EventRepeat:
		page.Heading(terminal.Plain, "A pool was saturated %s ago, and the operator has not said so since.", since(last.At, now))
	default:
		page.Heading(terminal.Bad, "%s, reported %s ago", v1alpha1.ReasonPoolSaturated, since(last.At, now))
		page.Text(terminal.Plain, "%s", last.Message)
	}

	const shown = 3
	if len(subject.Excesses) > 0 {
		page.Heading(terminal.Caution, "Held more than its grant")
	}
	for _, excess := range subject.Excesses[:min(shown, len(subject.Excesses))] {
		page.Item(terminal.Plain, "%s ago: %s", since(excess.At, now), excess.Message)
	}
	if more := len(subject.Excesses) - shown; more > 0 {
		page.Item(terminal.Plain, "And %s.", spelling.Count(more, "more pod"))
	}
}

func isSaturation(a v1alpha1.Advice) bool { return a.Code == v1alpha1.ReasonPoolSaturated }
