package explain

import (
	"fmt"
	"strings"

	"github.com/poolbudget/poolbudget/internal/bounded"
	"github.com/poolbudget/poolbudget/internal/demand"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// ClaimConflict is a workload that two claims select.
type ClaimConflict struct {
	Workload workload.Ref
	// Has is the claim that applies.
	Has, Other string
}

func (r ClaimConflict) String() string {
	return fmt.Sprintf("%s is selected by PoolClaim %q, so PoolClaim %q cannot have it too. Narrow a selector, or delete one of them.", r.Workload, r.Has, r.Other)
}

// PodsNotSelected is a claimed workload whose template also runs under other labels, as in Flagger's primary or an experiment.
type PodsNotSelected struct{ Member *demand.Member }

func (r PodsNotSelected) String() string {
	return fmt.Sprintf("%s also runs pods with the labels %s, which PoolClaim %q does not select, so they are neither sized nor counted. Widen its selector.",
		r.Member.Ref, bounded.Text(string(r.Member.Unselected), bounded.MessageBytes/2), r.Member.Declaration.Claim)
}

// NothingSelected is a claim that no template or pod has the labels for.
type NothingSelected struct{ Claim *workload.Object }

func (r NothingSelected) String() string {
	return fmt.Sprintf("%s selects nothing at present: no live pod or pod template there has the labels %s. Jobs that have ended do not count.", r.Claim.Ref, r.Claim.Claim.Selector)
}

// Overrides is a claim that replaces what a template declares.
type Overrides struct {
	Workload workload.Ref
	Claim    string
}

func (r Overrides) String() string {
	return fmt.Sprintf("PoolClaim %q"+WinsOver+"the label and annotations of %s, which have no effect while it selects that.", r.Claim, r.Workload)
}

// Leaves is a change after which workloads draw on no budget.
type Leaves struct {
	First  workload.Ref
	More   int
	Budget string
}

func (r Leaves) String() string {
	return fmt.Sprintf("%s leaves DatabaseBudget %q: its new pods get its template's own pool sizes, and are not counted. A PoolClaim that selects it would keep it there.%s",
		r.First, r.Budget, andMore(r.More))
}

// SizeHasNoEffect is a change to a variable that the operator sets on each pod.
type SizeHasNoEffect struct {
	Workload  workload.Ref
	Variable  string
	Container string
	Pool      int
}

func (r SizeHasNoEffect) String() string {
	command := fmt.Sprintf("kubectl poolbudget raise %s/%s -n %s --min N", strings.ToLower(r.Workload.Kind), r.Workload.Name, r.Workload.Namespace)
	if r.Pool > 0 {
		command += fmt.Sprint(" --pool ", r.Pool)
	}
	return fmt.Sprintf("%s: the size in %s of container %q has no effect, since the operator sets that on each pod. For a larger pool now: %s", r.Workload, r.Variable, r.Container, command)
}

// NoPlannedPods is an owner of an unknown kind under a claim without maxPods.
type NoPlannedPods struct{ Owner workload.Ref }

func (r NoPlannedPods) String() string {
	return fmt.Sprintf("No pods are planned for %s, so its next one waits unless connections are spare. Set the claim's maxPods, or give its pools a reserve.", r.Owner)
}

// EarlierPodsDoNotFit is a claim whose running pods would count for more than the floors leave.
type EarlierPodsDoNotFit struct {
	Claim  workload.Ref
	Limit  demand.Limit
	Excess int
}

func (r EarlierPodsDoNotFit) String() string {
	return fmt.Sprintf("%s does not fit %s: pods from before their claims count at max until they are replaced, which is %d above their floors, and the floors leave %d of %d. "+
		"It would pass with a lower max, which must be no less than those pods open and can be raised once they are replaced, or in mode Warn.",
		r.Claim, &r.Limit, r.Excess, r.Limit.Capacity-r.Limit.Floor, r.Limit.Capacity)
}

// EarlierPodInTheWay is a pod from before its claim that holds room which a guarantee lacks.
type EarlierPodInTheWay struct {
	Holds int
	Remedy
}

func (r EarlierPodInTheWay) String() string {
	return fmt.Sprintf("%s is from before the claim, so it counts as %d, and the budget's guarantees lack that room. %s", r.Pod, r.Holds, r.Remedy)
}

// Superseded is a pod that was evicted at the gate.
type Superseded struct{ Claim string }

func (r Superseded) String() string {
	return fmt.Sprintf("Evicted before it started: PoolClaim %q no longer says what it gave this pod, and no rollout would replace it.", r.Claim)
}

// InvalidClaim is one whose spec cannot be used.
type InvalidClaim struct{ Claim *workload.Object }

func (r InvalidClaim) String() string {
	text := Invalid{Object: r.Claim.Ref, Problem: r.Claim.Claim.Err}.String()
	if r.Claim.Claim.Applied != nil {
		return text + " Its last valid spec stays in force."
	}
	return text + " It selects nothing until that is corrected."
}

// NotRouted is a claim whose pods the API server does not send to the operator.
type NotRouted struct {
	// Cause is nil while that is only a moment away.
	Cause error
}

func (r NotRouted) String() string {
	if r.Cause == nil {
		return "The API server is about to send its pods to the operator."
	}
	return fmt.Sprintf("Its pods are not sized or gated, since the API server does not send them to the operator: %v.", r.Cause)
}

// ClaimOverBudget is a claim's workload that is not admitted in full. Like all in a claim's status, it names nothing of other namespaces.
type ClaimOverBudget struct{ Reason }

// ClaimShort is a claim's workload whose guarantee waits for room, which pods of another namespace may hold.
type ClaimShort struct {
	Shortage
	// Elsewhere is set when what is in the way is not the namespace's own.
	Elsewhere bool
}

func (r ClaimShort) String() string {
	if !r.Elsewhere {
		return r.Shortage.String()
	}
	return fmt.Sprintf("%s is guaranteed %s so far, of %s in %s. %d more must come free in another namespace, which the budget's status names.",
		r.Workload, pods(r.Guarantee), pods(r.Goal), &r.Limit, r.Outlook.Lacking)
}

// ClaimWaits is a claim's pod that has waited long at the gate.
type ClaimWaits struct{ Pod *workload.Pod }

func (r ClaimWaits) String() string {
	return fmt.Sprintf("%s has waited long at the gate. For the cause: kubectl poolbudget explain pod/%s -n %s", r.Pod, r.Pod.Name, r.Pod.Namespace)
}

// NoPools is a claim that says that its pods have none.
type NoPools struct{ Workloads int }

func (r NoPools) String() string { return count(r.Workloads, "workload") + " left out of every budget" }

// Claimed is a claim that is ready.
type Claimed struct {
	Workloads, Unplanned int
	// Earlier counts the pods that started before it said what it does now.
	Earlier int
	// Overrides is one workload whose template it replaces, or nil.
	Overrides *Overrides
	// InObserve names those of its budgets that are, and Finding is what Enforce would find there, or nil.
	InObserve []string
	Finding   Reason
}

func (r Claimed) String() string {
	text := count(r.Workloads-r.Unplanned, "workload") + " guaranteed"
	if r.Unplanned > 0 {
		text += fmt.Sprintf(", and %d with no planned pods, on a reserve or spare connections", r.Unplanned)
	}
	if r.Earlier > 0 {
		text += fmt.Sprintf(". It applies to new pods, and not to the %d from before", r.Earlier)
	}
	if r.Overrides != nil {
		text += ". " + r.Overrides.String()
	}
	if len(r.InObserve) > 0 {
		text = fmt.Sprintf("%s. %s, where nothing is sized or guaranteed.%s", strings.TrimSuffix(text, "."), InObserve(r.InObserve), inEnforce(r.Finding))
	}
	return text
}
