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

// podClaimingGrant is a pod that says that it has a pool of 9 already, as a copy of a running pod does.
func podClaimingGrant(s *kube.Scope, budget, grant string) *corev1.Pod {
	pod := s.Pod(kube.App{Name: "copy", Pools: kube.Pool(2, 9)})
	pod.Labels[v1alpha1.BudgetLabel] = budget
	pod.Annotations[v1alpha1.GrantAnnotation], pod.Annotations[v1alpha1.SizeAnnotation(0)] = grant, "9"
	return pod
}

func getsNothing(s *kube.Scope, budget *kube.Scope, held, waiting int64) {
	s.T.Helper()
	budget.WaitBudget(func(b *v1alpha1.DatabaseBudget) error {
		return harness.Equal("held and waiting", [2]int64{b.Status.Held, b.Status.WaitingPods}, [2]int64{held, waiting})
	})
	harness.Must(s.T, harness.Equal("gated pods", len(s.GatedPods("copy")), 1))
}

func TestAPodThatBringsItsOwnGrantGetsNothing(t *testing.T) {
	t.Parallel()
	s := cluster.Scope(t)
	s.ApplyBudget("maxConnections: 21")
	s.Deploy(kube.App{Name: "api", Replicas: 1, Pools: kube.Pool(2, 9)})

	pod := podClaimingGrant(s, s.Name, s.Pods("api")[0].Annotations[v1alpha1.GrantAnnotation])
	harness.Must(t, s.Client.Create(t.Context(), pod))
	harness.Must(t, harness.Equal("grant and size", [2]int{kube.Granted(pod, s.Name), kube.Size(pod)}, [2]int{0, 2}))
	s.WaitEvent("WaitingForConnections copy")
	getsNothing(s, s, 9, 1)

	// Nor does one that is written later, for this very pod, open the gate or count.
	s.Kubectl("annotate", "pod", "copy", fmt.Sprintf(`%s={"pod":%q,"connections":{%q:9}}`, v1alpha1.GrantAnnotation, pod.UID, s.Name))
	_, err := s.Scale("api", 0)
	harness.Must(t, err)
	s.WaitSizes("copy", 2)
	harness.Must(t, harness.Equal("grant once there is room", kube.Granted(&s.Pods("copy")[0], s.Name), 2))
}

func TestAPodFromANamespaceThatIsNotAllowedGetsNothing(t *testing.T) {
	t.Parallel()
	home, outside := cluster.Scope(t), cluster.Scope(t)
	home.ApplyBudget("maxConnections: 21\nnamespaceSelector: {matchLabels: {kubernetes.io/metadata.name: $SCOPE}}")

	pod := podClaimingGrant(outside, home.Name, fmt.Sprintf(`{"connections":{%q:9}}`, home.Name))
	pod.Annotations[v1alpha1.MaxPodsAnnotation] = "9"
	harness.Must(t, outside.Client.Create(t.Context(), pod))
	outside.WaitEvent("Refused copy", "gets no connections", "namespaceSelector")
	getsNothing(outside, home, 0, 0)

	// It cannot take from the others, or spoil their budget's Ready, even by opening its own gate.
	outside.Kubectl("patch", "pod", "copy", "--type=json", "--patch", `[{"op":"remove","path":"/spec/schedulingGates"}]`)
	outside.WaitPods("copy", 1, 0)
	home.Deploy(kube.App{Name: "api", Replicas: 1, Pools: kube.Pool(2, 9)})
	home.WaitSizes("api", 9)
	budget := home.WaitBudget(func(b *v1alpha1.DatabaseBudget) error { return harness.Equal("held", b.Status.Held, 9) })
	harness.Must(t, harness.Equal("workloads", len(budget.Status.Workloads), 1))
	home.WaitCondition(v1alpha1.ConditionReady, metav1.ConditionTrue)
}
