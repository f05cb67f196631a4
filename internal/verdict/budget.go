package verdict

import (
	"fmt"
	"time"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/decide"
	"github.com/poolbudget/poolbudget/internal/demand"
	"github.com/poolbudget/poolbudget/internal/pgbouncer"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// CheckBudget finds what the CRD's own validation cannot.
func CheckBudget(b *demand.Budget) error {
	if b.Err != nil {
		return b.Err
	}
	for i, pooler := range b.Spec.Poolers {
		if err := pgbouncer.CheckPooler(pooler); err != nil {
			return fmt.Errorf("spec.poolers[%d]: %w", i, err)
		}
	}
	return b.CheckRoles()
}

// Budget judges a new or changed budget, and leaves the index as it was. A
// capacity that falls below the floors passes: the truth must be recordable.
func Budget(index *demand.Index, object *v1alpha1.DatabaseBudget, now time.Time) Verdict {
	var v Verdict
	b, old := demand.NewBudget(object), index.Budget(object.Name)
	if err := CheckBudget(b); err != nil {
		v.refuse(old, ReasonInvalid, fmt.Sprintf("%s: %v.", b, err))
		return v
	}
	var before *decide.Book
	if old != nil {
		before = decide.Plan(index, old)
	}
	index.ReplaceBudget(b.Name, b)
	defer index.ReplaceBudget(b.Name, old)
	after := decide.Preview(index, b, now)

	v.judgeDependents(before, after)
	if misfits := after.Misfits(); len(misfits) > 0 {
		v.judgeMisfit(before, after, misfits[0])
	}
	if before != nil && b.Injects() && !v.Refused() {
		v.warnOfShrinking(before, after)
	}
	if overdraft := after.Overdraft(); overdraft != "" && !v.Refused() {
		v.warn("%s", overdraft)
	}
	return v
}

// judgeDependents refuses to take away a reserve, pooler or user that pods still
// name, since they could no longer start. Shutting a namespace out is deliberate.
func (v *Verdict) judgeDependents(before, after *decide.Book) {
	for _, line := range after.Lines {
		if line.Problem == nil || len(v.Warnings) > 2 {
			continue
		}
		message := fmt.Sprintf("With this spec of %s, new pods of %s cannot start: %v.", after.Budget, line.Ref, line.Problem)
		if worked(before, line.Ref) && line.Member != nil && !line.Member.Barred {
			v.object(after.Budget, ReasonInvalid, message+" Change the workload first.")
		} else if after.Budget.Enforces() {
			v.warn("%s", message)
		}
	}
}

func worked(book *decide.Book, ref workload.Ref) bool {
	return book != nil && book.Line(ref) != nil && book.Line(ref).Problem == nil
}

func (v *Verdict) judgeMisfit(before, after *decide.Book, first demand.Misfit) {
	capacity := &after.Limits[0]
	for _, line := range after.Lines {
		// Only a pooler's floor is in the budget itself.
		if !capacity.Over() || line.Member == nil || line.Member.Pooler == nil || !worked(before, line.Ref) {
			continue
		}
		needs, others := capacity.FloorOf(line.Member), after.Others(capacity, line.Ref)
		if needs > capacity.FloorOf(before.Line(line.Ref).Member) && needs > capacity.Capacity-others {
			v.object(after.Budget, ReasonOverBudget, demand.Explain(after.Budget, line.Member, *capacity, others).String())
			return
		}
	}
	v.warn("The floors add up to %d, above the %d of %s. Running pods stay, but nothing can grow. %s", first.Limit.Floor, first.Limit.Capacity, &first.Limit, first)
}
