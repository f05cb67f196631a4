package verdict

import (
	"cmp"
	"fmt"
	"time"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/demand"
	"github.com/poolbudget/poolbudget/internal/explain"
	"github.com/poolbudget/poolbudget/internal/snapshot"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// trial is a new or changed workload or autoscaler, in a fork of the cache that has the pending changes.
type trial struct {
	Verdict
	*edit
	// old is the object that it replaces, or nil.
	old     *workload.Object
	pending *overlay
	now     time.Time
}

func (t *trial) judgeAll() {
	for _, member := range t.after {
		t.judge(counterpart(member, t.before), member)
	}
}

func (t *trial) judge(old, member *demand.Member) {
	in := t.fork.Input(member.Budget)
	b := in.Budget
	if b == nil {
		t.warnOfMissing(member.Budget)
		return
	}
	if problem := cmp.Or(member.Problem, crowding(in, old, member)); problem != nil {
		invalid := explain.Invalid{Object: member.Ref, Budget: b, Problem: problem}
		switch {
		case old != nil && old.Problem != nil && old.Declaration.SamePools(member.Declaration):
			t.warn(invalid)
		case member.NamespaceDenied:
			t.object(b, explain.ReasonNamespace, invalid)
		default:
			t.object(b, explain.ReasonInvalid, invalid)
		}
	}
	if t.Refused() || old != nil && old.Peak == member.Peak && old.Declaration.SamePools(member.Declaration) && old.Pooler == nil {
		return
	}

	t.warnOfReserves(b, member)
	limits, before, after := b.Limits(in.Members), t.pending.latest[b.Name], viewOf(in, t.now)
	if t.budgets[b.Name] = after; before == nil {
		before = viewOf(t.without(b.Name), t.now)
	}
	for i := range limits {
		limit := &limits[i]
		unsure := t.pending.unsure(limit, t.changed.Ref)
		if limit.FloorOf(member) <= limit.FloorOf(old) || limit.Floor+unsure <= limit.Capacity {
			continue
		}
		if shortfall, fits := before.snapshot().Fit(limit, member, unsure); !fits {
			t.object(b, v1alpha1.ReasonOverBudget, explain.DoesNotFit{Shortfall: shortfall.WithWays(b, in.Members), Pending: t.pending.life})
			return
		}
	}
	if old != nil && old.PoolerLimits != nil && member.PoolerLimits != nil {
		t.judgeReload(before.snapshot(), after.snapshot(), member)
	}
	if t.judgeTransition(b, old, member, after.snapshot); t.Refused() {
		return
	}
	t.warnOfUnrun(b, limits, member)
	if t.warnOfReach(old, member, after); member.Pooler != nil {
		t.warnOfClientSlots(limits, member)
	}
	if !roomy(b, limits) {
		t.warnLater(func(v *Verdict) { v.warnOfConsequences(before, after, member.Ref, t.now) })
	}
}

// crowding checks what a member can only break together with the others.
func crowding(in snapshot.Input, old, member *demand.Member) error {
	if old != nil && len(member.Pools) <= len(old.Pools) && member.Declaration.Pooler == old.Declaration.Pooler {
		return nil
	}
	return cmp.Or(CheckSoleRunner(in, member), demand.CheckStatusSize(in.Members))
}

// CheckSoleRunner refuses a second workload for a pooler whose limits the operator writes.
func CheckSoleRunner(in snapshot.Input, member *demand.Member) error {
	if !member.Managed() {
		return nil
	}
	for other := range in.Members {
		if other.Pooler != nil && other.Pooler.Name == member.Pooler.Name && other.Ref != member.Ref {
			return fmt.Errorf("pooler %q is already run by %s, and all its pods read one file; give this workload a pooler of its own in spec.poolers", member.Pooler.Name, other.Ref)
		}
	}
	return nil
}
