package resize

import (
	"slices"
	"time"

	"github.com/poolbudget/poolbudget/internal/demand"
	"github.com/poolbudget/poolbudget/internal/explain"
	"github.com/poolbudget/poolbudget/internal/snapshot"
	"github.com/poolbudget/poolbudget/internal/wakeup"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// supersededDelay lets a new pod start as it is where there is room, and lets every replica learn of the claim that its successor gets.
const supersededDelay = 5 * time.Second

// SupersededPod is one at the gate whose successor would get something else.
type SupersededPod struct {
	*workload.Pod
	Reason explain.Reason
}

// Superseded lists the pods to evict at the gate.
func Superseded(s *snapshot.Snapshot, clock *wakeup.Clock) (pods []SupersededPod) {
	for _, w := range s.Waiting() {
		for _, pod := range w.Waiting {
			if reason := whySuperseded(s.Budget, pod); reason != nil && pod.Replaceable() && !clock.Before(pod.Seen.Add(supersededDelay)) {
				pods = append(pods, SupersededPod{pod.Pod, reason})
				clock.WakeAt(clock.Now.Add(evictionRetry))
			}
		}
	}
	slices.SortFunc(pods, func(p, q SupersededPod) int { return p.Older(q.Pod) })
	return pods
}

func whySuperseded(b *demand.Budget, pod snapshot.PodUsage) explain.Reason {
	switch {
	case pod.Superseded && pod.Declaration.Budget == b.Name:
		return explain.Superseded{Claim: pod.Declaration.Claim}
	case b.Enforces() && pod.UnsizedIn(b.Name):
		return explain.UnsizedEvicted{Budget: b.Name}
	}
	return nil
}
