package resize

import (
	"testing"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/demand"
	"github.com/poolbudget/poolbudget/internal/explain"
	"github.com/poolbudget/poolbudget/internal/poolspec"
	"github.com/poolbudget/poolbudget/internal/snapshot"
	"github.com/poolbudget/poolbudget/internal/workload"
)

func TestWhyAPodFromObserveIsEvictedAtTheGate(t *testing.T) {
	pod := &workload.Pod{Unsized: []int{0}, Declaration: &workload.Declaration{Claim: "api", Budget: "orders", Pools: []poolspec.Pool{{}, {Budget: "reports"}}}}
	for name, c := range map[string]struct {
		budget      string
		mode        v1alpha1.Mode
		claimEdited bool
		want        explain.Reason
	}{
		"its budget enforces":                           {"orders", v1alpha1.ModeEnforce, false, explain.UnsizedEvicted{Budget: "orders"}},
		"its budget warns":                              {"orders", v1alpha1.ModeWarn, false, nil},
		"its claim was edited":                          {"orders", v1alpha1.ModeObserve, true, explain.Superseded{Claim: "api"}},
		"both, and the claim is named":                  {"orders", v1alpha1.ModeEnforce, true, explain.Superseded{Claim: "api"}},
		"the other budget enforces":                     {"reports", v1alpha1.ModeEnforce, false, nil},
		"the other budget leaves an edited claim alone": {"reports", v1alpha1.ModeEnforce, true, nil},
	} {
		budget := &demand.Budget{DatabaseBudget: &v1alpha1.DatabaseBudget{}}
		budget.Name, budget.Spec.Mode = c.budget, c.mode
		if got := whySuperseded(budget, snapshot.PodUsage{Pod: pod, Superseded: c.claimEdited}); got != c.want {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}
