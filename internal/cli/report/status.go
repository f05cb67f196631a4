package report

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/cli/inventory"
	"github.com/poolbudget/poolbudget/internal/cli/terminal"
	"github.com/poolbudget/poolbudget/internal/shares"
	"github.com/poolbudget/poolbudget/internal/spelling"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// BudgetStatus is a budget, with what its status does not hold.
type BudgetStatus struct {
	Budget *v1alpha1.DatabaseBudget
	// Waiters are the longest of its waiting pods, and Running is nil if the user may not list pods.
	Waiters  []inventory.Waiter
	Running  inventory.Running
	Operator inventory.Operator
}

// Status reports a budget's status.
func Status(page *terminal.Page, shown BudgetStatus, now time.Time) {
	budget, status, waiters := shown.Budget, &shown.Budget.Status, shown.Waiters
	tone, state := headline(shown.Operator, meta.IsStatusConditionTrue(status.Conditions, v1alpha1.ConditionReady), status.Advice)
	mode := string(budget.Spec.Mode)
	if status.Autoscaling != "" {
		mode += ", autoscaling " + string(status.Autoscaling)
	}
	page.Heading(tone, "DatabaseBudget %q %s (mode %s)", budget.Name, state, mode)
	confirmation(page, shown.Operator, now)
	if status.ObservedGeneration < budget.Generation {
		page.Text(terminal.Caution, specUnseen)
	}
	if status.ObservedGeneration > 0 {
		totals(page, budget)
		members(page, budget, shown.Running)
	}
	waiting(page, waiters, now)
	if more := int(status.WaitingPods) - len(waiters); more > 0 {
		page.Item(terminal.Caution, "Waiting, but not listed here: %s.", spelling.Count(more, "pod"))
	}
	conditions(page, status.Conditions)
	advice(page, status.Advice)
}

func totals(page *terminal.Page, budget *v1alpha1.DatabaseBudget) {
	status := &budget.Status
	var rows []terminal.Row
	add := func(name string, connections int64, meaning string) {
		rows = append(rows, terminal.Row{Cells: []string{name, fmt.Sprint(connections), terminal.Bar(connections, status.Capacity), meaning}})
	}
	add("Capacity", status.Capacity, "the server's, less the reserves")
	add("Floor", status.Floor, "at the peaks, smallest pools")
	add("Planned", status.Planned, "at the peaks, planned pools")
	add("Held", status.Held, "what live pods may open now")
	if usage := status.Usage; usage != nil {
		add("Observed", usage.Connections, fmt.Sprintf("open now: %d active, %d undeclared", usage.Active, usage.Undeclared))
	}
	page.Table([]string{"", "CONNECTIONS", "", ""}, rows)
	for _, reserve := range status.Reserves {
		page.Item(terminal.Plain, "Reserve %q: %d held.", reserve.Name, reserve.Held)
	}
	for _, pooler := range status.Poolers {
		page.Item(terminal.Plain, "Pooler %q: %d client slots, %d planned, %d held.", pooler.Name, pooler.ClientCapacity, pooler.ClientPlanned, pooler.ClientHeld)
		for _, share := range pooler.CurrentShares {
			if planned := shares.Of(pooler.Shares, share.User).Size; planned != share.Size {
				page.Item(terminal.Plain, "Pooler %q: user %q has %d now, and %d in the plan.", pooler.Name, share.User, share.Size, planned)
			}
		}
	}
	switch unseen := meta.IsStatusConditionPresentAndEqual(status.Conditions, v1alpha1.ConditionUsageWithinGrants, metav1.ConditionUnknown); {
	case budget.Spec.Connection == nil:
		page.Text(terminal.Faint, "The server's real use is not observed: that takes spec.connection.")
	case status.Usage == nil:
		page.Text(terminal.Caution, "The server's real use has not been seen yet: the condition ServerObserved says why.")
	case unseen:
		page.Text(terminal.Caution, "The observed figures are the last that were seen: the condition ServerObserved says why.")
	}
	for _, holder := range ptr.Deref(status.Usage, v1alpha1.Usage{}).UndeclaredHolders {
		name := holder.Kind + " " + strings.TrimPrefix(holder.Namespace+"/"+holder.Name, "/")
		if holder.Reserved > 0 {
			page.Item(terminal.Plain, "In the server's own reserves: %s holds %d.", name, holder.Reserved)
		}
		if rest := holder.Connections - holder.Reserved; rest > 0 {
			page.Item(terminal.Caution, "Undeclared: %s holds %d.", name, rest)
		}
	}
}

func members(page *terminal.Page, budget *v1alpha1.DatabaseBudget, pods inventory.Running) {
	status := &budget.Status
	if len(status.Workloads) == 0 {
		command := "scan"
		if budget.Spec.Connection != nil {
			command = "recommend " + budget.Name
		}
		page.Text(terminal.Plain, `No workload has joined. "kubectl poolbudget %s" prints what to add.`, command)
		return
	}
	header := []string{"WORKLOAD", "PEAK", "POOL SIZE", "RUNNING", "GUARANTEE"}
	observed := map[workload.Ref]int64{}
	if status.Usage != nil {
		header = append(header, "OBSERVED")
		for _, holder := range status.Usage.Holders {
			observed[workload.RefOfHolder(holder)] = holder.Connections
		}
	}
	var rows []terminal.Row
	for _, record := range status.Workloads {
		ref := workload.RefOfRecord(&record)
		var sizes []int64
		for _, pool := range record.Pools {
			sizes = append(sizes, pool.Size)
		}
		row := terminal.Row{Cells: []string{ref.String(), fmt.Sprint(record.PeakPods), numbers(sizes), running(pods.Sizes(ref, budget.Name)), "-", "-"}[:len(header)]}
		if pods == nil {
			row.Cells[3] = "?"
		} else if record.Adopting { // Its earlier pods have no label, so they were not counted.
			row.Cells[3] = strings.TrimPrefix(row.Cells[3]+"; others own", "-; others ")
		}
		if connections, ok := observed[ref]; ok {
			row.Cells[5] = fmt.Sprint(connections)
		}
		for _, guarantee := range record.Guarantees {
			if guarantee.Pooler != "" {
				row.Notes = append(row.Notes, "guaranteed "+guaranteeText(guarantee))
				continue
			}
			row.Cells[4] = fmt.Sprintf("%d × %d", guarantee.Pods, guarantee.Connections)
			if guarantee.Rising {
				row.Notes = append(row.Notes, "its guarantee is short, and waits for room")
			}
		}
		if record.GuaranteedReplicas > 0 {
			row.Notes = append(row.Notes, fmt.Sprintf("%s, of which %d are guaranteed", spelling.Count(record.Replicas, "replica"), min(record.Replicas, record.GuaranteedReplicas)))
		}
		if record.ScalingLimited {
			row.Tone, row.Notes = terminal.Caution, append(row.Notes, "its autoscaler wants more, and waits for room")
		}
		if record.Adopting {
			row.Notes = append(row.Notes, "still has pods from before it joined; they count at max")
		}
		rows = append(rows, row)
	}
	page.Table(header, rows)
	page.Text(terminal.Faint, `POOL SIZE is what the plan gives, and RUNNING the pods × their sizes; "own" is one that the operator did not set.`)
}

func conditions(page *terminal.Page, all []metav1.Condition) {
	if len(all) > 0 {
		page.Heading(terminal.Strong, "Conditions")
	}
	var said []string
	for _, condition := range all {
		abnormal := condition.Type == v1alpha1.ConditionReconciling || condition.Type == v1alpha1.ConditionStalled || condition.Type == v1alpha1.ConditionScalingLimited
		tone := terminal.Plain
		if abnormal == (condition.Status == metav1.ConditionTrue) {
			tone = terminal.Caution
		}
		text := fmt.Sprintf("%s is %s (%s)", condition.Type, condition.Status, condition.Reason)
		if condition.Message != "" && !slices.Contains(said, condition.Message) {
			text, said = text+": "+condition.Message, append(said, condition.Message)
		}
		page.Item(tone, "%s", text)
	}
}

func advice(page *terminal.Page, all []v1alpha1.Advice) {
	if len(all) > 0 {
		page.Heading(terminal.Strong, "Advice")
	}
	for _, item := range all {
		page.Item(terminal.Plain, "%s: %s %s", strings.TrimSuffix(item.Code+", "+item.Subject, ", "), item.Evidence, item.Fix)
	}
}
