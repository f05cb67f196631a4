package report

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/mitchellh/go-wordwrap"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/cli/recommend"
	"github.com/poolbudget/poolbudget/internal/cli/scan"
	"github.com/poolbudget/poolbudget/internal/cli/terminal"
	"github.com/poolbudget/poolbudget/internal/spelling"
)

// Recommend reports the evidence, the sizes, and what those would have meant.
func Recommend(page *terminal.Page, r *recommend.Result) {
	page.Heading(terminal.Strong, "DatabaseBudget %q: %s of history", r.Budget, duration.HumanDuration(r.To.Sub(r.From)))
	for _, warning := range r.Warnings {
		page.Text(terminal.Caution, "%s", warning)
	}
	if len(r.Workloads) == 0 {
		page.Text(terminal.Caution, "No connection has been traced to a workload.")
	} else {
		page.Text(terminal.Plain, "PODS and IN USE are usual/peak. IN USE is the connections of the busiest pod, and GUAR. an autoscaler's guaranteed replicas.")
		page.Table([]string{"WORKLOAD", "PODS", "IN USE", "TODAY", "MIN", "MAX", "GUAR.", "SEEN"}, recommendRows(r))
	}
	section(page, terminal.Strong, "Not seen by the server", unseenTexts(r))
	otherClients(page, r.Others)
	if !r.Plan.Fits {
		WhatMustGive(page, r)
	} else if len(r.Claims) > 0 {
		underEnforce(page, r)
		page.Gap()
		page.Text(terminal.Plain, `"kubectl poolbudget recommend %s -o yaml" prints %s.`, r.Budget, spelling.Count(len(r.Claims), "claim"))
	}
}

func otherClients(page *terminal.Page, others []recommend.Other) {
	var needing, covered []string
	for _, other := range others {
		name := other.String()
		if other.Namespace == "" {
			name = fmt.Sprintf("Role %q", other.Name)
		}
		text := fmt.Sprintf("%s had up to %d open, over %s", name, other.Open, lengthOf(other.Seen))
		switch other.Reserved {
		case other.Open:
			covered = append(covered, text+".")
		case 0:
			needing = append(needing, fmt.Sprintf("%s: %s.", text, other.Why))
		default:
			needing = append(needing, fmt.Sprintf("%s: %s. The server's own reserves cover %d.", text, other.Why, other.Reserved))
		}
	}
	section(page, terminal.Strong, "Other clients, which need a reserve", needing)
	section(page, terminal.Strong, "Within the reserves for superusers and the provider", covered)
}

func lengthOf(s recommend.Seconds) string {
	return duration.HumanDuration(time.Duration(s) * time.Second)
}

func recommendRows(r *recommend.Result) (rows []terminal.Row) {
	spread := func(s recommend.Spread) string { return fmt.Sprintf("%d/%d", s.Usual, s.Peak) }
	for _, w := range r.Workloads {
		sizes := func(of func(recommend.Pool) int) string {
			var all []int
			for _, pool := range w.Pools {
				all = append(all, of(pool))
			}
			if slices.Contains(all, 0) {
				return "?"
			}
			return numbers(all)
		}
		guaranteed := "-"
		if w.GuaranteedReplicas > 0 {
			guaranteed = fmt.Sprint(w.GuaranteedReplicas)
		}
		rows = append(rows, terminal.Row{Notes: w.Notes, Cells: []string{
			w.String(), spread(w.Replicas), spread(w.InUse), sizes(func(p recommend.Pool) int { return p.Today }),
			sizes(func(p recommend.Pool) int { return p.Min }), sizes(func(p recommend.Pool) int { return p.Max }),
			guaranteed, lengthOf(w.Seen) + ", " + string(w.Certainty),
		}})
	}
	return rows
}

func unseenTexts(r *recommend.Result) (texts []string) {
	for _, unseen := range r.Unseen {
		texts = append(texts, unseen.String()+": "+unseen.Known)
	}
	return texts
}

func underEnforce(page *terminal.Page, r *recommend.Result) {
	page.Heading(terminal.Good, "The claims fit: their floors take %d of %d connections", r.Plan.Floor, r.Plan.Capacity)
	var effects []string
	var waited, held bool
	for _, w := range r.Workloads {
		var parts []string
		for _, pool := range w.Pools {
			if !pool.Counted && pool.Planned > 0 && pool.Planned != pool.Today {
				parts = append(parts, fmt.Sprintf("a pool of %d", pool.Planned))
			}
		}
		if w.ShortFor > 0 {
			waited, parts = true, append(parts, fmt.Sprintf("at its min, requests would have waited during %s", lengthOf(w.ShortFor)))
		}
		if w.HeldAt > 0 {
			held, parts = true, append(parts, fmt.Sprintf("held at %d replicas for %s, or lower while others scaled too", w.HeldAt, lengthOf(w.HeldFor)))
		}
		if len(parts) > 0 {
			effects = append(effects, w.String()+": "+strings.Join(parts, "; ")+".")
		}
	}
	if !waited {
		effects = append(effects, "No pool would have been smaller than what was seen in use.")
	}
	if !held && r.Plan.Autoscaling == v1alpha1.AutoscalingShared {
		effects = append(effects, "No autoscaler would have been held back, unless several scaled at once.")
	}
	section(page, terminal.Strong, "What Enforce would have done with them over this time", effects)
}

// WhatMustGive is for claims that do not fit.
func WhatMustGive(page *terminal.Page, r *recommend.Result) {
	page.Heading(terminal.Bad, "The claims do not fit DatabaseBudget %q, so none is printed", r.Budget)
	planLimits(page, r.Plan)
	section(page, terminal.Bad, "Refused", r.Plan.Refusals)
	if r.FitsAt > 0 {
		page.Gap()
		page.Text(terminal.Strong, "They also fit with --percentile %g, at which requests may wait for %.2g%% of the time.", r.FitsAt, 100-r.FitsAt)
	}
}

// ClaimWarnings say what the claims do not cover.
func ClaimWarnings(r *recommend.Result) []string {
	warnings := slices.Clone(r.Warnings)
	for _, w := range r.Workloads {
		if w.Claim == "" && !w.Joined {
			warnings = append(warnings, w.String()+": "+w.Notes[len(w.Notes)-1])
		}
	}
	if left := len(r.Unseen) + len(r.Others); left > 0 {
		warnings = append(warnings, fmt.Sprintf(`Nothing is proposed for %s, which "kubectl poolbudget recommend %s" lists.`, spelling.Count(left, "other client"), r.Budget))
	}
	return warnings
}

// Claims is the claims as YAML, with their notes as comments.
func Claims(r *recommend.Result) string {
	var text strings.Builder
	for _, claim := range r.Claims {
		text.WriteString("---\n")
		for _, note := range claim.Notes {
			for line := range strings.Lines(wordwrap.WrapString(terminal.Clean(note), terminal.Width-2) + "\n") {
				text.WriteString("# " + line)
			}
		}
		text.WriteString(scan.ClaimManifest(claim.PoolClaim))
	}
	return text.String()
}
