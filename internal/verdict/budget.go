package verdict

import (
	"fmt"
	"time"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/cache"
	"github.com/poolbudget/poolbudget/internal/demand"
	"github.com/poolbudget/poolbudget/internal/explain"
	"github.com/poolbudget/poolbudget/internal/pgbouncer"
	"github.com/poolbudget/poolbudget/internal/readiness"
	"github.com/poolbudget/poolbudget/internal/resize"
	"github.com/poolbudget/poolbudget/internal/snapshot"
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

// Budget judges a new or changed budget. A capacity that falls below the floors passes: the truth must be recordable.
func Budget(c *cache.Cache, object *v1alpha1.DatabaseBudget, now time.Time) (v Verdict) {
	b := demand.NewBudget(object)
	if err := CheckBudget(b); err != nil {
		v.refuse(c.Budget(b.Name), explain.ReasonInvalid, explain.Invalid{Object: b, Problem: err})
		return v
	}
	fork := c.ForkBudget(b)
	var before *snapshot.Snapshot
	if in := fork.Input(b.Name); in.Budget != nil {
		before = snapshot.New(in, nil, now)
	}
	fork.ReplaceBudget(object)
	after := snapshot.New(fork.Input(b.Name), nil, now)

	v.judgeDependents(before, after)
	v.judgeFloors(before, after)
	if v.Refused() {
		return v
	}
	if before != nil {
		v.warnOfShrinking(after.Budget, before.Planned(), after.Planned(), shrinksShown)
	}
	v.warnOfPoolers(before, after)
	if pending := readiness.StillShared(after); pending != nil {
		v.warn(pending)
	}
	if overdraft := resize.Preview(after, now).Overdraft(); overdraft != nil {
		v.warn(*overdraft)
	}
	return v
}

// judgeDependents refuses to take away a reserve, pooler or user that pods still
// name, since they could no longer start. Shutting a namespace out is deliberate.
func (v *Verdict) judgeDependents(before, after *snapshot.Snapshot) {
	const mostWarnings = 3
	for _, u := range after.Workloads {
		if u.Problem == nil {
			continue
		}
		breaks := explain.BreaksWorkload{Budget: after.Budget, Workload: u.Ref, Problem: u.Problem}
		if breaks.InUse = wasValid(before, u.Ref) && u.Member != nil && !u.Member.NamespaceDenied; breaks.InUse {
			v.refuseOrWarn(after.Budget, explain.ReasonInvalid, breaks)
		} else {
			v.warnIfEnforced(after.Budget, breaks)
		}
		v.warnings = v.warnings[:min(len(v.warnings), mostWarnings)]
	}
}

func wasValid(s *snapshot.Snapshot, ref workload.Ref) bool {
	return s != nil && s.Workload(ref) != nil && s.Workload(ref).Problem == nil
}

func (v *Verdict) judgeFloors(before, after *snapshot.Snapshot) {
	capacity := &after.Limits[0]
	for _, u := range after.Workloads {
		// Only a pooler's floor is in the budget itself.
		if u.Member == nil || u.Member.Pooler == nil || !wasValid(before, u.Ref) || capacity.FloorOf(u.Member) <= capacity.FloorOf(before.Workload(u.Ref).Member) {
			continue
		}
		if shortfall, fits := after.Fit(capacity, u.Member, 0); !fits {
			v.refuseOrWarn(after.Budget, v1alpha1.ReasonOverBudget, explain.DoesNotFit{Shortfall: shortfall.WithWays(after.Budget, after.Members)})
			return
		}
	}
	for _, limit := range after.Limits {
		if !limit.Over() {
			continue
		}
		if atFault := after.AtFault(&limit); len(atFault) > 0 {
			shortfall, _ := after.Fit(&limit, atFault[0].Workload.Member, 0)
			v.warn(explain.BelowFloors{First: explain.DoesNotFit{Shortfall: shortfall.WithWays(after.Budget, after.Members)}})
			return
		}
	}
}
