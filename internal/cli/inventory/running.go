package inventory

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/claimstatus"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// Running holds the labelled pods that are past the gate and staying, under each workload that they may belong to.
type Running map[workload.Ref][]*workload.Pod

// Running reads all namespaces.
func (c Cluster) Running(ctx context.Context) (Running, error) {
	pods, err := c.pods(ctx, metav1.NamespaceAll, metav1.ListOptions{LabelSelector: v1alpha1.BudgetLabel})
	if err != nil {
		return nil, err
	}
	running := Running{}
	for _, pod := range pods {
		if !pod.Gated && !pod.Stopped && !pod.Terminating() {
			for _, owner := range append(pod.Owner.LikelyOwners(), pod.Owner) {
				running[owner] = append(running[owner], pod)
			}
		}
	}
	return running, nil
}

// Sizes groups a workload's pods by the sizes of their pools on a budget.
func (r Running) Sizes(ref workload.Ref, budget string) (groups []v1alpha1.RunningPods) {
	for _, pod := range r[ref] {
		var sizes []int
		for i, size := range pod.GivenSizes() {
			if pod.Declaration.BudgetOf(pod.Declaration.Pools[i]) == budget {
				sizes = append(sizes, size)
			}
		}
		if len(sizes) > 0 { // a pooler's pod has none
			groups = claimstatus.CountPod(groups, sizes, true)
		}
	}
	return groups
}
