package integration

import (
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolbudget/poolbudget/test/harness"
	"github.com/poolbudget/poolbudget/test/harness/kube"
)

func TestAPodOnALostNodeBlocksItsReplacementForThirtySeconds(t *testing.T) {
	t.Parallel()
	s := cluster.Scope(t)
	s.ApplyBudget("maxConnections: 13")
	deployment := s.Deployment(kube.App{Name: "api", Replicas: 1, Pools: kube.Pool(10, 10), Drain: time.Hour})
	deployment.Spec.Strategy.Type = appsv1.RecreateDeploymentStrategyType
	s.Apply(deployment)
	lost := &s.WaitPods("api", 1, 0)[0]

	harness.Must(t, s.Client.Delete(t.Context(), lost, client.GracePeriodSeconds(1)))
	s.WaitEvent("WaitingForConnections", "1 draining")
	s.WaitPods("api", 2, 0)
	harness.Must(t, s.Client.Get(t.Context(), client.ObjectKeyFromObject(lost), lost))
	harness.Must(t, harness.Equal("phase of the lost pod", lost.Status.Phase, corev1.PodRunning))

	blocked := time.Since(lost.DeletionTimestamp.Time)
	t.Logf("the replacement ran %s past the grace period", blocked.Round(10*time.Millisecond))
	if blocked < 30*time.Second || blocked > 45*time.Second { // the rest is for a busy machine
		t.Errorf("the replacement ran %s past the grace period, want 30s", blocked)
	}
}
