package resize

import (
	"cmp"
	"slices"
	"time"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/snapshot"
	"github.com/poolbudget/poolbudget/internal/workload"
)

const (
	// growDelay is how long the room must have been back before a pod that was made small is replaced.
	growDelay = 3 * time.Minute
	// lastingRoom is how long room must have lasted for its loss to be no back and forth.
	lastingRoom = 48 * time.Hour
)

// shrunk follows a workload whose pods the operator has made small.
type shrunk struct {
	// roomSince is when the plan last came to have more for them; zero while it has not.
	roomSince time.Time
	// grewOn is the roomSince at which it was last grown.
	grewOn time.Time
	// evictedAt is when a pod was last evicted for that, in Unix seconds.
	evictedAt int64
	delay     time.Duration
}

// noteGrowing waits longer each time that the last eviction's own replacement has started small again.
func (s *shrunk) noteGrowing(pod *workload.Pod, now time.Time) {
	s.grewOn = s.roomSince
	if s.evictedAt > 0 && pod.Created >= s.evictedAt {
		s.roomSince, s.delay = now, min(2*s.delay, 2*lastingRoom)
	}
	s.evictedAt = now.Unix()
}

// noteShrinking keeps a neighbour that comes and goes from having pods replaced each time:
// room that did not last is next trusted once it has lasted twice as long.
func (s *shrunk) noteShrinking(now time.Time) {
	if s == nil || s.grewOn.IsZero() {
		return
	}
	if s.delay = 2 * now.Sub(s.grewOn); s.delay > 2*lastingRoom {
		s.delay = growDelay
	}
	s.grewOn, s.evictedAt = time.Time{}, 0
}

// dueToGrow lists the workloads whose room has been back for long enough.
func (r *Review) dueToGrow() (due []*snapshot.WorkloadUsage) {
	for ref, s := range r.shrunk {
		if u := r.snap.Workload(ref); u == nil {
			delete(r.shrunk, ref)
		} else if !hasRoomBack(u) {
			s.roomSince = time.Time{}
		}
	}
	for _, u := range r.snap.Workloads {
		if !hasRoomBack(u) {
			continue
		}
		s := cmp.Or(r.shrunk[u.Ref], &shrunk{delay: growDelay})
		r.shrunk[u.Ref], s.roomSince = s, cmp.Or(s.roomSince, r.clock.Now)
		if !r.clock.Before(s.roomSince.Add(s.delay)) {
			due = append(due, u)
		}
	}
	return due
}

// madeSmall reports whether the pod is below its planned size through the operator's own doing.
func madeSmall(pod *snapshot.PodUsage, u *snapshot.WorkloadUsage) bool {
	return pod.Wanted > pod.GrantTotal() && u.SuccessorOf(pod) == u.Member && !pod.Batch && !pod.Terminating() &&
		slices.ContainsFunc(u.Entries, func(e *snapshot.Entry) bool { return pod.Cost(e.Account.Name) < e.Planned && e.Floor.Pods > 0 })
}

func hasRoomBack(u *snapshot.WorkloadUsage) bool {
	for i := range u.Pods {
		// While one of them drains, the others' turn has only not come yet.
		if pod := &u.Pods[i]; madeSmall(pod, u) && (u.Staying < len(u.Pods) || roomToGrow(pod, u)) {
			return nothingLacks(u)
		}
	}
	return false
}

// nothingLacks reports whether no guarantee lacks room wherever the workload draws.
func nothingLacks(u *snapshot.WorkloadUsage) bool {
	return u.Member != nil && u.Member.Pooler == nil && u.Admitted() &&
		!slices.ContainsFunc(u.Entries, func(e *snapshot.Entry) bool { return e.Account.ShortFor(&e.Entry) })
}

// roomToGrow is false above the guaranteed replicas, where a replacement starts at once with whatever is left.
func roomToGrow(pod *snapshot.PodUsage, u *snapshot.WorkloadUsage) bool {
	return !u.ShortElsewhere() && !u.BeyondGuaranteedReplicas(pod.Owner, 1) && !slices.ContainsFunc(u.Entries, func(e *snapshot.Entry) bool {
		room := e.Guarantee.Connections + e.Free()
		if len(e.Pods) >= e.Guarantee.Pods { // the replacement starts after this pod has gone
			room += max(0, pod.Cost(e.Account.Name)-e.Guarantee.Connections)
		}
		return e.Floor.Pods > 0 && room < e.Planned
	})
}

// offPlan lists the pods to replace though no room lacks: those of the growing workloads that were made
// small, or under resize: Always all that are off their size, the larger first. One below its size is
// listed only once it is ready, and its replacement would get all of it.
func (r *Review) offPlan(growing []*snapshot.WorkloadUsage) (found []candidate) {
	always := r.snap.Budget.Spec.Resize == v1alpha1.ResizeAlways
	if always {
		growing = r.snap.Workloads
	}
	for _, u := range growing {
		if !nothingLacks(u) {
			continue
		}
		health := r.healthOf(u)
		for i := range u.Pods {
			pod := &u.Pods[i]
			if u.SuccessorOf(pod) != u.Member || pod.Declaration == nil && !u.Member.JoinsByRollout() || pod.Terminating() || !always && !madeSmall(pod, u) {
				continue
			}
			for _, e := range u.Entries {
				gain := pod.Cost(e.Account.Name) - e.Planned
				if e.Floor.Pods > 0 && (gain > 0 && always || gain < 0 && pod.Ready && roomToGrow(pod, u)) {
					found = append(found, candidate{pod, e, gain, r.blockerOf(pod, u, health)})
				}
			}
		}
	}
	slices.SortFunc(found, func(c, d candidate) int { return cmp.Or(d.gain-c.gain, d.Older(c.Pod)) })
	return found
}
