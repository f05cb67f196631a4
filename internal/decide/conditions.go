package decide

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/bounded"
	"github.com/poolbudget/poolbudget/internal/demand"
	"github.com/poolbudget/poolbudget/internal/ledger"
	"github.com/poolbudget/poolbudget/internal/plan"
)

// trouble is a reason for a budget not to be ready.
type trouble struct {
	reason, message string
	stalled         bool
}

func (t *trouble) condition(kind string, status metav1.ConditionStatus, generation int64) metav1.Condition {
	return metav1.Condition{Type: kind, Status: status, Reason: t.reason, Message: bounded.Message(t.message), ObservedGeneration: generation}
}

// notReady is Ready, and Reconciling or Stalled.
func (t *trouble) notReady(generation int64) []metav1.Condition {
	progress := v1alpha1.ConditionReconciling
	if t.stalled {
		progress = v1alpha1.ConditionStalled
	}
	return []metav1.Condition{t.condition(v1alpha1.ConditionReady, metav1.ConditionFalse, generation), t.condition(progress, metav1.ConditionTrue, generation)}
}

// Conditions returns Ready and WithinBudget, and Reconciling or Stalled where
// one of them is true. They carry no times.
func (b *Book) Conditions() []metav1.Condition {
	overBudget, lacking, generation := b.overBudget(), b.lackOfRoom(), b.Budget.Generation
	fits := &trouble{reason: v1alpha1.ReasonFits, message: fmt.Sprintf("The floors take %d of %d connections", b.floorUnder(&b.Limits[0]), b.Budget.Capacity)}
	within := fits.condition(v1alpha1.ConditionWithinBudget, metav1.ConditionTrue, generation)
	if over := cmp.Or(overBudget, b.overdraft()); over != nil {
		within = over.condition(v1alpha1.ConditionWithinBudget, metav1.ConditionFalse, generation)
	}

	worst := cmp.Or(b.invalidBudget(), overBudget, b.invalidWorkload(), lacking, b.longWait)
	if worst == nil {
		members := len(slices.DeleteFunc(slices.Clone(b.Lines), func(line *Line) bool { return !b.lists(line) }))
		guaranteed := &trouble{reason: v1alpha1.ReasonGuaranteed, message: demand.Count(members, "workload") + " guaranteed" + b.belowFloor()}
		return []metav1.Condition{guaranteed.condition(v1alpha1.ConditionReady, metav1.ConditionTrue, generation), within}
	}
	// A pod that a person must replace is named whatever else is wrong.
	if lacking != nil && lacking != worst && lacking.reason == v1alpha1.ReasonReplacementNeeded {
		worst = &trouble{worst.reason, worst.message + " " + lacking.message, worst.stalled}
	}
	return append(worst.notReady(generation), within)
}

// belowFloor names a workload that runs with smaller pools than it declares, which keeps no pod waiting.
func (b *Book) belowFloor() string {
	for _, line := range b.Lines {
		if !b.lists(line) || !b.Budget.Enforces() {
			continue
		}
		if errors.As(line.Problem, new(demand.LoadError)) || slices.ContainsFunc(line.entries, (*entry).scaledBelowLoad) {
			return fmt.Sprintf(". %s has too few pods for its declared load: scale it up, or lower the load.", line.Ref)
		}
		var oldest *Holding
		for i := range line.Pods {
			if pod := &line.Pods[i]; pod.belowFloor() && (oldest == nil || pod.Older(oldest.Pod) < 0) {
				oldest = pod
			}
		}
		if oldest != nil {
			return fmt.Sprintf(". %s started below its floor, before there was room. %s", oldest.Pod, remedy(line, oldest))
		}
	}
	return ""
}

func (h *Holding) belowFloor() bool {
	return h.Wanted > 0 && !h.Terminating() && slices.ContainsFunc(h.Terms.Pools, func(pool demand.Pool) bool {
		return pool.Index < len(h.Sizes) && h.Sizes[pool.Index] < pool.Smallest
	})
}

// scaledBelowLoad reports whether the entry is not admitted only because fewer pods must each carry
// more of its load. Admission never sees a scale-down, and its guarantee still starts every pod.
func (e *entry) scaledBelowLoad() bool {
	return !e.Admitted && e.claim != nil && e.Guarantee.Covers(ledger.Guarantee{
		Pods: e.Floor.Pods, Connections: e.claim.PodCost(e.line.Member.Sizes(e.claim, smallestSize)),
	})
}

// floorUnder adds up the floors under a limit, with those that have scaled below their load at their guarantees.
func (b *Book) floorUnder(limit *demand.Limit) int {
	floor := limit.Floor
	for _, e := range b.account(limit.Account).entries {
		if e.scaledBelowLoad() && limit.ClaimOf(e.line.Member) != nil {
			floor -= e.Floor.Cost() - e.Guarantee.Cost()
		}
	}
	return floor
}

func (b *Book) invalidBudget() *trouble {
	if b.Budget.Err == nil {
		return nil
	}
	return &trouble{v1alpha1.ReasonInvalidBudget, fmt.Sprintf("%v. Until that is corrected, no further workload can join.", b.Budget.Err), true}
}

// invalidWorkload leaves out what an enforced budget keeps out: any namespace could otherwise stall it.
func (b *Book) invalidWorkload() *trouble {
	invalid := slices.DeleteFunc(slices.Clone(b.Lines), func(line *Line) bool {
		return line.Problem == nil || errors.As(line.Problem, new(demand.LoadError)) || b.Budget.Enforces() && line.Member != nil && !b.lists(line)
	})
	if len(invalid) == 0 {
		return nil
	}
	return &trouble{v1alpha1.ReasonInvalidWorkload, fmt.Sprintf("%s: %v.%s", invalid[0].Ref, invalid[0].Problem, andMore(len(invalid))), true}
}

func andMore(total int) string {
	if total < 2 {
		return ""
	}
	return fmt.Sprintf(" (And %s.)", demand.Count(total-1, "more workload"))
}

// Misfits explains each limit that the floors exceed: by the workloads that are
// not admitted, or where all were before the limit fell, by the largest.
func (b *Book) Misfits() []demand.Misfit {
	const mostForEachLimit = 20
	var misfits []demand.Misfit
	for _, limit := range b.Limits {
		if !limit.Over() {
			continue
		}
		suspects := b.suspects(&limit)
		for _, e := range suspects[:min(len(suspects), mostForEachLimit)] {
			misfits = append(misfits, demand.Explain(b.Budget, e.line.Member, limit, b.Others(&limit, e.line.Ref)))
		}
	}
	return misfits
}

func (b *Book) suspects(limit *demand.Limit) []*entry {
	counted := slices.DeleteFunc(slices.Clone(b.account(limit.Account).entries), func(e *entry) bool { return limit.FloorOf(e.line.Member) == 0 })
	unadmitted := slices.DeleteFunc(slices.Clone(counted), func(e *entry) bool { return e.Admitted })
	if len(unadmitted) > 0 || len(counted) == 0 {
		return unadmitted
	}
	return []*entry{slices.MaxFunc(counted, func(e, f *entry) int { return cmp.Compare(e.Floor.Cost(), f.Floor.Cost()) })}
}

// misfitOf explains why an entry is not admitted.
func (b *Book) misfitOf(e *entry) string {
	for _, limit := range b.Limits {
		if limit.Account != e.account.name || limit.ClaimOf(e.line.Member) == nil {
			continue
		}
		if others := b.Others(&limit, e.line.Ref); plan.Total(others, 1, e.Floor.Cost()) > limit.Capacity {
			return demand.Explain(b.Budget, e.line.Member, limit, others).String()
		}
	}
	return fmt.Sprintf("%s does not fit %s.", e.line.Ref, e.account.name.Describe())
}

func (b *Book) overBudget() *trouble {
	for _, limit := range b.Limits {
		if !limit.Over() || b.floorUnder(&limit) <= limit.Capacity && !b.keepsOut(&limit) {
			continue
		}
		message := fmt.Sprintf("The floors add up to %d, above the %d of %s.", limit.Floor, limit.Capacity, &limit)
		if suspects := b.suspects(&limit); len(suspects) > 0 {
			message += " " + b.misfitOf(suspects[0]) + andMore(len(suspects))
		}
		return &trouble{v1alpha1.ReasonOverBudget, message, true}
	}
	return nil
}

func (b *Book) keepsOut(limit *demand.Limit) bool {
	return slices.ContainsFunc(b.suspects(limit), func(e *entry) bool { return !e.Admitted && !e.scaledBelowLoad() })
}

func (b *Book) overdraft() *trouble {
	for _, a := range b.accounts {
		for i := range a.Limits {
			if limit := &a.Limits[i]; limit.Free() < 0 {
				outlook := b.outlook(a, limit)
				return &trouble{v1alpha1.ReasonOverdraft, fmt.Sprintf("Running and guaranteed pods may hold %d connections, above the %d of %s. %s",
					limit.Max-limit.Free(), limit.Max, b.describe(a, limit), outlook.text), outlook.stalled}
			}
		}
	}
	return nil
}

func (b *Book) lackOfRoom() *trouble {
	if t := b.overdraft(); t != nil {
		if t.stalled && len(b.obstacles) > 0 {
			t.reason = v1alpha1.ReasonReplacementNeeded
		}
		return t
	}
	for _, line := range b.Lines {
		if t := b.shortage(line); t != nil {
			return t
		}
	}
	return nil
}

func (b *Book) shortage(line *Line) *trouble {
	for _, e := range line.entries {
		if !e.Short() {
			continue
		}
		limit := e.tightest()
		outlook := b.outlook(e.account, limit)
		t := &trouble{v1alpha1.ReasonWaitingForRoom, fmt.Sprintf("%s is guaranteed %s so far, of %s in %s. %s",
			line.Ref, pods(e.Guarantee), pods(e.Goal), b.describe(e.account, limit), outlook.text), outlook.stalled}
		if t.stalled {
			t.reason = v1alpha1.ReasonReplacementNeeded
		}
		return t
	}
	return nil
}

// Shortage says why some of a workload's pods would wait, and what ends the wait; empty if none would.
func (b *Book) Shortage(line *Line) string {
	if t := b.shortage(line); t != nil {
		return t.message
	}
	return ""
}

// Overdraft says by how much pods may hold more than there is, and what ends that; empty if they may not.
func (b *Book) Overdraft() string {
	if t := b.overdraft(); t != nil {
		return t.message
	}
	return ""
}
