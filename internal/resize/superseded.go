package resize

import (
	"slices"
	"time"

	"github.com/poolbudget/poolbudget/internal/snapshot"
	"github.com/poolbudget/poolbudget/internal/wakeup"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// supersededDelay lets such a pod start as it is where there is room, and lets every replica learn of the claim that its successor gets.
const supersededDelay = 5 * time.Second

// Superseded lists the pods at the gate to evict, since their claims have changed or the budget has left Observe.
// A Job would take that for a failure, and nothing replaces a bare pod.
func Superseded(s *snapshot.Snapshot, clock *wakeup.Clock) (pods []*workload.Pod) {
	for _, w := range s.Waiting() {
		for _, pod := range w.Waiting {
			superseded := pod.Superseded && pod.Declaration.Budget == s.Budget.Name || s.Budget.Enforces() && pod.UnsizedIn(s.Budget.Name)
			if superseded && !pod.Batch && pod.Owner.Kind != workload.BarePodKind && !clock.Before(pod.Seen.Add(supersededDelay)) {
				pods = append(pods, pod.Pod)
				clock.WakeAt(clock.Now.Add(evictionRetry))
			}
		}
	}
	slices.SortFunc(pods, (*workload.Pod).Older)
	return pods
}
