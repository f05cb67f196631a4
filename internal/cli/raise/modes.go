package raise

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// Modes has each budget's mode by its name, where that is known.
type Modes map[string]v1alpha1.Mode

// Budgets names those that a claim's pools draw on, or a pooler's own.
func Budgets(claim *v1alpha1.PoolClaim) []string {
	if len(claim.Spec.Pools) == 0 {
		return []string{claim.Spec.Budget}
	}
	names := sets.New[string]()
	for _, pool := range claim.Spec.Pools {
		names.Insert(cmp.Or(pool.Budget, claim.Spec.Budget))
	}
	return sets.List(names)
}

// budgets names those that the request bears on: its pool's, or all of the claim's for replicas alone.
func (r Request) budgets(claim *v1alpha1.PoolClaim) []string {
	if r.Min > 0 && r.Pool < len(claim.Spec.Pools) {
		return []string{cmp.Or(claim.Spec.Pools[r.Pool].Budget, claim.Spec.Budget)}
	}
	return Budgets(claim)
}

// CheckModes returns an ObserveError if the request would have no effect.
func (r Request) CheckModes(claim *v1alpha1.PoolClaim, modes Modes) error {
	budgets := r.budgets(claim)
	if slices.ContainsFunc(budgets, func(name string) bool { return modes[name] != v1alpha1.ModeObserve }) {
		return nil
	}
	return ObserveError{Budgets: budgets}
}

// OverOnlyInWarn reports, of a claim that is over budget, whether a budget in Warn accounts for that.
func (r Request) OverOnlyInWarn(claim *v1alpha1.PoolClaim) bool {
	modes := claim.Status.Modes
	return slices.ContainsFunc(r.budgets(claim), func(name string) bool { return modes[name] == v1alpha1.ModeWarn }) &&
		!slices.ContainsFunc(claim.Status.Workloads, func(w v1alpha1.ClaimedWorkload) bool { return w.OverBudget && modes[w.Budget] == v1alpha1.ModeEnforce })
}

// GuaranteesReplicas reports whether a budget that is not in Observe goes by the claim's guaranteed replicas.
func GuaranteesReplicas(status v1alpha1.PoolClaimStatus) bool {
	return slices.ContainsFunc(status.Workloads, func(w v1alpha1.ClaimedWorkload) bool {
		return w.GuaranteedReplicas > 0 && status.Modes[w.Budget] != v1alpha1.ModeObserve
	})
}

// RestartsAfterUndo reports whether one of the requests has sized a pod whose replacement would be sized anew.
// If not, inObserve names a budget whose mode is the only reason, or is empty.
func RestartsAfterUndo(raised *v1alpha1.PoolClaim, requests []Request, pods []*workload.Pod, modes Modes) (restart bool, inObserve string) {
	for _, request := range requests {
		if !slices.ContainsFunc(pods, request.Sized) {
			continue
		}
		if inObserve = request.budgets(raised)[0]; modes[inObserve] != v1alpha1.ModeObserve {
			return true, ""
		}
	}
	return false, inObserve
}
