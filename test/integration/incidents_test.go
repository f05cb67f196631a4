package integration

import (
	"testing"

	"github.com/poolbudget/poolbudget/test/harness"
	"github.com/poolbudget/poolbudget/test/harness/kube"
)

// Each is shaped like a public outage.
func TestIncidentsAreRejectedAsWrittenAndFitWithARange(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		budget           string
		replicas         int32
		surge            string
		maxReplicas      int
		written, refusal string
		ranged, plan     string
	}{
		"two pools in two workers": {
			budget: "maxConnections: 100", replicas: 3, surge: "1",
			written: "- {size: 12, processes: 2}\n- {size: 6, processes: 2}", refusal: "at least 144 connections (4 pods × 36",
			ranged: "- {min: 4, max: 12, processes: 2, env: {A: $(SIZE)}}\n- {min: 2, max: 6, processes: 2, env: {B: $(SIZE)}}", plan: "4×6+6",
		},
		"overflow under an autoscaler": {
			budget: "maxConnections: 100", replicas: 2, surge: "25%", maxReplicas: 10,
			written: "- {size: 15, overflow: 30, processes: 2}", refusal: "at least 1170 connections (13 pods × 90",
			ranged: "- {min: 1, max: 15, overflow: 1, processes: 2, env: {A: $(SIZE), B: $(OVERFLOW)}}", plan: "13×2",
		},
		"migration pool at full surge": {
			budget: "maxConnections: 81\nreserves: {superuser: 3, reserved: 2}", replicas: 3, surge: "100%",
			written: "- {size: 7}\n- {size: 10}", refusal: "at least 102 connections (6 pods × 17",
			ranged: "- {min: 2, max: 7, env: {A: $(SIZE)}}\n- {min: 2, max: 10, env: {B: $(SIZE)}}", plan: "6×6+6",
		},
		"twelve default pools": {
			budget: "maxConnections: 100", replicas: 12, surge: "25%",
			written: "- {driver: hikari, size: 10}", refusal: "at least 150 connections (15 pods × 10",
			ranged: "- {driver: hikari, min: 2, max: 10}", plan: "15×6",
		},
		"six large pools": {
			budget: "maxConnections: 200", replicas: 6, surge: "25%",
			written: "- {driver: hikari, size: 50}", refusal: "at least 400 connections (8 pods × 50",
			ranged: "- {driver: hikari, min: 5, max: 50}", plan: "8×24",
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := cluster.Scope(t)
			s.ApplyBudget(c.budget)
			if c.maxReplicas > 0 {
				s.Apply(autoscalerOf("v2", "apps/v1", "Deployment", "api", c.maxReplicas))
			}
			_, err := s.TryApply(surging(s.Deployment(kube.App{Name: "api", Replicas: c.replicas, Pools: c.written}), c.surge))
			kube.Denied(t, err, c.refusal)
			s.Apply(surging(s.Deployment(kube.App{Name: "api", Replicas: c.replicas, Pools: c.ranged}), c.surge))
			status := s.WaitPlan("Deployment api " + c.plan).Status
			harness.Must(t, harness.Equal("the plan fits", status.Planned <= status.Capacity, true))
			s.WaitRollout("api")
		})
	}
}
