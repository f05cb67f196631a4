package explain

import (
	"fmt"
	"strings"
	"time"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/bounded"
	"github.com/poolbudget/poolbudget/internal/demand"
	"github.com/poolbudget/poolbudget/internal/ledger"
	"github.com/poolbudget/poolbudget/internal/snapshot"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// Need is what a waiting pod asks of the account that holds it back.
type Need struct {
	Connections int
	Account     workload.Account
	Workload    workload.Ref
	Guarantee   ledger.Guarantee
}

func (n Need) waiting(format string, args ...any) string {
	return fmt.Sprintf("Waiting for %s of %s: ", count(n.Connections, "connection"), n.Account.Describe()) + fmt.Sprintf(format, args...)
}

// NoSpare holds back a pod that is beyond its workload's guarantee.
type NoSpare struct {
	Need
	Pods, Draining, Spare int
	InQuota               bool
}

func (r NoSpare) String() string {
	spare := fmt.Sprintf("the plan leaves %d spare", r.Spare)
	if r.InQuota {
		spare = "its namespace's quota has too few spare"
	}
	if r.Guarantee.Pods == 0 {
		return r.waiting("the plan counts no pods for its owner, and %s. Give its pool a reserve, or set the annotation %s, or its claim's maxPods.", spare, v1alpha1.MaxPodsAnnotation)
	}
	return r.waiting("%s runs %s (%d draining) on a guarantee of %d, and %s. It starts when one of them has stopped.",
		r.Workload, count(r.Pods, "pod"), r.Draining, r.Guarantee.Pods, spare)
}

// OnLoan holds back a guaranteed pod until connections are given back.
type OnLoan struct {
	Need
	// Borrowers are the draining pods, and the poolers' that have a loan.
	Borrowers []snapshot.PodUsage
}

func (r OnLoan) String() string {
	var last time.Time
	for _, pod := range r.Borrowers {
		if !pod.Terminating() {
			return r.waiting("%s has borrowed the room, and gives it back as its transactions end. If this lasts, read the condition %s.", pod.Pod, v1alpha1.ConditionPoolersInSync)
		}
		if pod.Deadline.After(last) {
			last = pod.Deadline
		}
	}
	return r.waiting("its place is guaranteed, and the room is on its way back from %s, by %s at the latest.", count(len(r.Borrowers), "draining pod"), last.UTC().Format(time.RFC3339))
}

// KeptForTraffic holds back a pod of a revision that takes none.
type KeptForTraffic struct{ Need }

func (r KeptForTraffic) String() string {
	return r.waiting("the places that are left in the guarantee of %s are kept for the revisions that take traffic.", r.Workload)
}

// ReserveFull holds back a pod that queues in a named reserve.
type ReserveFull struct {
	Need
	Held, Capacity, Holders int
	// Holder is the one that is likeliest to be stuck, if there is any.
	Holder *workload.Pod
}

func (r ReserveFull) String() string {
	by := ""
	if r.Holder != nil {
		by = " by " + r.Holder.String()
	}
	if r.Holders > 1 {
		by += " and " + count(r.Holders-1, "more pod")
	}
	return r.waiting("%d of its %d are in use%s, and pods start in the order of their creation.", r.Held, r.Capacity, by)
}

// GuaranteeRising holds back a pod until its workload's guarantee has room.
type GuaranteeRising struct {
	Need
	Goal    ledger.Guarantee
	Outlook Outlook
}

func (r GuaranteeRising) String() string {
	return r.waiting("%s is guaranteed %s so far, of %s. %s", r.Workload, pods(r.Guarantee), pods(r.Goal), r.Outlook)
}

// OtherDeclaration holds back a pod that asks for more than its workload does.
type OtherDeclaration struct{ Need }

func (r OtherDeclaration) String() string {
	return r.waiting("its declaration is not that of %s, which is guaranteed %s, and too few are free.", r.Workload, pods(r.Guarantee))
}

// Unsized holds back a pod that was created while its budget was in Observe.
type Unsized struct {
	Need
	Replaceable bool
}

func (r Unsized) String() string {
	next := "It starts once there is that room. A pod or Job that is created anew is sized; a Job counts a deleted pod as a failure."
	if r.Replaceable {
		next = "Unless there is that room within seconds, it is evicted, and its successor is sized."
	}
	return r.waiting("this pod was created in Observe, so it keeps its own sizes and counts at their max, on top of the floors of any other pods that its workload may run. %s", next)
}

// ScaleUpHeld holds back a pod that replaces none, in an overdraft.
type ScaleUpHeld struct {
	Need
	Replicas int
	Outlook  Outlook
}

func (r ScaleUpHeld) String() string {
	return r.waiting("%s ran %s when the overdraft began, and a further one would hold more than there is. %s", r.Workload, count(r.Replicas, "pod"), r.Outlook)
}

// NotAdmitted holds back a pod of a change that was stored over budget.
type NotAdmitted struct {
	Need
	Cause DoesNotFit
}

func (r NotAdmitted) String() string {
	return fmt.Sprintf("Waiting beyond a guarantee of %s. %s", pods(r.Guarantee), r.Cause)
}

// BudgetMissing holds back a pod for a while.
type BudgetMissing struct {
	Budget  string
	Timeout time.Duration
}

func (r BudgetMissing) String() string {
	return fmt.Sprintf("DatabaseBudget %q does not exist. Unless it is created, the pod starts with its smallest pools after %s.", r.Budget, r.Timeout)
}

// PodRefused holds back a pod whose declaration or namespace is not accepted.
type PodRefused struct{ Terms *demand.Member }

func (r PodRefused) String() string {
	return fmt.Sprintf("The pod gets no connections from DatabaseBudget %q: %v.", r.Terms.Budget, r.Terms.Problem)
}

// UnsizedEvicted is a pod that was evicted at the gate, since it was not sized for a budget that now enforces.
type UnsizedEvicted struct{ Budget string }

func (r UnsizedEvicted) String() string {
	return fmt.Sprintf("Evicted before it started: DatabaseBudget %q was in Observe when this pod was created, so only a new one can be sized for it.", r.Budget)
}

// StatusUnwritten holds back a pod whose grant the stored guarantees do not cover.
type StatusUnwritten struct{ Budget string }

func (r StatusUnwritten) String() string {
	return fmt.Sprintf("Waiting for the operator to write the guarantees to the status of DatabaseBudget %q. If this lasts, read the operator's log.", r.Budget)
}

// FileUnwritten holds back a pooler's pod until its limits are known.
type FileUnwritten struct{ Terms *demand.Member }

func (r FileUnwritten) String() string {
	return fmt.Sprintf("Waiting for the operator to write the limits of pooler %q to ConfigMap %q. If this lasts, read the condition %s of DatabaseBudget %q.",
		r.Terms.Pooler.Name, r.Terms.Pooler.ConfigMap, v1alpha1.ConditionPoolersInSync, r.Terms.Budget)
}

// RoleLimitRising holds back a pod that the server would refuse.
type RoleLimitRising struct {
	Role    string
	Limit   int
	Timeout time.Duration
}

func (r RoleLimitRising) String() string {
	return fmt.Sprintf("Waiting, for %s at most, until the CONNECTION LIMIT of role %q has been raised from %d.", r.Timeout, r.Role, r.Limit)
}

// PatchFails holds back a pod that has its grant.
type PatchFails struct{ Cause error }

func (r PatchFails) String() string {
	return fmt.Sprintf("The patch that starts it fails: %s. Let the operator's ServiceAccount patch it.", bounded.Text(r.Cause.Error(), 500))
}

// PatchRefused is one such patch that a policy or a webhook turned down.
type PatchRefused struct{ Cause error }

func (r PatchRefused) String() string {
	return "The patch that starts the pod was refused: " + r.Cause.Error()
}

// Granted is a pod that starts.
type Granted struct {
	// Pod is the pod as the patch leaves it.
	Pod    *workload.Pod
	Waited time.Duration
	// Unbudgeted names a budget of the pod's that does not exist.
	Unbudgeted string
	// Reduced is set when a pool is smaller than planned.
	Reduced bool
}

// Size words a pool's size, where 0 is one that the operator did not set.
func Size[N int | int64](size N) string {
	if size == 0 {
		return "own"
	}
	return fmt.Sprint(size)
}

func (r Granted) String() string {
	var charges []string
	for _, charge := range r.Pod.Grant {
		charges = append(charges, count(charge.Connections, "connection")+" of "+charge.Account.Describe())
	}
	text := "Granted " + strings.Join(charges, " and ")
	if len(charges) == 0 {
		text = "Released with no grant"
	}
	var sizes []string
	for _, size := range r.Pod.Sizes {
		sizes = append(sizes, Size(size))
	}
	if len(sizes) == 1 {
		text += "; pool size " + sizes[0]
	} else if len(sizes) > 1 {
		text += fmt.Sprintf("; pool sizes %v", sizes)
	}
	if r.Reduced {
		text += ", below the plan while other pods hold the rest"
	}
	if r.Unbudgeted != "" {
		text += fmt.Sprintf("; DatabaseBudget %q does not exist, so any size set for it is the floor", r.Unbudgeted)
	}
	if r.Waited >= time.Second {
		text += fmt.Sprintf("; waited %s", r.Waited.Round(time.Second))
	}
	return text + "."
}
