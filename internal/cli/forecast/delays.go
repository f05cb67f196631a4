package forecast

import (
	"fmt"
	"math"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/duration"
	"k8s.io/utils/ptr"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/cli/inventory"
	"github.com/poolbudget/poolbudget/internal/resize"
	"github.com/poolbudget/poolbudget/internal/snapshot"
	"github.com/poolbudget/poolbudget/internal/verdict"
)

// slowRollout is the time at the gate from which a rollout is worth a warning.
const slowRollout = 5 * time.Minute

// warnOfDelays is for the workloads in the files whose pods would wait.
func (f *Forecast) warnOfDelays(snap *snapshot.Snapshot, limits []Limit, state *inventory.Inventory, now time.Time) {
	review, reaches, in := resize.Preview(snap, now), snap.Reaches(), state.Input(snap.Budget.Name)
	for _, u := range snap.Workloads {
		if u.Member == nil || !inFiles(state, u.Ref) {
			continue
		}
		if shortage := review.Shortage(u); shortage != nil {
			f.warn("%s", shortage)
		}
		queueing := verdict.Reserves(in, u.Member)
		for _, warning := range queueing.Warnings() {
			f.warn("%s", warning)
		}
		replicas, running := u.Member.Peak.Replicas, ptr.Deref(snap.Budget.Records[u.Ref], v1alpha1.WorkloadStatus{}).Replicas
		if reach, steps := reaches[u.Ref]; steps && replicas > max(reach.Replicas, int(running)) {
			f.warn("%s has %d replicas in its manifest, and can reach %d, so it would be rejected. Leave them to its autoscaler.", u.Ref, replicas, reach.Replicas)
		}
		if template := state.Template(u.Ref); template != nil {
			seconds := min(ptr.Deref(template.Spec.TerminationGracePeriodSeconds, corev1.DefaultTerminationGracePeriodSeconds), math.MaxInt32)
			f.warnOfSlowDrain(snap, limits, u, int(seconds))
		}
	}
}

// warnOfSlowDrain estimates a rollout at the ceiling in which every old pod drains for its whole grace period, and nothing is idle to borrow.
func (f *Forecast) warnOfSlowDrain(snap *snapshot.Snapshot, limits []Limit, u *snapshot.WorkloadUsage, graceSeconds int) {
	peak := u.Member.Guaranteed()
	if peak.SurgeAt(peak.Ceiling) == 0 {
		return // with no surge, the workload is not in a hurry to overlap its pods
	}
	sparePods, affordablePods := math.MaxInt32, math.MaxInt32
	for i := range snap.Limits {
		if request := snap.Limits[i].RequestOf(u.Member); request != nil {
			sparePods = min(sparePods, max(0, limits[i].Capacity-limits[i].Planned)/max(1, u.EntryIn(snap.Account(request.Account)).Planned))
			affordablePods = min(affordablePods, (limits[i].Capacity-limits[i].Floor)/max(1, request.FloorCost()))
		}
	}
	// New pods start in the room above the ceiling. Once they are ready, as many old ones
	// drain, along with those that may be unavailable; each such round makes room for the next.
	rounds := func(mostPods int) int {
		room := mostPods - peak.Ceiling
		each := room + peak.UnavailableAt(peak.Ceiling)
		return (max(0, peak.Ceiling-room) + each - 1) / each
	}
	wait := func(rounds int) time.Duration {
		return time.Duration(min(rounds*graceSeconds, math.MaxInt32)) * time.Second
	}

	now := rounds(peak.Pods + sparePods)
	if now < 2 || wait(now) < slowRollout {
		return
	}
	ways := "a shorter terminationGracePeriodSeconds, or a larger maxUnavailable"
	if most := min(2*peak.Ceiling, peak.Pods+affordablePods); rounds(most) < now {
		outcome := "no wait"
		if rounds(most) > 0 {
			outcome = "up to " + duration.HumanDuration(wait(rounds(most)))
		}
		ways = fmt.Sprintf(`the annotation %s: "%d" (%s, but pools may shrink), %s`, v1alpha1.MaxPodsAnnotation, most, outcome, ways)
	}
	f.warn("A rollout of %s at %d pods can take %s: new pods wait for old ones to drain, in %d rounds of up to %ds. It is quicker with %s.",
		u.Ref, peak.Ceiling, duration.HumanDuration(wait(now)), now, graceSeconds, ways)
}
