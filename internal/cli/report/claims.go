package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/claimstatus"
	"github.com/poolbudget/poolbudget/internal/cli/inventory"
	"github.com/poolbudget/poolbudget/internal/cli/terminal"
	"github.com/poolbudget/poolbudget/internal/demand"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// Team reports a namespace's claims, and what its other pods show of their budgets.
func Team(page *terminal.Page, team *inventory.Team, operator inventory.Operator, now time.Time) {
	claims := team.Claims()
	slices.SortFunc(claims, func(a, b *workload.Object) int { return a.Compare(b.Ref) })
	for _, claim := range claims {
		claimStatus(page, claim, operator)
	}
	if labelled := labelledWorkloads(team); len(labelled) > 0 {
		page.Heading(terminal.Strong, "Pods with the label and no claim, in namespace %s", team.Namespace)
		page.Table([]string{"WORKLOAD", "BUDGET", "RUNNING", "HELD"}, labelled)
		page.Text(terminal.Faint, "Their planned sizes and guarantees are in their budgets. A PoolClaim's status would show them here.")
	} else if len(claims) == 0 {
		page.Text(terminal.Plain, `Namespace %s has no PoolClaim, and no pod with the label %s. "kubectl poolbudget scan" proposes claims.`, team.Namespace, v1alpha1.BudgetLabel)
	}
	confirmation(page, operator, now)
	waiting(page, team.Waiters, now)
}

func claimStatus(page *terminal.Page, claim *workload.Object, operator inventory.Operator) {
	status := claim.Claim.Status
	ready := readiness(claim)
	tone, state := headline(operator, ready.Status == metav1.ConditionTrue, status.Advice)
	page.Heading(tone, "%s %s (%s)", claim.Ref, state, budgetsText(claim))
	page.Text(terminal.Plain, "%s", ready.Message)
	var rows []terminal.Row
	for _, w := range status.Workloads {
		var sizes []int64
		for _, pool := range w.Pools {
			sizes = append(sizes, pool.Size)
		}
		row := terminal.Row{Cells: []string{w.Kind + " " + w.Name, numbers(sizes), running(w.Running), "-", fmt.Sprint(w.Held), "-"}}
		for _, guarantee := range w.Guarantees {
			if guarantee.Pooler == "" {
				row.Cells[3] = fmt.Sprintf("%d × %d", guarantee.Pods, guarantee.Connections)
			} else {
				row.Notes = append(row.Notes, "guaranteed "+guaranteeText(guarantee))
			}
		}
		if w.Usage != nil {
			row.Cells[5] = fmt.Sprint(w.Usage.Connections)
		}
		if w.Budget != claim.Claim.Budget {
			row.Notes = append(row.Notes, fmt.Sprintf("in DatabaseBudget %q", w.Budget))
		}
		if w.ScalingLimited {
			row.Tone, row.Notes = terminal.Caution, append(row.Notes, "its autoscaler wants more, and waits for room")
		}
		rows = append(rows, row)
	}
	if len(rows) > 0 {
		page.Table([]string{"WORKLOAD", "POOL SIZE", "RUNNING", "GUARANTEE", "HELD", "OBSERVED"}, rows)
	}
	advice(page, status.Advice)
}

// budgetsText is as in `DatabaseBudget "orders", mode Enforce`, for each that the claim draws on.
func budgetsText(claim *workload.Object) string {
	names := []string{claim.Claim.Budget}
	if claim.Declaration != nil {
		names = claim.Declaration.Budgets
	}
	var texts []string
	for _, name := range names {
		texts = append(texts, fmt.Sprintf("DatabaseBudget %q, mode %s", name, cmp.Or(claim.Claim.Status.Modes[name], "unknown")))
	}
	return strings.Join(texts, "; ")
}

// readiness is a claim's condition Ready, unless that is of an earlier spec.
func readiness(claim *workload.Object) metav1.Condition {
	ready := meta.FindStatusCondition(claim.Claim.Status.Conditions, v1alpha1.ConditionReady)
	if ready == nil || ready.ObservedGeneration != claim.Claim.Generation {
		return metav1.Condition{Message: specUnseen}
	}
	return *ready
}

// running is as in "3 × 7; 1 × own", where own is the template's size.
func running(groups []v1alpha1.RunningPods) string {
	var texts []string
	for _, group := range groups {
		sizes := "own"
		if len(group.Sizes) > 0 {
			sizes = numbers(group.Sizes)
		}
		texts = append(texts, fmt.Sprintf("%d × %s", group.Pods, sizes))
	}
	return cmp.Or(strings.Join(texts, "; "), "-")
}

func labelledWorkloads(team *inventory.Team) (rows []terminal.Row) {
	byWorkload := map[workload.Ref][]*workload.Pod{}
	for _, pod := range team.Pods {
		if ref := team.WorkloadOf(pod.Owner); pod.Declaration != nil && !pod.Stopped && !pod.Gated && team.ClaimOf(ref, pod) == nil {
			byWorkload[ref] = append(byWorkload[ref], pod)
		}
	}
	for _, ref := range slices.SortedFunc(maps.Keys(byWorkload), workload.Ref.Compare) {
		var groups []v1alpha1.RunningPods
		pods, held := byWorkload[ref], 0
		for _, pod := range pods {
			groups, held = claimstatus.CountPod(groups, pod.GivenSizes(), len(pod.Grant) > 0), held+pod.GrantTotal()
		}
		rows = append(rows, terminal.Row{Cells: []string{ref.Kind + " " + ref.Name, pods[len(pods)-1].Declaration.Budget, running(groups), fmt.Sprint(held)}})
	}
	return rows
}

// claimed adds what a workload's claim says, and returns its part of that in this budget, or nil.
func claimed(field addField, claim *workload.Object, member *demand.Member) *v1alpha1.ClaimedWorkload {
	if claim == nil {
		return nil
	}
	ready, tone := readiness(claim), terminal.Caution
	if ready.Status == metav1.ConditionTrue {
		tone = terminal.Plain
	}
	field(tone, "claim", fmt.Sprintf("PoolClaim %q: %s", claim.Name, ready.Message))
	for i, w := range claim.Claim.Status.Workloads {
		if w.Kind == member.Kind && w.Name == member.Name && w.Budget == member.Budget {
			return &claim.Claim.Status.Workloads[i]
		}
	}
	return nil
}
