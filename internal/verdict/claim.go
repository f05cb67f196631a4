package verdict

import (
	"slices"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/cache"
	"github.com/poolbudget/poolbudget/internal/demand"
	"github.com/poolbudget/poolbudget/internal/explain"
	"github.com/poolbudget/poolbudget/internal/inject"
	"github.com/poolbudget/poolbudget/internal/poolspec"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// Claim judges what a claim says by itself, and whether that can be injected into the templates that it selects, which
// are given as they were read. old is nil on creation.
func Claim(old, claim *workload.Object, selected []workload.Manifest, budgets Budgets, exempt []string) (v Verdict) {
	problem := claim.Claim.Err
	if slices.Contains(exempt, claim.Namespace) {
		problem = exemptError(claim.Namespace, "do without a claim")
	}
	if problem != nil {
		v.refuse(budgets(claim.Claim.Budget), explain.ReasonInvalid, explain.Invalid{Object: claim.Ref, Problem: problem})
		return v
	}
	for _, m := range selected {
		var before *workload.Manifest
		if old.Selects(m.Labels) {
			before = new(m.Under([]*workload.Object{old}))
		}
		judged := Template(before, m.Under([]*workload.Object{claim}), budgets, exempt, nil)
		switch {
		case !judged.Refused():
		// A running pod no longer shows all that its successor would bring, which is no excuse where the old claim passes on it.
		case inject.Injected(&m.Template.Spec) && (before == nil || new(Template(nil, *before, budgets, exempt, nil)).Refused()):
			judged = Verdict{warnings: []explain.Reason{judged.Refusal}}
		default:
			return judged
		}
		v.WarnAs(judged)
	}
	return v
}

// judgeClaim is for what a claim can get wrong whatever the room, with workloads or without.
func (t *trial) judgeClaim() {
	claim, old := t.changed, t.old
	for _, member := range t.fork.TermsOf(claim) {
		if b := t.fork.Budget(member.Budget); b == nil {
			t.warnOfMissing(member.Budget)
		} else if member.Problem != nil {
			t.invalid(member, explain.Invalid{Object: claim.Ref, Budget: b, Problem: member.Problem}, old != nil && old.Declaration.SamePools(claim.Declaration))
		}
	}
	t.warnOfLeaving(t.before, t.after)
	if claim.Deleted() {
		return
	}
	t.judgeEarlierPods()
	selects := false
	for _, selection := range t.fork.Selections(claim.Namespace) {
		others := slices.DeleteFunc(selection.Claims, func(other *workload.Object) bool { return other.Ref == claim.Ref })
		if len(others) == len(selection.Claims) {
			continue
		}
		selects = true
		if len(others) == 0 {
			t.warnOfNoPlace(selection.Ref)
			continue
		}
		conflict := explain.ClaimConflict{Workload: selection.Ref, Has: others[0].Name, Other: claim.Name}
		if old == nil || old.Claim.Selector.String() != claim.Claim.Selector.String() {
			t.refuseOrWarn(t.fork.Budget(claim.Claim.Budget), v1alpha1.ReasonConflict, conflict)
		} else if cache.OlderClaim(others[0], claim) < 0 {
			t.warn(conflict)
		}
	}
	if !selects {
		t.warn(explain.NothingSelected{Claim: claim})
	}
}

// warnOfNoPlace is for an owner that a claim gives no planned pods, where it could.
func (t *trial) warnOfNoPlace(owner workload.Ref) {
	d := t.changed.Declaration
	if d != nil && d.MaxPods == 0 && !owner.Known() && slices.ContainsFunc(d.Pools, func(pool poolspec.Pool) bool { return pool.Reserve == "" }) {
		if b := t.fork.Budget(d.Budget); b != nil {
			t.warnIfEnforced(b, explain.NoPlannedPods{Owner: owner})
		}
	}
}

// judgeEarlierPods refuses a claim whose running pods would count for more than the other floors leave.
// No rollout comes with it, so the neighbours' guarantees would lack that room for good.
func (t *trial) judgeEarlierPods() {
	for _, terms := range t.fork.TermsOf(t.changed) {
		after := t.fork.Input(terms.Budget)
		if after.Budget == nil || !after.Budget.Enforces() {
			continue
		}
		for _, limit := range after.Budget.Limits(after.Members) {
			if excess := after.HeldFromBeforeClaims(&limit); !limit.Over() && limit.Floor+excess > limit.Capacity && excess > t.without(terms.Budget).HeldFromBeforeClaims(&limit) {
				t.refuse(after.Budget, v1alpha1.ReasonOverBudget, explain.EarlierPodsDoNotFit{Claim: t.changed.Ref, Limit: limit, Excess: excess})
			}
		}
	}
}

func (v *Verdict) warnOfLeaving(before, after []*demand.Member) {
	var leaves explain.Leaves
	for _, member := range before {
		switch {
		case member.Budget != member.Declaration.Budget || slices.ContainsFunc(after, func(m *demand.Member) bool { return m.Ref == member.Ref }):
		case leaves.First.IsZero():
			leaves.First, leaves.Budget = member.Ref, member.Budget
		default:
			leaves.More++
		}
	}
	if !leaves.First.IsZero() {
		v.warn(leaves)
	}
}
