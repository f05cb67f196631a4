package raise

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/poolbudget/poolbudget/internal/workload"
)

// Request is what to raise; 0 leaves a figure as it is.
type Request struct{ Pool, Min, GuaranteedReplicas int }

// Budgets names those that the request bears on: its pool's, or all for replicas alone.
func (r Request) Budgets(declaration *workload.Declaration) []string {
	if r.Min > 0 && r.Pool < len(declaration.Pools) { // A request from the annotation may name any pool.
		return []string{declaration.BudgetOf(declaration.Pools[r.Pool])}
	}
	return declaration.Budgets
}

// SizedIn names the budgets in which one of the requests has sized one of the pods.
func SizedIn(declaration *workload.Declaration, requests []Request, pods []*workload.Pod) []string {
	budgets := sets.New[string]()
	for _, request := range requests {
		if slices.ContainsFunc(pods, request.Sized) {
			budgets.Insert(request.Budgets(declaration)...)
		}
	}
	return sets.List(budgets)
}

// Exceeds reports whether the pod's pool is below the floor, or was not sized.
func (r Request) Exceeds(pod *workload.Pod) bool {
	return pod.GivenSize(r.Pool) < r.Min
}

// Sized reports whether the pod started under this floor, and has no more than that.
func (r Request) Sized(pod *workload.Pod) bool {
	return r.Min > 0 && pod.GivenSize(r.Pool) == r.Min && pod.Declaration.Pools[r.Pool].Min == r.Min
}
