package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/cli/scan"
	"github.com/poolbudget/poolbudget/internal/cli/terminal"
	"github.com/poolbudget/poolbudget/internal/demand"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// Scan reports the clients that were found, and how to adopt them: with
// commands for a live cluster, or with text to add to the files.
func Scan(page *terminal.Page, result scan.Result, server scan.Server, live bool) {
	page.Heading(terminal.Strong, "Found %s among %s.",
		demand.Count(len(result.Clients), "likely PostgreSQL client"), demand.Count(result.Workloads, "workload"))
	for _, client := range result.Clients {
		scanClient(page, client)
	}
	if len(result.Clients) > 0 {
		scanTotal(page, result, server)
	}
	scanCaveats(page, result)
	if len(result.Clients) > 0 {
		adoption(page, result, server, live)
	}
}

func scanClient(page *terminal.Page, client scan.Client) {
	page.Heading(terminal.Strong, "%s", client)
	sign := client.Evidence
	if client.Host != "" {
		sign += " (" + client.Host + ")"
	}
	page.Field(terminal.Plain, "  client: ", sign)
	page.Field(terminal.Plain, "  peak:   ", demand.Count(client.PeakPods, "pod")+": "+client.Derivation)
	for _, pool := range client.Pools {
		for _, finding := range pool.Findings {
			tone := terminal.Caution
			if finding.Basis == scan.Read {
				tone = terminal.Plain
			}
			page.Field(tone, fmt.Sprintf("  %-8s", finding.Basis+":"), finding.Text)
		}
	}
	if len(client.Unseen) > 0 {
		page.Field(terminal.Caution, "  unseen: ", strings.Join(client.Unseen, "; "))
	}
}

func scanTotal(page *terminal.Page, result scan.Result, server scan.Server) {
	var rows []terminal.Row
	for _, client := range result.Clients {
		perPod, mark := int64(0), ""
		for _, pool := range client.Pools {
			if perPod += pool.Connections(); pool.Basis == scan.Unknown {
				mark = " + ?"
			}
		}
		amount := func(n int64) string { return strings.TrimPrefix(fmt.Sprint(n, mark), "0 + ") }
		rows = append(rows, terminal.Row{Cells: []string{
			client.String(), fmt.Sprint(client.PeakPods), amount(perPod), amount(client.Connections),
			terminal.Bar(client.Connections, max(result.Connections, server.Capacity())),
		}})
	}
	page.Table([]string{"WORKLOAD", "PEAK", "EACH", "CONNECTIONS", ""}, rows)

	limit := fmt.Sprintf("the server has %d (max_connections %d, less %d for superusers)", server.Capacity(), server.MaxConnections, v1alpha1.DefaultSuperuserReserve)
	total := demand.Count(result.Connections, "connection")
	tone, verdict := terminal.Good, "Within the limit"
	if result.UnknownPools > 0 {
		tone, verdict = terminal.Caution, "Cannot tell"
		total += ", plus " + demand.Count(result.UnknownPools, "pool") + " of unknown size"
	}
	if result.Connections > server.Capacity() {
		tone, verdict = terminal.Bad, "Over the limit"
	}
	page.Text(tone, "%s: at their peaks they may open %s, and %s.", verdict, total, limit)
	page.Text(terminal.Plain, "Pods that drain during a rollout come on top of that.")
}

func scanCaveats(page *terminal.Page, result scan.Result) {
	page.Gap()
	caveat := func(names []string, text string) {
		if len(names) > 0 {
			page.Item(terminal.Caution, "%s: %s.", text, some(names))
		}
	}
	caveat(result.Opaque, "No sign of a database, but some variables could not be seen")
	caveat(result.Adopted, `Not counted, since they have joined a budget (see "plan" and "status")`)
	caveat(result.Poolers, "Not counted: a PgBouncer and the clients behind it join through spec.poolers (see docs/pgbouncer.md)")
	if hosts := result.Hosts(); len(hosts) > 1 {
		page.Item(terminal.Caution, "The clients name %d hosts (%s). A budget is for one server: pick one with --db-host.", len(hosts), some(hosts))
	}
	page.Item(terminal.Plain, "A size that is set in code or in a file cannot be seen from here.")
}

func adoption(page *terminal.Page, result scan.Result, server scan.Server, live bool) {
	first, budget, last := "Add the budget to your manifests", result.Budget(server), "plan -f YOUR_MANIFESTS"
	if live {
		first, last = "With the operator installed, create the budget", "status "+server.Budget
		budget = "kubectl apply -f - <<'EOF'\n" + budget + "EOF"
	}
	page.Heading(terminal.Strong, "1. %s:", first)
	if server.Assumed {
		page.Text(terminal.Caution, "%d is PostgreSQL's default: give yours (SHOW max_connections) as --max-connections.", server.MaxConnections)
	}
	page.Code(budget)

	page.Heading(terminal.Strong, "2. Add the label and the annotation to each pod template:")
	page.Text(terminal.Plain, "Each max is today's size. Each min is a guess, and pods may get no more: make it the least that the workload runs well with.")
	if result.ProposedFloor > server.Capacity() {
		page.Text(terminal.Bad, "Even these need %d connections, so some will be refused. The refusal, or \"plan\", lists the ways out.", result.ProposedFloor)
	}
	ways(page, result.Ways, int(server.Capacity()))
	if live {
		page.Text(terminal.Plain, "Each patch starts a rollout. Make the same change in Git, or your next deploy may undo it.")
	}
	if result.UnknownPools > 0 {
		page.Text(terminal.Caution, "Replace %s with the size of the pool.", scan.Placeholder)
	}
	for _, client := range result.Clients {
		page.Code(patchFor(client, server.Budget, live))
	}

	page.Heading(terminal.Strong, "3. See how the connections are divided:")
	page.Code("kubectl poolbudget " + last)
}

func patchFor(client scan.Client, budget string, live bool) string {
	notes := []string{terminal.Clean(client.String())}
	if slices.ContainsFunc(client.Pools, func(pool scan.Pool) bool { return !pool.Injectable() }) {
		notes = append(notes, "A size with no driver or env is only counted: keep it true to the program.")
	}
	for _, pool := range client.Pools {
		if manual := pool.Library.Manual; manual != nil && !pool.Injectable() {
			notes = append(notes, "To have it sized, give it min, max and", "  env: "+manual.Env, "and in the code:", "  "+manual.Code)
		}
	}
	text, patch := "# "+strings.Join(notes, "\n# ")+"\n", client.Patch(budget)
	switch kind := workload.KindNamed(client.Kind); {
	case !live:
		return text + patch
	case kind.RunsOnce():
		return text + "# A " + kind.Name + " cannot be patched. Add this for its next run:\n# " + strings.ReplaceAll(strings.TrimSpace(patch), "\n", "\n# ")
	default:
		resource := strings.ToLower(kind.Name)
		if kind.Custom {
			resource = kind.Resource.GroupResource().String()
		}
		return fmt.Sprintf("%skubectl patch %s/%s -n %s --type merge -p '\n%s'", text, resource, client.Name, client.Namespace, patch)
	}
}

// some lists the first few names, and counts the rest.
func some(names []string) string {
	const shown = 8
	if len(names) <= shown {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
}
