package integration

import (
	"testing"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/test/harness"
	"github.com/poolbudget/poolbudget/test/harness/kube"
)

func TestStatusNamesTheRuleThatSetEachFloor(t *testing.T) {
	t.Parallel()
	s := cluster.Scope(t)
	s.ApplyBudget("maxConnections: 1000")
	s.Apply(autoscalerOf("v2", "apps/v1", "Deployment", "api", 4), s.Deployment(kube.App{Name: "api", Replicas: 1, Pools: `
- {min: 2, max: 9, env: {A: $(SIZE)}}
- {size: 3}
- {min: 1, max: 9, driver: keycloak}
- {min: 1, max: 9, env: {B: $(SIZE)}, nested: {threads: 3, connectionsPerThread: 3}}
- {min: 1, max: 9, env: {C: $(SIZE)}, processes: 2, load: {requestsPerSecond: 2000, holdTime: 17ms}}`,
	}))
	pools := s.WaitPlan("Deployment api 5×9+3+9+9+9").Status.Workloads[0].Pools
	for i, want := range []v1alpha1.PoolStatus{
		{Size: 9, Floor: 2, FloorRule: "min"},
		{Size: 3, Floor: 3, FloorRule: "size"},
		{Size: 9, Floor: 4, FloorRule: "driver"},
		{Size: 9, Floor: 7, FloorRule: "nested"},
		{Size: 9, Floor: 5, FloorRule: "load"}, // 34 connections over 4 pods × 2 processes
	} {
		harness.Must(t, harness.Equal("pool", pools[i], want))
	}
}

func TestAFloorAboveMaxIsRejectedWithItsArithmetic(t *testing.T) {
	t.Parallel()
	s := cluster.Scope(t)
	s.ApplyBudget("maxConnections: 1000")
	for rule, says := range map[string]string{
		"nested: {threads: 8, connectionsPerThread: 2}":   "pools[0].nested: the floor is 9 (8 threads × (2 connections − 1) + 1), above max 5",
		"load: {requestsPerSecond: 1000, holdTime: 20ms}": "pools[0].load: the floor is 10 (1000 requests a second × 20ms = 20 connections, over 2 pods × processes 1), above max 5; raise max to 10, or allow 4 pods",
	} {
		s.Refuse(s.Deployment(kube.App{Name: "api", Replicas: 2, Pools: "- {driver: rails, min: 1, max: 5, " + rule + "}"}), says)
	}
}

func TestPoolsStopGrowingAtWhatTheServerCanUse(t *testing.T) {
	t.Parallel()
	s := cluster.Scope(t)
	s.ApplyBudget("maxConnections: 1000\nserver: {cores: 8, spindles: 2}")
	s.Apply(s.Deployment(kube.App{Name: "api", Replicas: 3, Pools: kube.Pool(2, 50)}))
	s.WaitPlan("Deployment api 4×6")

	// It limits growth, not floors.
	s.Apply(s.Deployment(kube.App{Name: "api", Replicas: 3, Pools: kube.Pool(10, 50)}))
	s.WaitPlan("Deployment api 4×10")
}
