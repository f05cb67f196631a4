package raise

import (
	"slices"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
)

// OverOnlyInWarn reports, of a claim that is over budget, whether that holds up no pod.
func OverOnlyInWarn(status v1alpha1.PoolClaimStatus) bool {
	overIn := func(mode v1alpha1.Mode) bool {
		return slices.ContainsFunc(status.Workloads, func(w v1alpha1.ClaimedWorkload) bool { return w.OverBudget && status.Modes[w.Budget] == mode })
	}
	return status.Mode == v1alpha1.ModeWarn || overIn(v1alpha1.ModeWarn) && !overIn(v1alpha1.ModeEnforce)
}

// GuaranteesReplicas reports whether a budget that is not in Observe goes by the claim's guaranteed replicas.
func GuaranteesReplicas(status v1alpha1.PoolClaimStatus) bool {
	return slices.ContainsFunc(status.Workloads, func(w v1alpha1.ClaimedWorkload) bool {
		return w.GuaranteedReplicas > 0 && status.Modes[w.Budget] != v1alpha1.ModeObserve
	})
}
