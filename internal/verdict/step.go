package verdict

import (
	"slices"
	"time"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/cache"
	"github.com/poolbudget/poolbudget/internal/demand"
	"github.com/poolbudget/poolbudget/internal/explain"
	"github.com/poolbudget/poolbudget/internal/snapshot"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// judgeStep holds more replicas of an autoscaled workload to the room that its budgets in Shared have now, and returns the
// object as it may be stored. A write to the workload itself is never changed, so it passes whole or not at all.
func (v *Verdict) judgeStep(fork *cache.Cache, change Change, object *workload.Object, now time.Time) *workload.Object {
	if change.Old == nil || object.Replicas <= change.Old.Replicas || object.Declaration != nil && object.Replicas <= object.Declaration.GuaranteedReplicas {
		return object
	}
	var rooms []snapshot.StepRoom
	for _, member := range fork.Memberships(object.Ref) {
		if !member.Steps() {
			continue
		}
		if u := snapshot.New(fork.Input(member.Budget), nil, now).Workload(member.Ref); u.Member != nil {
			rooms = append(rooms, u.StepRoom())
		}
	}
	slices.SortFunc(rooms, func(a, b snapshot.StepRoom) int { return a.Replicas - b.Replicas })
	for _, room := range rooms {
		switch b := fork.Budget(room.Member.Budget); {
		case room.Replicas >= object.Replicas:
		case change.ScaleOnly && room.Replicas > change.Old.Replicas && shortens(b):
			v.warn(explain.StepShortened{Room: room, Asked: object.Replicas})
			v.Replicas, object = room.Replicas, object.WithReplicas(room.Replicas)
		default:
			v.object(b, v1alpha1.ReasonNoRoomToScale, explain.StepRefused{Room: room, From: change.Old.Replicas, Asked: object.Replicas})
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
			v.foretell(s.Budget, explain.Overstepped{Room: u.StepRoom()})
		}
	})
}
