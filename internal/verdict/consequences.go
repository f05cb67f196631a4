package verdict

import (
	"slices"
	"sync"
	"time"

	"github.com/poolbudget/poolbudget/internal/demand"
	"github.com/poolbudget/poolbudget/internal/explain"
	"github.com/poolbudget/poolbudget/internal/resize"
	"github.com/poolbudget/poolbudget/internal/snapshot"
)

// allFitAtMax reports whether every pool can have its largest size, so that no change can shrink one.
func allFitAtMax(b *demand.Budget, limits []demand.Limit) bool {
	return b.Spec.Server == nil && !slices.ContainsFunc(limits, func(limit demand.Limit) bool { return limit.Most > limit.Capacity })
}

// view is a budget without a change, or with it. Each part is worked out only if it is needed.
type view struct {
	snapshot.Input
	snapshot func() *snapshot.Snapshot
	plan     func() ([]snapshot.Planned, bool)
	// warned is set once the change that led to it has been given its warnings.
	warned bool
}

func viewOf(in snapshot.Input, now time.Time) *view {
	return &view{Input: in, snapshot: sync.OnceValue(func() *snapshot.Snapshot { return snapshot.New(in, nil, now) }), plan: sync.OnceValues(in.Plan)}
}

// warnOfConsequences says which pools will shrink, and whether the subjects' pods will wait.
func (v *Verdict) warnOfConsequences(before, after *view, subjects []*demand.Member, byClaim bool, now time.Time) {
	will, willBeSimple := after.plan()
	was, wasSimple := before.plan()
	if !wasSimple || !willBeSimple {
		was, will = before.snapshot().Planned(), after.snapshot().Planned()
	}
	shown := shrinksShown
	if byClaim { // in an emergency, whoever raises a pool is told at whose cost
		shown = 20
	}
	v.warnOfShrinking(after.Budget, was, will, shown)
	if after.SurelyHasRoom() {
		return
	}
	review := resize.Preview(after.snapshot(), now)
	for _, subject := range subjects {
		if subject.Budget != after.Budget.Name {
			continue
		}
		if shortage := review.Shortage(after.snapshot().Workload(subject.Ref)); shortage != nil {
			v.warnIfEnforced(after.Budget, explain.PodsWillWait{Shortage: *shortage})
			if subject.Peak.Deadline > 0 {
				v.warnIfEnforced(after.Budget, explain.DeadlineAtGate{Member: subject})
			}
			return
		}
	}
}

const shrinksShown = 3

func (v *Verdict) warnOfShrinking(b *demand.Budget, before, after []snapshot.Planned, shown int) {
	shrinking := explain.PoolsShrink{Budget: b}
	for _, u := range after {
		for len(before) > 0 && before[0].Member != u.Member && before[0].Compare(u.Ref) < 0 {
			before = before[1:]
		}
		if len(before) == 0 || before[0].Member != u.Member && before[0].Ref != u.Ref {
			continue
		}
		old := before[0]
		before = before[1:]
		// A pool with no pods is planned at its largest, and one whose declaration changes is meant to.
		if slices.Equal(old.Sizes, u.Sizes) || old.Member != u.Member && !old.Declaration.SamePools(u.Declaration) || old.Guaranteed().Pods == 0 {
			continue
		}
		was, will := old.Sizes, u.Sizes
		for i := range min(len(was), len(will)) {
			if will[i] < was[i] && len(shrinking.First) < shown {
				shrink := explain.Shrink{Workload: u.Ref, From: was[i], To: will[i]}
				if u.Pooler != nil {
					shrink.User = u.Pools[i].User
				}
				shrinking.First = append(shrinking.First, shrink)
			} else if will[i] < was[i] {
				shrinking.More++
			}
		}
	}
	if len(shrinking.First) > 0 {
		v.warnIfEnforced(b, shrinking)
	}
}
