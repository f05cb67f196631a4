package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/cli/scan"
	"github.com/poolbudget/poolbudget/internal/cli/terminal"
	"github.com/poolbudget/poolbudget/internal/detect"
	"github.com/poolbudget/poolbudget/internal/spelling"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// Scan reports the clients that were found, and how to adopt them: with
// commands for a live cluster, or with text to add to the files.
func Scan(page *terminal.Page, result scan.Result, live bool) {
	page.Heading(terminal.Strong, "Found %s among %s.",
		spelling.Count(len(result.Clients), "likely PostgreSQL client"), spelling.Count(result.Workloads, "workload"))
	var rows []terminal.Row
	for _, client := range result.Clients {
		rows = append(rows, scanClient(page, client, result))
	}
	for _, pooler := range result.Poolers {
		if !pooler.Joined {
			rows = append(rows, scanPooler(page, pooler, result))
		}
	}
	scanTotal(page, result, rows)
	scanCaveats(page, result)
	if len(result.Joins) > 0 || result.NewBudget+result.NewPoolers != "" {
		adoption(page, result, live)
	}
}

func scanFindings(page *terminal.Page, w scan.Workload, findings detect.Findings) {
	page.Field(terminal.Plain, "  peak:   ", spelling.Count(w.PeakPods, "pod")+": "+w.Derivation)
	for i, finding := range findings {
		tone := terminal.Caution
		if finding.Basis == detect.Read {
			tone = terminal.Plain
		}
		if slices.Index(findings, finding) == i {
			page.Field(tone, fmt.Sprintf("  %-8s", finding.Basis+":"), finding.Text)
		}
	}
}

// scanRow marks with a question mark a number that is not all read.
func scanRow(w scan.Workload, connections int64, findings detect.Findings, result scan.Result) terminal.Row {
	amount := func(n int64) string {
		if findings.Guessed() {
			return strings.TrimPrefix(fmt.Sprint(n, "?"), "0")
		}
		return fmt.Sprint(n)
	}
	return terminal.Row{Cells: []string{
		w.String(), fmt.Sprint(w.PeakPods), amount(connections / max(1, w.PeakPods)), amount(connections),
		terminal.Bar(connections, max(result.Connections, result.Server.Capacity)),
	}}
}

func scanClient(page *terminal.Page, client scan.Client, result scan.Result) terminal.Row {
	page.Heading(terminal.Strong, "%s", client)
	sign := client.Evidence
	if client.Host != "" {
		sign += " (" + client.Host + ")"
	}
	page.Field(terminal.Plain, "  client: ", sign)
	var findings detect.Findings
	for _, pool := range client.Pools {
		findings = append(findings, pool.Findings...)
		if pool.Via != "" {
			findings.Note(detect.Read, "it goes through pooler %q, which counts in its place", pool.Via)
		}
	}
	if client.Observed > 0 {
		findings.Note(detect.Read, "the server shows %s of it now", spelling.Count(client.Observed, "connection"))
	}
	scanFindings(page, client.Workload, findings)
	if len(client.Sharing) > 0 {
		page.Field(terminal.Plain, "  beside: ", "not counted, since it only shares the variables or files: container "+some(client.Sharing))
	}
	unseen := slices.Clone(client.Unseen)
	for _, pool := range client.Pools {
		if hidden := pool.Endpoint.Hidden(); hidden != "" && !slices.Contains(unseen, hidden) {
			unseen = append(unseen, hidden)
		}
	}
	if len(unseen) > 0 {
		page.Field(terminal.Caution, "  unseen: ", strings.Join(unseen, "; "))
	}
	return scanRow(client.Workload, client.Connections, findings, result)
}

func scanPooler(page *terminal.Page, pooler *scan.Pooler, result scan.Result) terminal.Row {
	page.Heading(terminal.Strong, "%s", pooler)
	page.Field(terminal.Plain, "  pooler: ", "it joins through the budget's spec.poolers (see docs/pgbouncer.md)")
	scanFindings(page, pooler.Workload, pooler.Findings)
	return scanRow(pooler.Workload, pooler.Connections, pooler.Findings, result)
}

func scanTotal(page *terminal.Page, result scan.Result, rows []terminal.Row) {
	server := result.Server
	addRow := func(name string, connections int64) {
		if connections > 0 {
			rows = append(rows, terminal.Row{Cells: []string{name, "", "", fmt.Sprint(connections), terminal.Bar(connections, max(result.Connections, server.Capacity))}})
		}
	}
	addRow("Already in the budget", result.JoinedConnections)
	addRow("Others that the server shows", result.OtherConnections)
	if len(rows) == 0 {
		page.Text(terminal.Caution, "Cannot tell: a client that is set up in code or in its image shows nothing here.")
		return
	}
	page.Table([]string{"WORKLOAD", "PEAK", "EACH", "CONNECTIONS", ""}, rows)

	total, source := spelling.Count(result.Connections, "connection"), "from "+server.Source
	if guessed := result.Connections - result.ReadConnections; guessed > 0 {
		total += fmt.Sprintf(" (%d of them a guess)", guessed)
	}
	if result.UnknownPools > 0 {
		total += ", plus " + spelling.Count(result.UnknownPools, "pool") + " of unknown size"
	}
	if server.Source == "" {
		source = "by default"
	}
	tone, verdict := terminal.Caution, "Cannot tell"
	switch {
	case result.Verdict == scan.Within:
		tone, verdict = terminal.Good, "Within the limit"
	case result.Verdict == scan.Over:
		tone, verdict = terminal.Bad, "Over the limit"
	case result.Connections > server.Capacity:
		verdict = "Cannot tell, but likely too many"
	}
	page.Text(tone, "%s: at their peaks they may open %s, and the server has %d (max_connections %d %s, less %d in reserve).",
		verdict, total, server.Capacity, server.MaxConnections, source, int64(server.MaxConnections)-server.Capacity)
	if len(result.Doubts) > 0 {
		page.Text(terminal.Caution, "Not fully read: %s.", some(result.Doubts))
	}
	page.Text(terminal.Plain, "Pods that drain during a rollout come on top of that.")
}

func scanCaveats(page *terminal.Page, result scan.Result) {
	page.Gap()
	caveat := func(names []string, text string) {
		if len(names) > 0 {
			page.Item(terminal.Caution, "%s: %s.", text, some(names))
		}
	}
	caveat(result.Servers, "A database server, and so no client")
	caveat(result.Skipped, "Skipped, since scan does not read their kinds")
	caveat(result.NoSign, "No sign of a database, so not counted")
	caveat(result.Opaque, "No sign of a database, but some variables or files could not be seen")
	caveat(result.Adopted, `Already declared (see "plan" and "status")`)
	caveat(result.Elsewhere, "Not counted, since they have joined another budget (pick one with --budget)")
	caveat(result.OtherHosts, "Not counted, since they name another host")
	for _, why := range result.Unproposed {
		page.Item(terminal.Caution, "Nothing is proposed for %s.", why)
	}
	if hosts := result.Hosts(); len(hosts) > 1 {
		page.Item(terminal.Caution, "The clients name %d hosts (%s). A budget is for one server: pick one with --db-host.", len(hosts), some(hosts))
	}
	page.Item(terminal.Plain, "A pool or a worker that is set in code or in an image cannot be seen from here.")
}

// create never overwrites an object, as apply would.
func create(manifests string, live bool) string {
	if live {
		return "kubectl create -f - <<'EOF'\n" + manifests + "EOF"
	}
	return "---\n" + manifests
}

func adoption(page *terminal.Page, result scan.Result, live bool) {
	server := result.Server
	proposedBudget(page, result, live)
	page.Heading(terminal.Strong, "2. Add a claim for each workload:")
	page.Text(terminal.Plain, "Each max is today's size. Each min is a guess, and pods may get no more: make it the least that the workload runs well with.")
	if result.Unfilled {
		page.Text(terminal.Caution, "Replace each %s with what the program really uses.", scan.Placeholder)
	}
	switch {
	case len(result.Shortfalls) > 0:
		page.Text(terminal.Bad, "These do not fit, even at their smallest: %s. \"plan\" lists the ways out.", strings.Join(result.Shortfalls, "; "))
	case result.Unfilled:
		page.Text(terminal.Caution, "Whether they fit depends on those numbers.")
	case server.Unseen:
		page.Text(terminal.Caution, "Whether they fit depends on the budget: at their smallest they need %d.", result.ProposedFloor)
	default:
		page.Text(terminal.Plain, "These fit: at their smallest they need %d of %d.", result.ProposedFloor, server.Capacity)
	}
	ways(page, result.Ways, int(server.Capacity))
	for _, join := range result.Joins {
		page.Code(joinText(join, live))
	}

	last := "plan -f YOUR_MANIFESTS"
	if live {
		last = "status " + server.Budget
	}
	page.Heading(terminal.Strong, "3. See how the connections are divided:")
	page.Code("kubectl poolbudget " + last)
}

func proposedBudget(page *terminal.Page, result scan.Result, live bool) {
	server := result.Server
	if result.NewBudget != "" {
		first := "Add the budget to your manifests"
		if live {
			first = "With the operator installed, create the budget"
		}
		page.Heading(terminal.Strong, "1. %s:", first)
		page.Text(terminal.Plain, "In Observe it sizes and blocks nothing.")
		if server.Source == "" {
			page.Text(terminal.Caution, "%d is PostgreSQL's default: give yours (SHOW max_connections) as --max-connections.", server.MaxConnections)
		}
		page.Code(create(result.NewBudget, live))
		return
	}
	if server.Unseen {
		page.Heading(terminal.Strong, "1. Check that DatabaseBudget %q exists, and has room: it could not be read.", server.Budget)
		page.Text(terminal.Caution, "Unless it is in Observe, new pods get the sizes of a claim as soon as that exists.")
	} else {
		page.Heading(terminal.Strong, "1. Keep DatabaseBudget %q, which is in %s.", server.Budget, server.Mode)
	}
	if server.Exists && server.Mode != v1alpha1.ModeObserve {
		page.Text(terminal.Caution, "New pods get the sizes of a claim as soon as it exists.")
	}
	if len(result.NewNamespaces) > 0 {
		page.Text(terminal.Caution, "Have its namespaceSelector also select: %s.", strings.Join(result.NewNamespaces, ", "))
	}
	if result.NewPoolers != "" {
		page.Text(terminal.Caution, "Add these entries to its spec, beside any others:")
		page.Code(result.NewPoolers)
	}
}

func joinText(join scan.Join, live bool) string {
	comment := func(lines ...string) string {
		return "# " + strings.Join(slices.Concat([]string{terminal.Clean(join.String())}, join.Notes, lines), "\n# ") + "\n"
	}
	const unselectable = "No label sets its pods apart for a claim, so its own manifest declares them."
	switch kind := workload.KindNamed(join.Kind); {
	case join.Claim != "" && live:
		return comment() + create(join.Claim, live)
	case join.Claim != "":
		return create(comment()+join.Claim, live)
	case !live || kind == nil || kind.RunsOnce():
		return comment(slices.Concat([]string{unselectable, "Add this to it:"}, strings.Split(strings.TrimSpace(join.Patch), "\n"))...)
	default:
		resource := strings.ToLower(kind.Name)
		if kind.Custom {
			resource = kind.Resource.GroupResource().String()
		}
		return fmt.Sprintf("%skubectl patch %s/%s -n %s --type merge -p '\n%s'",
			comment(unselectable, "This starts a rollout. Make the same change in Git."), resource, join.Name, join.Namespace, strings.ReplaceAll(join.Patch, "'", `'\''`))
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
