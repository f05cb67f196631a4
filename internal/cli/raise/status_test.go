package raise_test

import (
	"testing"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/cli/raise"
	"github.com/poolbudget/poolbudget/internal/leader/leadertest"
)

// onTwoBudgets has a workload in orders, which has the stricter mode, and in reports.
func onTwoBudgets(orders, reports v1alpha1.Mode) v1alpha1.PoolClaimStatus {
	return v1alpha1.PoolClaimStatus{
		Mode: orders, Modes: map[string]v1alpha1.Mode{"orders": orders, "reports": reports},
		Workloads: []v1alpha1.ClaimedWorkload{{Budget: "orders"}, {Budget: "reports"}},
	}
}

func TestOnlyWarnExcusesAClaimThatIsOverBudget(t *testing.T) {
	for name, c := range map[string]struct {
		orders v1alpha1.Mode
		over   [2]bool
		want   bool
	}{
		"in Warn":                           {v1alpha1.ModeEnforce, [2]bool{false, true}, true},
		"in Enforce":                        {v1alpha1.ModeEnforce, [2]bool{true, false}, false},
		"in both":                           {v1alpha1.ModeEnforce, [2]bool{true, true}, false},
		"in an unlisted workload":           {v1alpha1.ModeEnforce, [2]bool{}, false},
		"in an unlisted one, with all Warn": {v1alpha1.ModeWarn, [2]bool{}, true},
	} {
		t.Run(name, func(t *testing.T) {
			status := onTwoBudgets(c.orders, v1alpha1.ModeWarn)
			status.Workloads[0].OverBudget, status.Workloads[1].OverBudget = c.over[0], c.over[1]
			leadertest.Equal(t, raise.OverOnlyInWarn(status), c.want)
		})
	}
}

func TestABudgetInObserveGuaranteesNoReplicas(t *testing.T) {
	for mode, want := range map[v1alpha1.Mode]bool{v1alpha1.ModeEnforce: true, v1alpha1.ModeObserve: false} {
		status := onTwoBudgets(v1alpha1.ModeEnforce, mode)
		status.Workloads[1].GuaranteedReplicas = 3
		leadertest.Equal(t, raise.GuaranteesReplicas(status), want)
	}
}
