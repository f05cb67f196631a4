package company

import (
	"fmt"
	"time"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/test/harness"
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

// WaitForAutoscaler returns just after a service's autoscaler has looked, so that spikes from then on wait equally long for it.
func (c *Company) WaitForAutoscaler(service Service) {
	c.T.Helper()
	now := time.Now()
	harness.Eventually(c.T, func() error {
		return harness.Equal("it has looked", c.metrics.AskedSince(c.Name, service.Name, now), true)
	})
}

func (c *Company) applyIn(mode v1alpha1.Mode) {
	c.T.Helper()
	shared := *c
	shared.options.Autoscaling = v1alpha1.AutoscalingShared
	c.ApplyBudget(shared.budget() + kube.ConnectionSpec + "mode: " + string(mode))
}
