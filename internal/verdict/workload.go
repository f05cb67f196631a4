package verdict

import (
	"cmp"
	"fmt"
	"time"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/demand"
	"github.com/poolbudget/poolbudget/internal/explain"
	"github.com/poolbudget/poolbudget/internal/plan"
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
	// was holds the budgets without the change.
	was map[string]*view
}

func (t *trial) judgeAll() {
	if t.changed.Claim != nil {
		t.judgeClaim()
	}
	for _, member := range t.after {
		t.judge(counterpart(member, t.before), member)
	}
}

// views returns a budget without the change and with it. Both are made once, since a claim has many workloads.
func (t *trial) views(in snapshot.Input) (before, after *view) {
	name := in.Budget.Name
	if t.budgets[name] == nil {
		if t.budgets[name], t.was[name] = viewOf(in, t.now), t.pending.latest[name]; t.was[name] == nil {
			t.was[name] = viewOf(t.without(name), t.now)
		}
	}
	return t.was[name], t.budgets[name]
}

// siblings is what the change adds under a limit for its other workloads.
func (t *trial) siblings(limit *demand.Limit, member *demand.Member) int {
	floors := func(members []*demand.Member) (total int) {
		for _, other := range members {
			if other.Ref != member.Ref && other.Ref != member.PairedWith {
				total += limit.FloorOf(other)
			}
		}
		return total
	}
	return floors(t.after) - floors(t.before)
}

// promoted is what Flagger's primary will add under a limit, once it has the member's template.
func (t *trial) promoted(limit *demand.Limit, member *demand.Member) int {
	for _, primary := range t.after {
		if request := limit.RequestOf(primary); request != nil && primary.Object.CopyOf == member.Ref {
			return max(0, plan.Total(0, request.Peak, limit.RequestOf(member).FloorCost())-request.Floor())
		}
	}
	return 0
}

func (t *trial) judge(old, member *demand.Member) {
	in := t.fork.Input(member.Budget)
	b := in.Budget
	if b == nil {
		t.warnOfMissing(member.Budget)
		return
	}
	t.judgeDeclaration(in, old, member)
	if t.Refused() || old != nil && old.Peak == member.Peak && old.Declaration.SamePools(member.Declaration) && old.Pooler == nil {
		return
	}

	t.WarnAs(Reserves(in, member))
	limits := b.Limits(in.Members)
	before, after := t.views(in)
	for i := range limits {
		limit := &limits[i]
		unsure := t.pending.unsure(limit, t.changed.Ref)
		if limit.FloorOf(member) <= limit.FloorOf(old) || limit.Floor+unsure+t.promoted(limit, member) <= limit.Capacity {
			continue
		}
		if member.PairedWith.IsZero() { // else Fit counts it
			unsure += t.promoted(limit, member)
		}
		if shortfall, fits := before.snapshot().Fit(limit, member, unsure+t.siblings(limit, member)); !fits {
			t.refuseOrWarn(b, v1alpha1.ReasonOverBudget, explain.DoesNotFit{Shortfall: shortfall.WithWays(b, in.Members), Pending: t.pending.life})
			return
		}
	}
	if old != nil && old.PoolerLimits != nil && member.PoolerLimits != nil {
		t.judgeReload(before.snapshot(), after.snapshot(), member)
	}
	t.judgeTransition(b, old, member, after.snapshot)
	if t.Refused() {
		return
	}
	t.warnOfMissingPoolers(b, limits, member)
	t.warnOfReach(old, member, after)
	if member.Pooler != nil {
		t.warnOfClientSlots(limits, member)
	}
	if !allFitAtMax(b, limits) && !after.warned {
		after.warned = true
		t.warnLater(func(v *Verdict) { v.warnOfConsequences(before, after, t.after, t.changed.Claim != nil, t.now) })
	}
}

// judgeDeclaration is for what is wrong whatever the room.
func (t *trial) judgeDeclaration(in snapshot.Input, old, member *demand.Member) {
	if problem := cmp.Or(member.Problem, checkBesideOthers(in, old, member)); problem != nil {
		stored := old != nil && old.Problem != nil && (old.Declaration.SamePools(member.Declaration) || t.changed.Deleted())
		t.invalid(member, explain.Invalid{Object: member.Ref, Budget: in.Budget, Problem: problem}, stored)
	}
	if member.Unselected != "" && (old == nil || old.Unselected == "") && member.Budget == member.Declaration.Budget {
		t.warn(explain.PodsNotSelected{Member: member})
	}
}

// checkBesideOthers checks what a member can only break together with the others.
func checkBesideOthers(in snapshot.Input, old, member *demand.Member) error {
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
		itsClaim := workload.ClaimNamed(other.Namespace, other.Declaration.Claim)
		if other.Pooler != nil && other.Pooler.Name == member.Pooler.Name && other.Ref != member.Ref && itsClaim != member.Ref {
			return fmt.Errorf("pooler %q is already run by %s, and all its pods read one file; give this workload a pooler of its own in spec.poolers", member.Pooler.Name, other.Ref)
		}
	}
	return nil
}
