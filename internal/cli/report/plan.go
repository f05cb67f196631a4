package report

import (
	"fmt"
	"strings"

	"github.com/poolbudget/poolbudget/internal/cli/forecast"
	"github.com/poolbudget/poolbudget/internal/cli/terminal"
	"github.com/poolbudget/poolbudget/internal/demand"
	"github.com/poolbudget/poolbudget/internal/explain"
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
		planReaches(page, budget)
		section(page, terminal.Bad, "Refused", budget.Refusals)
		if budget.Changes != nil && len(*budget.Changes) == 0 {
			page.Heading(terminal.Strong, "No change from the cluster's plan")
		} else if budget.Changes != nil {
			section(page, terminal.Strong, "Changes from the cluster's plan", *budget.Changes)
		}
	}
	section(page, terminal.Caution, "Warnings", result.Warnings)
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
	if len(budget.Unplanned) > 0 {
		page.Text(terminal.Plain, "Outside the plan, on a reserve or on spare capacity: %s.", some(budget.Unplanned))
	} else if len(budget.Workloads) == 0 {
		page.Text(terminal.Caution, `No workload has joined it. "kubectl poolbudget scan" prints what to add.`)
	}
	if len(budget.Workloads) == 0 {
		return
	}
	bar := func(connections int) string {
		return terminal.Bar(int64(connections), int64(max(budget.Capacity, budget.Planned)))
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
	add := func(shown bool, format string, value any) {
		if shown {
			terms = append(terms, fmt.Sprintf(format, value))
		}
	}
	add(pool.Overflow > 0, "+ overflow %d", pool.Overflow)
	add(pool.Processes > 1, "%d in each pod", pool.Processes)
	add(pool.Overhead > 0, "+ overhead %d", pool.Overhead)
	add(pool.Weight > 1, "weight %d", pool.Weight)
	add(pool.User != "", "user %q", pool.User)
	add(pool.Via != "", "via pooler %q", pool.Via)
	add(pool.Reserve != "", "from reserve %q", pool.Reserve)
	return strings.Join(terms, ", ")
}

func planLimits(page *terminal.Page, budget forecast.Budget) {
	for _, limit := range budget.Limits {
		name := "The budget"
		switch {
		case limit.Quota != "":
			name = fmt.Sprintf("Quota %q", limit.Quota)
		case limit.User != "":
			name = fmt.Sprintf("Pooler %q (clients of user %q)", limit.Pooler, limit.User)
		case limit.Pooler != "":
			name = fmt.Sprintf("Pooler %q (client slots)", limit.Pooler)
		}
		switch {
		case len(limit.Fixes) > 0:
			page.Heading(terminal.Bad, "%s needs %d and has %d. It would fit with any one of:", name, limit.Floor, limit.Capacity)
			for _, fix := range limit.Fixes {
				page.Item(terminal.Plain, "%s: %s", fix.Object, strings.Join(fix.Changes, ", or "))
			}
			ways(page, limit.Ways, limit.Capacity)
			page.Gap()
		case limit.Quota != "" || limit.Pooler != "":
			page.Text(terminal.Plain, "%s: %d of %d planned; the smallest pools need %d.", name, limit.Planned, limit.Capacity, limit.Floor)
		}
	}
}

func ways(page *terminal.Page, ways demand.Ways, capacity int) {
	if ways.SharedFloor > 0 {
		page.Text(terminal.Strong, "%s", explain.Ways{Ways: ways, Limit: demand.Limit{Capacity: capacity}})
	}
	section(page, terminal.Strong, "These changes together are enough:", ways.Together)
}

func planReaches(page *terminal.Page, budget forecast.Budget) {
	var rows []terminal.Row
	for _, reach := range budget.Reaches {
		row := terminal.Row{Cells: []string{reach.String(), fmt.Sprint(reach.GuaranteedReplicas), fmt.Sprint(reach.Replicas), fmt.Sprint(reach.MaxReplicas)}}
		if reach.Replicas < reach.MaxReplicas {
			row.Tone = terminal.Caution
		}
		rows = append(rows, row)
	}
	if len(rows) > 0 {
		page.Heading(terminal.Strong, "Replicas in Shared, while no other workload scales")
		page.Table([]string{"WORKLOAD", "GUARANTEED", "CAN REACH", "MAXIMUM"}, rows)
	}
}
