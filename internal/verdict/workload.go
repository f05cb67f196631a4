package verdict

import (
	"cmp"
	"fmt"
	"time"

	"github.com/poolbudget/poolbudget/internal/decide"
	"github.com/poolbudget/poolbudget/internal/demand"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// trial is a new or changed workload or autoscaler, laid over the index.
type trial struct {
	Verdict
	*edit
	// old is the object that it replaces, or nil.
	old     *workload.Object
	pending *overlay
	index   *demand.Index
	now     time.Time
}

// without is the plan as it is without the change.
func (t *trial) without(budget string) *decide.Book {
	t.undo()
	defer func() { t.undo = t.index.Try(t.changed) }()
	return decide.Plan(t.index, t.index.Budget(budget))
}

func (t *trial) judgeAll() {
	for _, member := range t.after {
		t.judge(counterpart(member, t.before), member)
	}
}

func (t *trial) judge(old, member *demand.Member) {
	b := t.index.Budget(member.Budget)
	if b == nil {
		t.warnOfMissing(member.Budget)
		return
	}
	if problem := cmp.Or(member.Problem, t.crowding(b, old, member)); problem != nil {
		message := fmt.Sprintf("%s cannot join %s: %v.", member.Ref, b, problem)
		switch {
		case old != nil && old.Problem != nil && old.Declaration.SamePools(member.Declaration):
			t.warn("%s", message)
		case member.Barred:
			t.object(b, ReasonNamespace, message)
		default:
			t.object(b, ReasonInvalid, message)
		}
	}
	if t.Refused() || old != nil && old.Peak == member.Peak && old.Declaration.SamePools(member.Declaration) && old.Pooler == nil {
		return
	}

	t.warnOfReserves(b, member)
	limits := t.index.Limits(b)
	for i := range limits {
		limit := &limits[i]
		needs := limit.FloorOf(member)
		if needs <= limit.FloorOf(old) {
			continue
		}
		unsure := t.pending.unsure(limit, t.changed.Ref)
		if limit.Floor+unsure <= limit.Capacity {
			continue
		}
		if others := t.without(b.Name).Others(limit, member.Ref) + unsure; needs > limit.Capacity-others {
			t.object(b, ReasonOverBudget, demand.Explain(b, member, *limit, others).String())
			return
		}
	}
	if t.judgeTransition(b, old, member); t.Refused() {
		return
	}
	if member.Pooler != nil {
		t.warnOfClientSlots(limits, member)
	}
	if b.Injects() && !roomy(b, limits) {
		t.warnOfConsequences(b.Name, member.Ref)
	}
}

// crowding checks what a member can only break together with the others.
func (t *trial) crowding(b *demand.Budget, old, member *demand.Member) error {
	if old != nil && len(member.Pools) <= len(old.Pools) && member.Declaration.Pooler == old.Declaration.Pooler {
		return nil
	}
	if err := CheckSoleRunner(t.index, member); err != nil {
		return err
	}
	var census demand.Census
	for _, other := range t.index.Members(b.Name) {
		if err := census.Add(other); err != nil {
			return err
		}
	}
	return nil
}

// CheckSoleRunner refuses a second workload for a pooler whose limits the operator writes.
func CheckSoleRunner(index *demand.Index, member *demand.Member) error {
	if !member.Managed() {
		return nil
	}
	for _, other := range index.Members(member.Budget) {
		if other.Pooler != nil && other.Pooler.Name == member.Pooler.Name && other.Ref != member.Ref {
			return fmt.Errorf("pooler %q is already run by %s, and all its pods read one file; give this workload a pooler of its own in spec.poolers", member.Pooler.Name, other.Ref)
		}
	}
	return nil
}
