package integration

import (
	"context"
	"fmt"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/test/harness"
	"github.com/poolbudget/poolbudget/test/harness/kube"
)

func TestAnAutoscalerReductionThatAnotherWebhookRefusesFreesNothing(t *testing.T) {
	t.Parallel()
	s := cluster.Scope(t)
	s.ApplyBudget("maxConnections: 103")
	s.Apply(s.Deployment(kube.App{Name: "api", Replicas: 1, Pools: kube.Pool(10, 10)}), autoscalerOf("v2", "apps/v1", "Deployment", "api", 8))
	s.WaitPlan("Deployment api 10×10")
	addPolicy(s, "{apiGroups: [autoscaling], apiVersions: [v2], operations: [UPDATE], resources: [horizontalpodautoscalers]}",
		func(context.Context, admission.Request) admission.Response {
			return admission.Denied("autoscalers are frozen")
		})
	reduction := autoscalerOf("v2", "apps/v1", "Deployment", "api", 1)
	harness.Eventually(t, func() error {
		_, err := s.DryRun(reduction)
		return harness.Equal("the policy is in force", err != nil, true)
	})

	_, err := s.TryApply(reduction)
	kube.Denied(t, err, "autoscalers are frozen")
	s.Refuse(s.Deployment(kube.App{Name: "web", Replicas: 4, Pools: kube.Pool(10, 10)}), "does not fit")
}

func TestASecondWorkloadOfAManagedPoolerIsRejectedAfterAStatusWrite(t *testing.T) {
	t.Parallel()
	s := cluster.Scope(t)
	s.ApplyBudget((&poolerRig{port: v1alpha1.DefaultPoolerPort}).managed("{name: api, size: 5}"))
	s.Apply(poolerDeployment(s, "main", 1))
	s.WaitPlan("Deployment pgbouncer 2×5")

	second := poolerDeployment(s, "main", 1)
	second.Name = "second"
	s.Refuse(second, `pooler "main" is already run by Deployment `+s.Name+"/pgbouncer")
}

func TestABarePodWithAHugeMaxPodsIsRejected(t *testing.T) {
	t.Parallel()
	s := cluster.Scope(t)
	s.ApplyBudget("maxConnections: 100")
	pod := s.Pod(kube.App{Name: "bare", Pools: kube.Pool(2, 2)})
	pod.Annotations[v1alpha1.MaxPodsAnnotation] = "1000000"
	s.Refuse(pod, "max-pods")

	pod.Annotations[v1alpha1.MaxPodsAnnotation] = "3"
	s.Apply(pod)
	s.WaitPlan("Pod bare 3×2")
	harness.Must(t, s.IsReady())
}

func TestFewerPodsUnderALoadRuleLeaveTheBudgetReady(t *testing.T) {
	t.Parallel()
	// The load needs 40 connections: 4 in each of 10 pods, and all in a single one.
	for outcome, most := range map[string]int{"above max": 10, "above the capacity": 50} {
		pools := fmt.Sprintf("- {min: 2, max: %d, load: {requestsPerSecond: 2000, holdTime: 20ms}, env: {POOL_SIZE: $(SIZE)}}", most)
		for change, command := range map[string][]string{
			"scale":  {"scale", "deployment/api", "--replicas=1"},
			"no HPA": {"delete", "hpa", "api"},
		} {
			t.Run(change+" "+outcome, func(t *testing.T) {
				t.Parallel()
				s := cluster.Scope(t)
				s.ApplyBudget("maxConnections: 63")
				app := kube.App{Name: "api", Replicas: 10, Pools: pools}
				if command[0] == "delete" {
					app.Replicas = 1
					s.Apply(autoscalerOf("v2", "apps/v1", "Deployment", "api", 10))
				}
				s.Deploy(app)
				s.WaitPlan("Deployment api 13×4")

				s.Kubectl(command...)
				s.WaitBudget(func(b *v1alpha1.DatabaseBudget) error {
					return harness.Equal("peak", b.Status.Workloads[0].PeakPods, 2)
				})
				harness.Eventually(t, s.IsReady)
				s.Restart("api")
				s.WaitRollout("api")
				harness.Eventually(t, s.IsReady)
			})
		}
	}
}

func TestUnrelatedAutoscalersAndScaleUpsReserveNothing(t *testing.T) {
	t.Parallel()
	s := cluster.Scope(t)
	s.Deploy(kube.App{Name: "unlabelled", Replicas: 1})
	s.Kubectl("scale", "deployment/unlabelled", "--replicas=3")
	harness.Must(t, harness.Equal("the scale-up is reserved", reservationsMention(s), false))
	for _, maxReplicas := range []int{5, 9} {
		s.Apply(autoscalerOf("v2", "apps/v1", "Deployment", "unlabelled", maxReplicas))
		harness.Must(t, harness.Equal("the autoscaler is reserved", reservationsMention(s), false))
	}
}

func TestRaisingALonePodThatCannotStartSmallerIsRejectedOnAFullBudget(t *testing.T) {
	t.Parallel()
	for kind, build := range map[string]func(*kube.Scope, kube.App) any{
		"StatefulSet": func(s *kube.Scope, app kube.App) any { return s.StatefulSet(app) },
		"Deployment":  func(s *kube.Scope, app kube.App) any { return s.Recreating(app) },
	} {
		t.Run(kind, func(t *testing.T) {
			s := kindScope(t)
			s.Apply(build(s, kube.App{Name: "app", Replicas: 1, Pools: "- {size: 5}"}))
			s.WaitHeld(5, 0)
			s.Apply(s.Recreating(kube.App{Name: "neighbour", Replicas: 1, Pools: kube.Pool(2, 15)}))
			s.WaitSizes("neighbour", 15)
			s.WaitHeld(20, 0)

			raised := build(s, kube.App{Name: "app", Replicas: 1, Pools: "- {size: 6}"})
			s.Refuse(raised, kind+" "+s.Name+"/app")
			s.ApplyBudget("maxConnections: 24")
			s.Apply(raised)
			s.WaitHeld(21, 0)
		})
	}
}
