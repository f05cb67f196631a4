// Package report words the plugin's results for people.
package report

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/cli/inventory"
	"github.com/poolbudget/poolbudget/internal/cli/terminal"
	"github.com/poolbudget/poolbudget/internal/explain"
	"github.com/poolbudget/poolbudget/internal/spelling"
)

const specUnseen = "The operator has not seen the latest spec yet. If this lasts, check that it runs."

// section lists the texts under a heading, if there are any.
func section(page *terminal.Page, tone terminal.Tone, heading string, texts []string) {
	const shown = 50
	if len(texts) > 0 {
		page.Heading(tone, "%s", heading)
	}
	for _, text := range texts[:min(shown, len(texts))] {
		page.Item(terminal.Plain, "%s", text)
	}
	if len(texts) > shown {
		page.Item(terminal.Plain, "And %d more, which -o json lists.", len(texts)-shown)
	}
}

func guaranteeText(guarantee v1alpha1.Guarantee) string {
	text := spelling.Count(guarantee.Pods, "pod") + " × " + spelling.Count(guarantee.Connections, "connection")
	if guarantee.Pooler != "" {
		text += fmt.Sprintf(" to pooler %q", guarantee.Pooler)
	}
	if guarantee.Rising {
		text += ", and waits for room for more"
	}
	return text
}

func waiting(page *terminal.Page, waiters []inventory.Waiter, now time.Time) {
	if len(waiters) > 0 {
		page.Heading(terminal.Strong, "Waiting pods")
	}
	const unknown = `No event says why. If the operator is down, "kubectl poolbudget release" lets it start.`
	for i, waiter := range waiters {
		reason := cmp.Or(waiter.Reason, unknown)
		if i > 0 && waiter.Reason == waiters[i-1].Reason {
			reason = "The same."
		}
		page.Item(terminal.Plain, "%s/%s, for %s: %s", waiter.Namespace, waiter.Name, since(time.Unix(waiter.Created, 0), now), reason)
	}
}

func since(then, now time.Time) string { return duration.HumanDuration(max(0, now.Sub(then))) }

// numbers lists a workload's pool sizes in one cell. 0 is one that the operator did not set.
func numbers[N int | int64](sizes []N) string {
	const shown = 4
	var texts []string
	for _, size := range sizes[:min(shown, len(sizes))] {
		texts = append(texts, explain.Size(size))
	}
	if len(sizes) > shown {
		texts = append(texts, "…")
	}
	return cmp.Or(strings.Join(texts, ", "), "-")
}
