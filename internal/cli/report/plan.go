package report

import (
	"fmt"
	"strings"

	"github.com/poolbudget/poolbudget/internal/cli/forecast"
	"github.com/poolbudget/poolbudget/internal/cli/terminal"
	"github.com/poolbudget/poolbudget/internal/demand"
)

// Plan reports a forecast.
func Plan(page *terminal.Page, result *forecast.Forecast) {
	if len(result.Budgets) == 0 {
		page.Text(terminal.Plain, "The files change no budget's plan.")
	}
	for _, budget := range result.Budgets {
		planHeading(page, budget)
		planTable(page, budget)
		planLimits(page, budget)
		if len(budget.Refusals) > 0 {
			page.Heading(terminal.Bad, "Refused")
			items(page, terminal.Plain, budget.Refusals)
		}
		if budget.Changes != nil && len(*budget.Changes) == 0 {
			page.Heading(terminal.Strong, "No change from the cluster's plan")
		} else if budget.Changes != nil {
			page.Heading(terminal.Strong, "Changes from the cluster's plan")
			items(page, terminal.Plain, *budget.Changes)
		}
	}
	if len(result.Warnings) > 0 {
		page.Heading(terminal.Caution, "Warnings")
		items(page, terminal.Plain, result.Warnings)
	}
}

func items(page *terminal.Page, tone terminal.Tone, texts []string) {
	const shown = 50
	for _, text := range texts[:min(shown, len(texts))] {
		page.Item(tone, "%s", text)
	}
	if len(texts) > shown {
		page.Item(tone, "And %d more, which -o json lists.", len(texts)-shown)
	}
}

func planHeading(page *terminal.Page, budget forecast.Budget) {
	switch {
	case budget.Fits:
		page.Heading(terminal.Good, "DatabaseBudget %q fits: %d of %d connections planned", budget.Name, budget.Planned, budget.Capacity)
	case budget.Floor > budget.Capacity:
		page.Heading(terminal.Bad, "DatabaseBudget %q does not fit: it needs %d connections and has %d", budget.Name, budget.Floor, budget.Capacity)
	default:
		page.Heading(terminal.Bad, "DatabaseBudget %q does not fit", budget.Name)
	}
	page.Text(terminal.Plain, "maxConnections %d, less %d in reserve. The smallest pools need %d.", budget.MaxConnections, budget.MaxConnections-budget.Capacity, budget.Floor)
}

func planTable(page *terminal.Page, budget forecast.Budget) {
	if len(budget.Workloads) == 0 {
		page.Text(terminal.Caution, `No workload has joined it. "kubectl poolbudget scan" prints what to add.`)
		return
	}
	bar := func(connections int) string {
		return terminal.Bar(int64(connections), int64(max(budget.Capacity, budget.Planned)), barCells)
	}
	var rows []terminal.Row
	for _, w := range budget.Workloads {
		row := terminal.Row{
			Cells: []string{w.String(), fmt.Sprint(w.PeakPods), numbers(w.Sizes()), fmt.Sprint(w.Planned), bar(w.Planned)},
			Notes: []string{"pods: " + w.Derivation},
		}
		for _, pool := range w.Pools {
			row.Notes = append(row.Notes, "pool: "+poolTerms(pool))
		}
		if both := strings.Join(row.Notes, "; "); len(both) < terminal.Width-2 {
			row.Notes = []string{both}
		}
		rows = append(rows, row)
	}
	if rest := budget.Capacity - budget.Planned; rest >= 0 {
		rows = append(rows, terminal.Row{Cells: []string{"Spare", "", "", fmt.Sprint(rest), bar(rest)}})
	} else {
		rows = append(rows, terminal.Row{Cells: []string{"Too many", "", "", fmt.Sprint(-rest), bar(-rest)}, Tone: terminal.Bad})
	}
	page.Table([]string{"WORKLOAD", "PEAK PODS", "POOL SIZE", "COST", ""}, rows)
}

// poolTerms says what a pool may be given, and what else a pod of it costs.
func poolTerms(pool forecast.Pool) string {
	terms := []string{fmt.Sprintf("%d to %d", pool.Floor, pool.Max)}
	switch pool.FloorRule {
	case demand.RuleSize:
		terms[0] = fmt.Sprint("fixed at ", pool.Max)
	case demand.RuleMin:
	default:
		terms[0] += " (floor set by " + pool.FloorRule + ")"
	}
	for _, term := range []struct {
		shown bool
		text  string
	}{
		{pool.Overflow > 0, fmt.Sprint("+ overflow ", pool.Overflow)},
		{pool.Processes > 1, fmt.Sprintf("%d in each pod", pool.Processes)},
		{pool.Overhead > 0, fmt.Sprint("+ overhead ", pool.Overhead)},
		{pool.Weight > 1, fmt.Sprint("weight ", pool.Weight)},
		{pool.User != "", fmt.Sprintf("user %q", pool.User)},
		{pool.Via != "", fmt.Sprintf("via pooler %q", pool.Via)},
		{pool.Reserve != "", fmt.Sprintf("from reserve %q", pool.Reserve)},
	} {
		if term.shown {
			terms = append(terms, term.text)
		}
	}
	return strings.Join(terms, ", ")
}

func planLimits(page *terminal.Page, budget forecast.Budget) {
	for _, limit := range budget.Limits {
		name := "The budget"
		if limit.Quota != "" {
			name = fmt.Sprintf("Quota %q", limit.Quota)
		} else if limit.Pooler != "" {
			name = fmt.Sprintf("Pooler %q (client slots)", limit.Pooler)
		}
		switch {
		case len(limit.Fixes) > 0:
			page.Heading(terminal.Bad, "%s needs %d and has %d. It would fit with any one of:", name, limit.Floor, limit.Capacity)
			for _, fix := range limit.Fixes {
				page.Item(terminal.Plain, "%s: %s", fix.Object, strings.Join(fix.Changes, ", or "))
			}
			page.Gap()
		case limit.Quota != "" || limit.Pooler != "":
			page.Text(terminal.Plain, "%s: %d of %d planned; the smallest pools need %d.", name, limit.Planned, limit.Capacity, limit.Floor)
		}
	}
}
