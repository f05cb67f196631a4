package integration

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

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
	s.WaitClaim("api", v1alpha1.ReasonGuaranteed, kube.Holds(1, 22))
	kube.Says(t, s.Kubectl("get", "poolclaim/api", `--output=jsonpath={.status.conditions[?(@.type=="Ready")].message}`),
		fmt.Sprintf("DatabaseBudget %q is in Observe", s.Name), "In Enforce it would not be Ready")
}

func TestAPoolFromObserveCountsAtItsMaxThoughItsPodWaitedUntilEnforce(t *testing.T) {
	t.Parallel()
	s, second := cluster.Scope(t), cluster.Scope(t)
	s.ApplyBudget("maxConnections: 43")
	second.ApplyBudget("maxConnections: 13\nmode: Observe")
	pod := s.Pod(kube.App{Name: "api", Pools: fmt.Sprintf("[{size: 2, env: {FIRST: $(SIZE)}}, {min: 2, max: 20, env: {POOL_SIZE: $(SIZE)}, budget: %s}]", second.Name)})
	pod.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: "example.com/queue"}}
	second.WaitCondition(v1alpha1.ConditionReady, metav1.ConditionTrue, v1alpha1.ReasonObserving)
	s.Apply(pod)
	second.ApplyBudget("maxConnections: 13\nmode: Enforce")
	second.WaitCondition(v1alpha1.ConditionReady, metav1.ConditionTrue, v1alpha1.ReasonGuaranteed)

	s.Kubectl("patch", "pod", pod.Name, "--patch", `{"spec":{"schedulingGates":[{"$patch":"delete","name":"example.com/queue"}]}}`)
	s.WaitHeld(2, 0)
	second.WaitHeld(20, 0)
}
