package report

import (
	"slices"
	"time"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/cli/inventory"
	"github.com/poolbudget/poolbudget/internal/cli/terminal"
)

// headline is the state of a budget or a claim in a few words.
func headline(operator inventory.Operator, ready bool, advice []v1alpha1.Advice) (terminal.Tone, string) {
	switch {
	case operator.Leader == "" && !operator.Unknown:
		return terminal.Bad, "is not confirmed"
	case operator.Released:
		return terminal.Bad, "is not in force"
	case !ready:
		return terminal.Bad, "is not Ready"
	case slices.ContainsFunc(advice, isSaturation):
		return terminal.Caution, "is Ready, but a pool is saturated"
	}
	return terminal.Good, "is Ready"
}

// confirmation says why the figures may be out of date, or not in force.
func confirmation(page *terminal.Page, operator inventory.Operator, now time.Time) {
	switch {
	case operator.Unknown:
		page.Text(terminal.Faint, "You may not list the operator's Lease, so nothing confirms that it runs, and that these figures are current.")
	case operator.Leader == "" && operator.LastLed.IsZero():
		page.Text(terminal.Bad, "No operator runs, so none has confirmed these figures.")
	case operator.Leader == "":
		page.Text(terminal.Bad, "No operator has confirmed these figures for %s: none runs now.", since(operator.LastLed, now))
	}
	if operator.Released {
		page.Text(terminal.Bad, "The operator's webhooks are gone, as after an uninstall or a release. New pods start with their own sizes, and nothing is enforced.")
	}
}
