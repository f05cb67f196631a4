package integration

import (
	"fmt"
	"testing"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/test/harness"
	"github.com/poolbudget/poolbudget/test/harness/kube"
)

func TestAClaimShowsItsBudgetsModesWhateverItSelects(t *testing.T) {
	t.Parallel()
	s, second := cluster.Scope(t), cluster.Scope(t)
	s.ApplyBudget("maxConnections: 43")
	s.Apply(kube.Claim("api", fmt.Sprintf("pools: [{size: 2}, {size: 2, budget: %s}]", second.Name)))
	for _, c := range []struct{ first, second, strictest string }{
		{"Warn", "", "Warn"}, {"Enforce", "Warn", "Enforce"}, {"Warn", "Enforce", "Enforce"},
		{"Warn", "Observe", "Warn"}, {"Observe", "Warn", "Warn"}, {"Observe", "Observe", "Observe"},
	} {
		s.ApplyBudget("maxConnections: 43\nmode: " + c.first)
		if c.second != "" {
			second.ApplyBudget("maxConnections: 43\nmode: " + c.second)
		}
		harness.Eventually(t, func() error {
			shown := s.Kubectl("get", "poolclaim/api", fmt.Sprintf("--output=jsonpath={.status.modes.%s},{.status.modes.%s},{.status.mode}", s.Name, second.Name))
			return harness.Equal("the modes", shown, c.first+","+c.second+","+c.strictest)
		})
	}
}

func TestAClaimSaysWhatItsOneBudgetInObserveFinds(t *testing.T) {
	t.Parallel()
	s, second := cluster.Scope(t), cluster.Scope(t)
	s.ApplyBudget("maxConnections: 13\nmode: Observe")
	second.ApplyBudget("maxConnections: 43")
	s.Apply(kube.Claim("api", fmt.Sprintf("pools: [{size: 20}, {size: 2, budget: %s}]", second.Name)))
	s.Deploy(kube.App{Name: "api", Replicas: 1})
	message := s.WaitClaim("api", v1alpha1.ReasonGuaranteed, kube.Holds(1, 22))
	kube.Says(t, message, fmt.Sprintf("DatabaseBudget %q is in Observe", s.Name), "In Enforce it would not be Ready")
}
