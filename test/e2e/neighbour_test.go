package e2e

import (
	"strings"
	"testing"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/test/harness"
	"github.com/poolbudget/poolbudget/test/harness/kube"
)

func TestANeighboursStuckRolloutDoesNotDelayAScaleUp(t *testing.T) {
	t.Parallel()
	s, url := guardedServer(t, 24)
	neighbour := kube.App{Name: "worker", Replicas: 2, Pools: kube.Pool(3, 3), URL: url, Drain: shortDrain}
	s.Apply(`{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: api},
  spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: api}, maxReplicas: 4}}`)
	s.Deploy(neighbour)
	s.Deploy(kube.App{Name: "api", Replicas: 1, Pools: kube.Pool(2, 10), URL: url, Drain: shortDrain})
	s.WaitPlan("Deployment api 5×3", "Deployment worker 3×3")

	broken := neighbour
	broken.Image = kube.MissingImage
	s.Apply(s.Deployment(broken))
	s.WaitBudget(func(b *v1alpha1.DatabaseBudget) error { return harness.Equal("held", b.Status.Held, 12) })

	// The cluster has no metrics, so the test makes the autoscaler's request.
	history := s.Follow()
	_, err := s.Scale("api", 4)
	harness.Must(t, err)
	s.WaitSizes("api", 3, 3, 3, 3)
	t.Logf("longest time at the gate: %s", history.Extremes().LongestWait["api"])
	for _, event := range s.Events() {
		if strings.HasPrefix(event, "Waiting") && !strings.HasPrefix(event, "WaitingForOperator") {
			t.Errorf("a pod waited for room: %s", event)
		}
	}
	harness.Must(t, harness.Equal("pods of the stuck rollout", len(s.Pods("worker")), 3))

	s.Deploy(neighbour)
	harness.Must(t, harness.Equal("evictions", len(history.Extremes().Evicted), 0))
}
