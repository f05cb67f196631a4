package explain

import (
	"fmt"
	"strings"
	"time"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/demand"
	"github.com/poolbudget/poolbudget/internal/snapshot"
	"github.com/poolbudget/poolbudget/internal/workload"
)

const moreReplicas = "To be sure of more, raise its autoscaler's minimum or the annotation " + v1alpha1.GuaranteedReplicasAnnotation + "."

// noFurtherPod says why a workload gets no more than it has room for.
func noFurtherPod(r snapshot.StepRoom) string {
	text := fmt.Sprintf("each pod above its %d guaranteed needs %s of %s, where ", r.Member.Guaranteed().Ceiling, count(r.PodCost, "connection"), &r.Limit)
	switch {
	case r.Promised:
		return text + "a guarantee waits for room, and comes first"
	case r.Free < r.PodCost:
		return text + fmt.Sprintf("%d are free", r.Free)
	}
	return text + fmt.Sprintf("the other workloads leave %d, of which it holds %d and must leave a fifth or a pod for the next", r.Free+r.Holds, r.Holds)
}

// StepRefused is a scale-up in Shared that there is no room for now.
type StepRefused struct {
	Room        snapshot.StepRoom
	From, Asked int
	// InTheWay is a pod that holds some of that room above its planned size, or nil.
	InTheWay *InTheWay
}

func (r StepRefused) String() string {
	way := "It can once autoscalers have scaled down, or pods have drained."
	switch pod := r.InTheWay; {
	case r.Room.Replicas > r.From:
		way = fmt.Sprintf("Ask for %d, or leave the replicas to its autoscaler.", r.Room.Replicas)
	case pod != nil && pod.Blocker.Lasts():
		way = pod.String()
	case pod != nil:
		way = "It can once the operator has replaced the pods that are above their planned sizes."
	}
	return fmt.Sprintf("%s cannot scale from %d to %s now: %s. %s %s", r.Room.Member.Ref, r.From, count(r.Asked, "replica"), noFurtherPod(r.Room), moreReplicas, way)
}

// StepShortened is one that passes in part.
type StepShortened struct {
	Room  snapshot.StepRoom
	Asked int
}

func (r StepShortened) String() string {
	return fmt.Sprintf("%s is scaled to %s, not %d: %s.", r.Room.Member.Ref, count(r.Room.Replicas, "replica"), r.Asked, noFurtherPod(r.Room))
}

// Overstepped is one that was stored whole.
type Overstepped struct{ Room snapshot.StepRoom }

func (r Overstepped) String() string {
	return fmt.Sprintf("%s has %s, and room for %d: %s. Its further pods wait until there is room. Scale it back: %s",
		r.Room.Member.Ref, count(r.Room.Member.Peak.Replicas, "replica"), r.Room.Replicas, noFurtherPod(r.Room), scaling(r.Room.Member.Ref, r.Room.Replicas))
}

func scaling(ref workload.Ref, replicas int) string {
	return fmt.Sprintf("kubectl -n %s scale %s/%s --replicas=%d", ref.Namespace, strings.ToLower(ref.Kind), ref.Name, replicas)
}

// Reach is an autoscaler whose maximum is out of reach, even while no other scales.
type Reach struct{ Room snapshot.StepRoom }

func (r Reach) String() string {
	m := r.Room.Member
	return fmt.Sprintf("%s can reach %d of its %s %d while no other workload scales: %s.", m.Ref, r.Room.Replicas, m.Peak.Range.Field, m.Peak.Range.Max, noFurtherPod(r.Room))
}

// AutoscalersHeld are those that want more replicas than there is room for.
type AutoscalersHeld []snapshot.StepRoom

func (r AutoscalersHeld) String() string {
	const shown = 10
	var held []string
	for _, room := range r[:min(len(r), shown)] {
		peak := room.Member.Peak
		held = append(held, fmt.Sprintf("%s is held at %d of %s: %s.", room.Member.Ref, peak.Replicas, count(peak.Range.Max, "replica"), noFurtherPod(room)))
	}
	return strings.Join(held, " ") + andMore(len(r)-shown) + " " + moreReplicas
}

// NoneHeld is a budget in Shared that holds no autoscaler.
type NoneHeld struct{}

func (NoneHeld) String() string { return "No autoscaler waits for room" }

// StepsInTheWay is an autoscaler that holds room which a guarantee waits for.
type StepsInTheWay struct {
	Member *demand.Member
	Holds  int
	// Replicas is the most at which it gives that room back, or all that it can.
	Replicas int
}

func (r StepsInTheWay) String() string {
	return fmt.Sprintf("It waits for %s to give room back: %s holds %d above its %s. To take that now: %s",
		r.Member.Peak.Range.Of, r.Member.Ref, r.Holds, count(r.Member.Guaranteed().Ceiling, "guaranteed replica"), scaling(r.Member.Ref, r.Replicas))
}

// StillShared is a switch to Reserved that has not taken effect.
type StillShared struct {
	snapshot.Switch
	// Remedy is for the largest pod, if there is one.
	Remedy *Remedy
}

func (r StillShared) String() string {
	const text = "spec.autoscaling is Reserved, but Shared applies until every peak has room. "
	switch {
	case r.Floors > r.Limit.Capacity:
		return text + fmt.Sprintf("The peaks need %d at their floors, above the %d of %s. Lower them, or set Shared again.", r.Floors, r.Limit.Capacity, &r.Limit)
	case r.Remedy == nil:
		return text + fmt.Sprintf("Beside the pods that run they need %d, above the %d of %s.", r.Needs, r.Limit.Capacity, &r.Limit)
	}
	return text + fmt.Sprintf("Beside the pods that run they need %d, above the %d of %s, and the operator restarts none for that. %s holds more than is planned. %s",
		r.Needs, r.Limit.Capacity, &r.Limit, r.Largest.Pod, r.Remedy)
}

// ReleaseArriving is a new workload's pod that waits for the workloads that come with it.
type ReleaseArriving struct{ Timeout time.Duration }

func (r ReleaseArriving) String() string {
	return fmt.Sprintf("Waiting up to %s while further workloads join the budget, so that all are sized by one plan.", r.Timeout)
}
