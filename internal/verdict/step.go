package verdict

import (
	"slices"
	"time"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/cache"
	"github.com/poolbudget/poolbudget/internal/demand"
	"github.com/poolbudget/poolbudget/internal/explain"
	"github.com/poolbudget/poolbudget/internal/resize"
	"github.com/poolbudget/poolbudget/internal/snapshot"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// judgeStep holds more replicas of an autoscaled workload to the room that its budgets in Shared have now, and returns the
// object as it may be stored. A write to the workload itself is never changed, so it passes whole or not at all.
func (v *Verdict) judgeStep(fork *cache.Cache, change Change, object *workload.Object, now time.Time) *workload.Object {
	from, raised := 1, 0
	if object.Declaration != nil {
		raised = object.GuaranteedUnder(object.Declaration)
	}
	if change.Old != nil {
		from = change.Old.Replicas
	}
	if object.Replicas <= from {
		return object
	}
	if change.Old == nil && fork.Object(object.Ref) == nil && fork.Autoscaled(object.Ref) { // it is created with replicas of its own
		fork.Put(object.WithReplicas(from))
		defer fork.Delete(object.Ref)
	}
	type budgetRoom struct {
		snapshot.StepRoom
		of *snapshot.Snapshot
	}
	var rooms []budgetRoom
	for _, member := range fork.Memberships(object.Ref) {
		if !member.Steps() || object.Replicas <= min(raised, member.Peak.Range.Max) {
			continue
		}
		if s := snapshot.New(fork.Input(member.Budget), nil, now); s.Workload(member.Ref).Member != nil {
			rooms = append(rooms, budgetRoom{s.Workload(member.Ref).StepRoom(), s})
		}
	}
	slices.SortFunc(rooms, func(a, b budgetRoom) int { return a.Replicas - b.Replicas })
	for _, room := range rooms {
		switch b := room.of.Budget; {
		case room.Replicas >= object.Replicas:
		case change.ScaleOnly && room.Replicas > from && b.Enforces():
			v.warn(explain.StepShortened{Room: room.StepRoom, Asked: object.Replicas})
			v.Replicas, object = room.Replicas, object.WithReplicas(room.Replicas)
		default:
			v.refuseOrWarn(b, v1alpha1.ReasonNoRoomToScale, explain.StepRefused{
				Room: room.StepRoom, From: from, Asked: object.Replicas, InTheWay: resize.Preview(room.of, now).InTheWayOfSteps(),
			})
		}
	}
	return object
}

// warnOfReach is for a change to what an autoscaled workload asks, other than a step.
func (v *Verdict) warnOfReach(old, member *demand.Member, after *view) {
	if !member.Steps() || old != nil && old.Peak.Range == member.Peak.Range && old.Declaration.Equal(member.Declaration) {
		return
	}
	v.warnLater(func(v *Verdict) {
		s := after.snapshot()
		if reach, known := s.Reaches()[member.Ref]; known && reach.Replicas < member.Peak.Range.Max {
			v.warn(explain.Reach{Room: reach})
		}
		if u := s.Workload(member.Ref); slices.ContainsFunc(u.Entries, (*snapshot.Entry).Overstepped) {
			v.warnIfEnforced(s.Budget, explain.Overstepped{Room: u.StepRoom()})
		}
	})
}
