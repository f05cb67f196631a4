package report

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/cli/forecast"
	"github.com/poolbudget/poolbudget/internal/cli/inventory"
	"github.com/poolbudget/poolbudget/internal/cli/terminal"
	"github.com/poolbudget/poolbudget/internal/demand"
	"github.com/poolbudget/poolbudget/internal/spelling"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// Explain says why a workload has its sizes, and why its pods wait. The sizes
// and the reasons are the operator's own, from the status and the events.
func Explain(page *terminal.Page, subject *inventory.Subject, now time.Time) {
	switch {
	case subject.Ended != nil:
		ending(page, subject.Ended)
		pods(page, subject.Pods, now)
	case len(subject.Members) == 0 && subject.Claim != nil:
		page.Heading(terminal.Strong, "%s has no pools, as PoolClaim %q says", subject.Ref, subject.Claim.Name)
	case len(subject.Members) == 0:
		page.Heading(terminal.Strong, "%s has not joined a budget", subject.Ref)
		page.Text(terminal.Plain, `No PoolClaim selects it, and its pod template declares no pool under the label %s, so the operator leaves it alone. "kubectl poolbudget scan -n %s" prints what to add.`,
			v1alpha1.BudgetLabel, subject.Namespace)
	default:
		for _, member := range subject.Members {
			membership(page, subject, member)
		}
		confirmation(page, subject.Operator, now)
		pods(page, subject.Pods, now)
	}
	findings(page, subject, now)
	waiting(page, subject.Waiters, now)
	if subject.Refused != "" {
		page.Heading(terminal.Bad, "A pod could not be created, %s ago", since(subject.RefusedAt, now))
		page.Text(terminal.Plain, "%s", subject.Refused)
	}
	if len(subject.Forbidden) > 0 {
		page.Gap()
		page.Text(terminal.Faint, "This leaves out what you may not read: some %s.", strings.Join(subject.Forbidden, ", "))
	}
}

func ending(page *terminal.Page, job *workload.Object) {
	if job.Ended.Failed {
		page.Heading(terminal.Bad, "%s has failed (%s)", job.Ref, job.Ended.Reason)
	} else {
		page.Heading(terminal.Strong, "%s has finished", job.Ref)
	}
	page.Text(terminal.Plain, "It starts no more pods, so no budget plans for it. A pod gives its connections back when it stops.")
}

// addField adds a labelled line to the page.
type addField func(tone terminal.Tone, label, text string)

func membership(page *terminal.Page, subject *inventory.Subject, member *demand.Member) {
	page.Heading(terminal.Strong, "%s draws on DatabaseBudget %q", member.Ref, member.Budget)
	field := func(tone terminal.Tone, label, text string) {
		page.Field(tone, fmt.Sprintf("  %-11s", label+":"), text)
	}
	budget := subject.Budget(member.Budget)
	var record *v1alpha1.WorkloadStatus
	var mode v1alpha1.Mode
	own := claimed(field, subject.Claim, member)
	if budget != nil {
		record, mode = budget.Records[member.Ref], budget.Spec.Mode
	} else if own != nil {
		record, mode = &own.WorkloadStatus, subject.Claim.Claim.Status.Modes[member.Budget]
	}

	// Without the namespace's labels, only the operator can tell whether it is allowed.
	if member.Problem != nil && (!member.NamespaceDenied || subject.MayRead("namespaces")) {
		field(terminal.Bad, "refused", member.Problem.Error())
	}
	switch peak := member.Guaranteed(); {
	case record != nil && int(record.PeakPods) != peak.Pods:
		field(terminal.Plain, "peak", spelling.Count(record.PeakPods, "pod"))
	case member.Object != nil && (member.Object.Placement == nil || subject.MayRead("nodes")):
		field(terminal.Plain, "peak", spelling.Count(peak.Pods, "pod")+": "+peak.String())
	case subject.MayRead("workloads") && member.Object == nil:
		field(terminal.Plain, "peak", "none is planned for this kind: its pods draw on a named reserve or on spare capacity")
	}
	autoscaling(field, subject, member, record)
	for i, pool := range poolsOf(member) {
		if record == nil || i >= len(record.Pools) {
			field(terminal.Plain, "pool", poolTerms(forecast.PoolOf(pool, 0)))
			continue
		}
		planned := forecast.PoolOf(pool, int(record.Pools[i].Size))
		planned.Floor, planned.FloorRule = int(record.Pools[i].Floor), record.Pools[i].FloorRule
		field(terminal.Plain, "pool", poolTerms(planned))
		size := fmt.Sprintf("%d, %s", planned.Size, whyThisSize(budget, record, record.Pools[i].Bound, planned))
		if mode == v1alpha1.ModeObserve {
			size = "its own. In Enforce it would be " + size
		}
		field(terminal.Strong, "size", size)
	}
	for i := 0; record != nil && i < len(record.Guarantees); i++ {
		field(terminal.Plain, "guarantee", guaranteeText(record.Guarantees[i]))
	}
	if own != nil && own.Usage != nil {
		field(terminal.Plain, "observed", fmt.Sprintf("%d open, %d active", own.Usage.Connections, own.Usage.Active))
	}
	budgetState(field, subject, budget, mode)
}

func budgetState(field addField, subject *inventory.Subject, budget *demand.Budget, mode v1alpha1.Mode) {
	switch mode {
	case v1alpha1.ModeObserve:
		field(terminal.Caution, "mode", "Observe: no pod is sized or held back, and the guarantee is only what Enforce would give")
	case v1alpha1.ModeWarn:
		field(terminal.Caution, "mode", "Warn: no pod is held back")
	case v1alpha1.ModeEnforce:
	}
	if budget == nil {
		if subject.MayRead("databasebudgets") {
			field(terminal.Bad, "budget", "it does not exist, so pods start late and with their smallest pools")
		}
	} else if ready := meta.FindStatusCondition(budget.Status.Conditions, v1alpha1.ConditionReady); ready != nil && ready.Status != "True" {
		field(terminal.Caution, "not Ready", ready.Message)
	}
}

func autoscaling(field addField, subject *inventory.Subject, member *demand.Member, record *v1alpha1.WorkloadStatus) {
	guaranteed := 0
	if member.Steps() {
		guaranteed = member.Guaranteed().Ceiling
	} else if record != nil {
		guaranteed = int(record.GuaranteedReplicas)
	}
	if guaranteed > 0 {
		field(terminal.Plain, "replicas", fmt.Sprintf("%d now. %d are guaranteed, and up to %d run as far as there is room (autoscaling: Shared)",
			member.Peak.Replicas, guaranteed, member.Peak.Range.Max))
	}
	if member.Peak.Refusal != "" && member == subject.Members[0] {
		field(terminal.Caution, "held", member.Peak.Refusal)
	}
}

// poolsOf falls back on the declaration, where the budget could not be read.
func poolsOf(member *demand.Member) []demand.Pool {
	pools := member.Pools
	for _, pool := range member.Declaration.Pools {
		if len(member.Pools) == 0 && member.Declaration.BudgetOf(pool) == member.Budget {
			pools = append(pools, demand.Pool{Pool: pool, Floor: pool.Min, FloorRule: demand.RuleMin})
		}
	}
	return pools
}

// whyThisSize names the bound that one more connection would cross.
func whyThisSize(budget *demand.Budget, record *v1alpha1.WorkloadStatus, bound string, pool forecast.Pool) string {
	switch {
	case pool.FloorRule == demand.RuleSize:
		return "as declared"
	case pool.Size >= pool.Max:
		return "its max"
	case pool.Reserve != "":
		return "its floor, since nothing divides a reserve"
	case budget == nil:
		return "as much as the plan has for it beside the budget's other workloads"
	}
	status, step := &budget.Status, record.PeakPods*int64(pool.Processes)
	left, of := status.Capacity-status.Planned, "the budget's connections"
	if i := slices.IndexFunc(status.Poolers, func(p v1alpha1.PoolerStatus) bool { return p.Name == pool.Via }); i >= 0 {
		left, of = status.Poolers[i].ClientCapacity-status.Poolers[i].ClientPlanned, "the pooler's client slots"
	}
	cost := fmt.Sprintf("since one more would cost %s at the peak", spelling.Count(step, "connection"))
	switch {
	case record.OverBudget && budget.Enforces():
		return "its floor, until the workload is admitted in full"
	case bound == "server" && budget.Spec.Server != nil:
		return fmt.Sprintf("%s, which goes past the %d that spec.server can keep busy", cost, budget.Spec.Server.UsefulConnections())
	}
	for i, quota := range budget.Spec.Quotas {
		if bound == fmt.Sprintf("quotas[%d]", i) {
			return fmt.Sprintf("%s, which goes past quota %q (max %d)", cost, quota.Name, quota.Max)
		}
	}
	if budget.Shared && left >= step {
		return fmt.Sprintf("%s, and the %d of %s that the plan leaves are kept for autoscalers", cost, left, of)
	}
	return fmt.Sprintf("%s, and %d of %s are spare. The plan shares them by weight among %s.", cost, max(0, left), of, spelling.Count(len(status.Workloads), "workload"))
}

func pods(page *terminal.Page, all []*workload.Pod, now time.Time) {
	var rows []terminal.Row
	for _, pod := range all {
		if pod.Stopped {
			continue
		}
		var grant []int
		for _, charge := range pod.Grant {
			grant = append(grant, charge.Connections)
		}
		row := terminal.Row{Cells: []string{pod.Name, "not ready", numbers(pod.GivenSizes()), numbers(grant)}}
		switch {
		case pod.Waiting():
			row.Cells[1], row.Tone = "waiting", terminal.Caution
		case pod.Queued && !pod.Terminating():
			row.Cells[1] = "behind another scheduling gate"
		case pod.Terminating():
			row.Cells[1] = "draining, at most " + duration.HumanDuration(max(0, pod.Deadline.Sub(now)))
		case pod.Ready:
			row.Cells[1] = "ready"
		}
		if pod.Unlabelled {
			row.Cells[2] = "own"
		}
		if !pod.Gated && len(grant) == 0 {
			row.Cells[3] = "none"
		}
		rows = append(rows, row)
	}
	if len(rows) > 0 {
		page.Table([]string{"POD", "STATE", "POOL SIZE", "GRANT"}, rows)
		page.Text(terminal.Faint, `A pod keeps the size that it started with; "own" is one that the operator did not set. A pod with no grant counts at its max.`)
	}
}
