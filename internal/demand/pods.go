package demand

import (
	"iter"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/poolbudget/poolbudget/internal/workload"
)

// PodGroup holds the pods of one direct owner.
type PodGroup map[types.UID]*workload.Pod

// Pod returns nil for a pod that is gone.
func (x *Index) Pod(uid types.UID) *workload.Pod { return x.pods[uid] }

// PodGroups holds the pods that name a budget or have a grant in it, by direct
// owner. Unlike all else, the maps change with the index.
func (x *Index) PodGroups(budget string) map[workload.Ref]PodGroup { return x.podGroups[budget] }

// PutPod adds a labelled pod, or replaces an older version of it.
func (x *Index) PutPod(pod *workload.Pod) {
	if old := x.pods[pod.UID]; old == nil || old.Version < pod.Version {
		x.AssumePod(pod)
	}
}

// AssumePod replaces a pod with what a patch will make of it. A patch names
// the version that it applies to, so the next version shows its outcome for good.
func (x *Index) AssumePod(pod *workload.Pod) {
	old := x.pods[pod.UID]
	if pod.Stopped || pod.Declaration == nil {
		x.DeletePod(pod.UID)
		return
	}
	if old != nil {
		x.ungroup(old)
	}
	x.pods[pod.UID] = pod
	if pod.Waiting() {
		x.waiting[pod.Namespace]++
	}
	for _, budget := range budgetsOf(pod) {
		if x.podGroups[budget] == nil {
			x.podGroups[budget] = map[workload.Ref]PodGroup{}
		}
		if x.podGroups[budget][pod.Owner] == nil {
			x.podGroups[budget][pod.Owner] = PodGroup{}
		}
		x.podGroups[budget][pod.Owner][pod.UID] = pod
		x.noteChange(budget)
	}
	if old == nil || old.Owner != pod.Owner || !old.Declaration.Equal(pod.Declaration) {
		x.standInForOwner(old)
		x.standInForOwner(pod)
	}
}

// DeletePod forgets a pod.
func (x *Index) DeletePod(uid types.UID) {
	if pod := x.pods[uid]; pod != nil {
		x.ungroup(pod)
		delete(x.pods, uid)
		x.standInForOwner(pod)
	}
}

// AnyWaiting reports whether any pod is at the gate.
func (x *Index) AnyWaiting() bool { return len(x.waiting) > 0 }

// WaitingIn is the number of a namespace's pods at the gate.
func (x *Index) WaitingIn(namespace string) int { return x.waiting[namespace] }

func (x *Index) ungroup(pod *workload.Pod) {
	if pod.Waiting() {
		if x.waiting[pod.Namespace]--; x.waiting[pod.Namespace] == 0 {
			delete(x.waiting, pod.Namespace)
		}
	}
	for _, budget := range budgetsOf(pod) {
		groups := x.podGroups[budget]
		if delete(groups[pod.Owner], pod.UID); len(groups[pod.Owner]) == 0 {
			delete(groups, pod.Owner)
		}
		if len(groups) == 0 {
			delete(x.podGroups, budget)
		}
		x.noteChange(budget)
	}
}

// budgetsOf includes the grant's, so that editing a running pod's label frees nothing.
func budgetsOf(pod *workload.Pod) []string {
	budgets := pod.Declaration.Budgets
	for _, charge := range pod.Grant {
		if budget := charge.Account.Budget(); !slices.Contains(budgets, budget) {
			budgets = append(slices.Clip(budgets), budget)
		}
	}
	return budgets
}

// standInForOwner makes a workload of an owner whose kind is unknown, for as
// long as it has pods that state max-pods. The newest speaks for all.
func (x *Index) standInForOwner(pod *workload.Pod) {
	if pod == nil || pod.StandIn() == nil {
		return
	}
	var newest *workload.Pod
	for _, sibling := range x.podGroups[pod.Declaration.Budget][pod.Owner] {
		if sibling.Declaration.MaxPods > 0 && (newest == nil || newest.Older(sibling) < 0) {
			newest = sibling
		}
	}
	if newest == nil {
		x.Delete(pod.Owner)
		return
	}
	x.Put(newest.StandIn())
}

// Strays lists a workload's pods that carry no budget label.
func (x *Index) Strays(ref workload.Ref) []*workload.Pod { return x.strays[ref] }

// Surveyed reports whether that list is known.
func (x *Index) Surveyed(ref workload.Ref) bool {
	x.refresh()
	_, unknown := x.unsurveyed[ref]
	return !unknown
}

// Unsurveyed yields the workloads for which it is not.
func (x *Index) Unsurveyed() iter.Seq[workload.Ref] {
	x.refresh()
	return maps.Keys(x.unsurveyed)
}

// SetStrays replaces that list.
func (x *Index) SetStrays(ref workload.Ref, pods []*workload.Pod) {
	if len(x.Memberships(ref)) == 0 {
		return
	}
	delete(x.unsurveyed, ref)
	if x.strays[ref] = pods; len(pods) == 0 {
		delete(x.strays, ref)
	}
	for _, member := range x.Memberships(ref) {
		x.noteChange(member.Budget)
	}
}
