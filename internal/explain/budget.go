package explain

import (
	"fmt"
	"strings"

	"github.com/poolbudget/poolbudget/internal/demand"
	"github.com/poolbudget/poolbudget/internal/ledger"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// Guaranteed is a budget that is ready.
type Guaranteed struct {
	Workloads int
	// Underloaded has too few pods for its load, or BelowFloor is a pod that started so. Neither keeps a pod waiting.
	Underloaded workload.Ref
	BelowFloor  *Remedy
}

func (r Guaranteed) String() string {
	text := count(r.Workloads, "workload") + " guaranteed"
	if !r.Underloaded.IsZero() {
		return fmt.Sprintf("%s. %s has too few pods for its declared load: scale it up, or lower the load.", text, r.Underloaded)
	}
	if r.BelowFloor != nil {
		return fmt.Sprintf("%s. %s started below its floor, before there was room. %s", text, r.BelowFloor.Pod, r.BelowFloor)
	}
	return text
}

// Observing is a budget in Observe. It holds nothing up, so it is ready whatever it finds.
type Observing struct {
	Workloads int
	// Finding is what would keep it from being ready in another mode, or nil.
	Finding Reason
}

func (r Observing) String() string {
	return count(r.Workloads, "workload") + " counted. In Observe, nothing is sized or guaranteed." + inEnforce(r.Finding)
}

func inEnforce(finding Reason) string {
	if finding == nil {
		return ""
	}
	return fmt.Sprintf(" In Enforce it would not be Ready: %s", finding)
}

// InObserve is as in `DatabaseBudget "orders" is in Observe`.
func InObserve(budgets []string) string {
	if len(budgets) == 1 {
		return fmt.Sprintf("DatabaseBudget %q is in Observe", budgets[0])
	}
	return fmt.Sprintf(`DatabaseBudgets "%s" are in Observe`, strings.Join(budgets, `" and "`))
}

// Fits is a budget that is neither over nor overdrawn.
type Fits struct{ Floors, Capacity int }

func (r Fits) String() string {
	return fmt.Sprintf("The floors take %d of %d connections", r.Floors, r.Capacity)
}

// InvalidBudget has a selector that cannot be used.
type InvalidBudget struct{ Problem error }

func (r InvalidBudget) String() string {
	return fmt.Sprintf("%v. Until that is corrected, no further workload can join.", r.Problem)
}

// InvalidWorkload is the first of the members whose declarations cannot be used.
type InvalidWorkload struct {
	Workload workload.Ref
	Problem  error
	More     int
}

func (r InvalidWorkload) String() string {
	return fmt.Sprintf("%s: %v.%s", r.Workload, r.Problem, andMore(r.More))
}

func andMore(workloads int) string {
	if workloads < 1 {
		return ""
	}
	return fmt.Sprintf(" (And %s.)", count(workloads, "more workload"))
}

// OverBudget is a limit that the floors exceed.
type OverBudget struct {
	Limit demand.Limit
	// First is the first workload at fault, if there is any.
	First *DoesNotFit
	More  int
}

func (r OverBudget) String() string {
	if r.First == nil {
		return floorsAbove(&r.Limit) + "."
	}
	return fmt.Sprintf("%s. %s%s", floorsAbove(&r.Limit), r.First, andMore(r.More))
}

func floorsAbove(limit *demand.Limit) string {
	return fmt.Sprintf("The floors add up to %d, above the %d of %s", limit.Floor, limit.Capacity, limit)
}

// Overdraft is a limit that running and guaranteed pods may exceed.
type Overdraft struct {
	Limit    demand.Limit
	Reserved int
	Outlook  Outlook
}

func (r Overdraft) String() string {
	return fmt.Sprintf("Running and guaranteed pods may hold %d connections, above the %d of %s. %s", r.Reserved, r.Limit.Capacity, &r.Limit, r.Outlook)
}

// Shortage is a guarantee that waits for room.
type Shortage struct {
	Workload        workload.Ref
	Guarantee, Goal ledger.Guarantee
	Limit           demand.Limit
	Outlook         Outlook
}

func (r Shortage) String() string {
	return fmt.Sprintf("%s is guaranteed %s so far, of %s in %s. %s", r.Workload, pods(r.Guarantee), pods(r.Goal), &r.Limit, r.Outlook)
}

// ReplacementNeeded is an Overdraft or a Shortage that only a person can end.
type ReplacementNeeded struct{ Reason }

// LongWait is a pod that has waited too long at the gate.
type LongWait struct {
	Pod *workload.Pod
	Why Reason
	// Outdated is set for a pod of an earlier revision. Else Holder may be a pod in its way that will not move on.
	Outdated bool
	Holder   *workload.Pod
	// Stalled is set when nothing is about to end the wait.
	Stalled bool
}

func (r LongWait) String() string {
	text := fmt.Sprintf("%s has waited long at the gate. %s", r.Pod, r.Why)
	switch {
	case r.Outdated:
		return text + " It is left from an earlier revision. Remove it: " + removal(r.Pod)
	case r.Holder == nil:
		return text
	case r.Holder.Ready:
		return fmt.Sprintf("%s %s is in its way, and will not end by itself. Mend it, or remove it: %s", text, r.Holder, removal(r.Holder))
	}
	return fmt.Sprintf("%s %s is in its way, and has not become ready. Mend it, or remove it: %s", text, r.Holder, removal(r.Holder))
}

// StatusRefused is a status that holds only the guarantees.
type StatusRefused struct{ Cause error }

func (r StatusRefused) String() string {
	return "The API server refuses the whole status, so this one holds only the guarantees. Pods start as usual. The refusal: " + r.Cause.Error()
}

// StatusWriteFailed is a write of the status that did not land.
type StatusWriteFailed struct{ Cause error }

func (r StatusWriteFailed) String() string {
	return "The status cannot be written, so it is out of date and no guarantee can rise: " + r.Cause.Error()
}
