package verdict

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/poolbudget/poolbudget/internal/decide"
	"github.com/poolbudget/poolbudget/internal/demand"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// trial is a change laid over the index.
type trial struct {
	Verdict
	index *demand.Index
	now   time.Time
	apply func() (undo func())
	undo  func()
	// rises is set when the change raises any floor.
	rises bool
}

// before is the plan as it is without the change.
func (t *trial) before(budget string) *decide.Book {
	t.undo()
	defer func() { t.undo = t.apply() }()
	return decide.Plan(t.index, t.index.Budget(budget))
}

// try judges a new or changed workload or autoscaler, and leaves it in the index until undo is called.
func try(index *demand.Index, object *workload.Object, now time.Time) *trial {
	affected := index.Affected(object)
	previous := make([][]*demand.Member, len(affected))
	for i, ref := range affected {
		previous[i] = index.Memberships(ref)
	}
	t := &trial{index: index, now: now, apply: func() func() { return index.Try(object) }}
	t.undo = t.apply()
	for i, ref := range affected {
		for _, member := range index.Memberships(ref) {
			var old *demand.Member
			if at := slices.IndexFunc(previous[i], func(m *demand.Member) bool { return m.Budget == member.Budget }); at >= 0 {
				old = previous[i][at]
			}
			t.judge(old, member)
		}
	}
	return t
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
		if t.rises = true; !limit.Over() {
			continue
		}
		if others := t.before(b.Name).Others(limit, member.Ref); needs > limit.Capacity-others {
			t.object(b, ReasonOverBudget, demand.Explain(b, member, *limit, others).String())
			return
		}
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
		if other.Pooler == member.Pooler && other != member {
			return fmt.Errorf("pooler %q is already run by %s, and all its pods read one file; give this workload a pooler of its own in spec.poolers", member.Pooler.Name, other.Ref)
		}
	}
	return nil
}
