package snapshot

import (
	"cmp"
	"slices"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/demand"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// A busy PgBouncer keeps its connections when its limits fall. So the pod of a pooler
// that is only counted counts at the most that it has had, which the status remembers.

// recount raises the charges of such pods. One that no status lists yet has had its grant.
func (s *Snapshot) recount(u *WorkloadUsage) {
	if !slices.ContainsFunc(u.Pods, func(pod PodUsage) bool { return pod.Terms.CountOnly() }) {
		return
	}
	server := s.Accounts[0].Name
	u.Pods = slices.Clone(u.Pods)
	for i := range u.Pods {
		pod := &u.Pods[i]
		if !pod.Terms.CountOnly() {
			continue
		}
		had := 0
		for _, status := range [...]*v1alpha1.DatabaseBudgetStatus{s.Persisted, s.InFlight} {
			listed := demand.PoolerStatus(status, pod.Terms.Pooler.Name).Pods
			if at := slices.IndexFunc(listed, func(p v1alpha1.CountedPod) bool { return p.UID == pod.UID }); at >= 0 {
				had = max(had, int(listed[at].Connections))
			} else {
				had = max(had, (&PodUsage{Charges: pod.Grant}).Cost(server))
			}
		}
		pod.Charges = []workload.Charge{{Account: server, Connections: max(had, pod.Cost(server))}}
	}
}

func (s *Snapshot) countedPods(pooler string) (pods []v1alpha1.CountedPod) {
	for _, u := range s.Workloads {
		for i := range u.Pods {
			if pod := &u.Pods[i]; pod.Terms.CountOnly() && pod.Terms.Pooler.Name == pooler {
				pods = append(pods, v1alpha1.CountedPod{Name: pod.Name, UID: pod.UID, Connections: int64(pod.Cost(s.Accounts[0].Name))})
			}
		}
	}
	slices.SortFunc(pods, func(p, q v1alpha1.CountedPod) int {
		return cmp.Or(cmp.Compare(q.Connections, p.Connections), cmp.Compare(p.Name, q.Name))
	})
	return pods[:min(len(pods), v1alpha1.MaxCountedPods)]
}
