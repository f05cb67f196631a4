package claimstatus

import (
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/demand"
	"github.com/poolbudget/poolbudget/internal/snapshot"
	"github.com/poolbudget/poolbudget/internal/workload"
)

func describe(u *snapshot.WorkloadUsage, b *demand.Budget) v1alpha1.ClaimedWorkload {
	shown := v1alpha1.ClaimedWorkload{WorkloadStatus: u.Record(), Budget: b.Name, OverridesTemplate: u.Member != nil && u.Member.Object.Overridden != nil}
	shown.Pods, shown.WaitingPods = int64(len(u.Pods)), int64(u.WaitingPods)
	for _, e := range u.Entries {
		shown.Held += int64(e.Held() + e.Borrowed)
	}
	for _, pod := range u.Pods {
		var sizes []int
		for _, pool := range pod.Terms.Pools {
			if pool.Index < len(pod.Sizes) {
				sizes = append(sizes, pod.Sizes[pool.Index])
			}
		}
		shown.Running = CountPod(shown.Running, sizes, pod.Granted)
	}
	// A claim has no condition that would say that these are only the last figures seen.
	unseen := meta.IsStatusConditionPresentAndEqual(b.Status.Conditions, v1alpha1.ConditionUsageWithinGrants, metav1.ConditionUnknown)
	if usage := b.Status.Usage; usage != nil && !unseen {
		at := slices.IndexFunc(usage.Holders, func(h v1alpha1.Holder) bool {
			return u.Ref == workload.RefOfHolder(h)
		})
		if at >= 0 {
			shown.Usage = &usage.Holders[at].ConnectionCounts
		}
	}
	return shown
}

// CountPod adds a pod to those of its sizes.
func CountPod(running []v1alpha1.RunningPods, own []int, granted bool) []v1alpha1.RunningPods {
	var sizes []int64
	if granted {
		for _, size := range own {
			sizes = append(sizes, int64(size))
		}
	}
	at, found := slices.BinarySearchFunc(running, sizes, func(r v1alpha1.RunningPods, sizes []int64) int { return slices.Compare(r.Sizes, sizes) })
	if !found {
		running = slices.Insert(running, at, v1alpha1.RunningPods{Sizes: sizes})
	}
	running[at].Pods++
	return running
}
