package integration

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/test/harness"
	"github.com/poolbudget/poolbudget/test/harness/kube"
)

func TestJoiningAndAddingReplicasTakesTwoSteps(t *testing.T) {
	t.Parallel()
	s := cluster.Scope(t)
	s.ApplyBudget("maxConnections: 100")
	s.Deploy(kube.App{Name: "api", Replicas: 5})

	// The floors fit, but the old ReplicaSet would get the further pods, each with a pool of 15.
	s.Refuse(s.Deployment(kube.App{Name: "api", Replicas: 12, Pools: kube.Pool(4, 15)}), "two steps")

	s.Deploy(kube.App{Name: "api", Replicas: 5, Pools: kube.Pool(4, 15)})
	s.WaitBudget(func(b *v1alpha1.DatabaseBudget) error {
		return harness.Equal("joined", len(b.Status.Workloads) == 1 && !b.Status.Workloads[0].Adopting, true)
	})
	history := s.Follow()
	s.Deploy(kube.App{Name: "api", Replicas: 12, Pools: kube.Pool(4, 15)})
	s.WaitCondition(v1alpha1.ConditionReady, metav1.ConditionTrue)
	kube.AtMost(t, "connections granted at once", history.Extremes().MostGranted, 97)
}

func TestAScaleUpIsRejectedWhileUnlabelledPodsRun(t *testing.T) {
	t.Parallel()
	s := cluster.Scope(t)
	s.ApplyBudget("maxConnections: 100")
	s.Deploy(kube.App{Name: "api", Replicas: 3})
	joining := s.Deployment(kube.App{Name: "api", Replicas: 3, Pools: kube.Pool(4, 15)})
	joining.Spec.Paused = true
	s.Apply(joining)
	s.WaitHeld(3*15, 0)

	// Both replicas of the operator answer, and only one leads.
	for range 2 {
		refusesScale(s, "deployment/api", 12, "two steps")
	}
	s.Kubectl("scale", "deployment/api", "--replicas=4")
	s.WaitHeld(4*15, 0)

	s.Kubectl("rollout", "resume", "deployment/api")
	s.WaitRollout("api")
	s.WaitBudget(func(b *v1alpha1.DatabaseBudget) error {
		return harness.Equal("adopting", b.Status.Workloads[0].Adopting, false)
	})
	s.Kubectl("scale", "deployment/api", "--replicas=12")
	s.WaitRollout("api")
}
