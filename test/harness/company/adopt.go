package company

import (
	"fmt"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/test/harness/kube"
)

// Observe gives a company that started with no budget one in Observe and Shared, and hands it the pooler's file.
func (c *Company) Observe() {
	c.T.Helper()
	c.Monitor(c.DB)
	c.Kubectl("annotate", "configmap/pgbouncer-limits", fmt.Sprintf("poolbudget.io/written-for=%s/main", c.Name))
	c.applyIn(v1alpha1.ModeObserve)
}

// Enforce follows Observe.
func (c *Company) Enforce() {
	c.T.Helper()
	c.applyIn(v1alpha1.ModeEnforce)
}

func (c *Company) applyIn(mode v1alpha1.Mode) {
	c.T.Helper()
	shared := *c
	shared.options.Autoscaling = v1alpha1.AutoscalingShared
	c.ApplyBudget(shared.budget() + kube.ConnectionSpec + "mode: " + string(mode))
}
