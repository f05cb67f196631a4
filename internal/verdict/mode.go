package verdict

import (
	"github.com/poolbudget/poolbudget/internal/demand"
	"github.com/poolbudget/poolbudget/internal/explain"
)

// Admission judges as if every budget enforced. This file applies the mode to what it finds.

// refuseOrWarn refuses where the budget enforces, and warns where it does not.
func (v *Verdict) refuseOrWarn(b *demand.Budget, code string, reason explain.Reason) {
	if b == nil || b.Enforces() {
		v.refuse(b, code, reason)
	} else {
		v.warn(explain.Tolerated{Refusal: reason, Mode: b.Spec.Mode})
	}
}

// invalid is for a member with a problem. One that is stored already must not block other edits.
func (v *Verdict) invalid(member *demand.Member, invalid explain.Invalid, stored bool) {
	switch {
	case stored:
		v.warn(invalid)
	case member.NamespaceDenied:
		v.refuseOrWarn(invalid.Budget, explain.ReasonNamespace, invalid)
	default:
		v.refuseOrWarn(invalid.Budget, explain.ReasonInvalid, invalid)
	}
}

// warnIfEnforced warns of a consequence, unless the budget's mode rules it out.
func (v *Verdict) warnIfEnforced(b *demand.Budget, reason explain.Reason) {
	if _, ofSizes := reason.(explain.PoolsShrink); b.Enforces() || ofSizes && injects(b) {
		v.warn(reason)
	}
}

// injects reports whether a budget's pods are sized and gated, as those of one that does not exist are.
func injects(b *demand.Budget) bool { return b == nil || b.Injects() }
