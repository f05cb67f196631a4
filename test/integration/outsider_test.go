package integration

import (
	"errors"
	"fmt"
	"strings"
	"syscall"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/test/harness"
	"github.com/poolbudget/poolbudget/test/harness/kube"
)

const ownNamespaceOnly = "namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: $SCOPE}}"

// drawingOn moves a Deployment to another scope's budget.
func drawingOn(budget *kube.Scope, deployment *appsv1.Deployment) *appsv1.Deployment {
	deployment.Spec.Template.Labels[v1alpha1.BudgetLabel] = budget.Name
	return deployment
}

// intrusions each give a labelled pod what should not reach the budget that it names.
var intrusions = map[string]func(*corev1.Pod){
	"long pooler name": func(pod *corev1.Pod) { claimPooler(pod, strings.Repeat("x", 40_000)) },
	"wrong pooler":     func(pod *corev1.Pod) { claimPooler(pod, "none") },
	"long owner name": func(pod *corev1.Pod) {
		claimPooler(pod, "none")
		// It leaves no room for another name among a budget's 400,000 bytes.
		name := strings.Repeat("n", 399_970-len(pod.Namespace))
		pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: "example.com/v1", Kind: "Owner", Name: name, UID: "owner", Controller: new(true)}}
	},
	"written grant": claimGrant,
	"grant beside the label": func(pod *corev1.Pod) {
		claimGrant(pod)
		pod.Labels[v1alpha1.BudgetLabel] = pod.Namespace
	},
}

func claimGrant(pod *corev1.Pod) {
	pod.Annotations[v1alpha1.PoolsAnnotation] = "- {size: 90}"
	pod.Annotations[v1alpha1.GrantAnnotation] = fmt.Sprintf(`{"pod":%q,"connections":{%q:90}}`, pod.UID, pod.Labels[v1alpha1.BudgetLabel])
}

func claimPooler(pod *corev1.Pod, name string) {
	pod.Annotations[v1alpha1.PoolerAnnotation], pod.Annotations[v1alpha1.MaxPodsAnnotation] = name, "1"
}

// intrude makes one pod that is created with the intrusion, and one that gets it while it runs.
func intrude(outside, home *kube.Scope, intrusion func(*corev1.Pod)) {
	t := outside.T
	t.Helper()
	outside.ApplyBudget("maxConnections: 100")
	join := func(pod *corev1.Pod) *corev1.Pod {
		pod.Labels[v1alpha1.BudgetLabel], pod.Annotations = home.Name, map[string]string{}
		intrusion(pod)
		return pod
	}
	// A rejection leaves the budget alone too.
	if err := outside.Client.Create(t.Context(), join(outside.Pod(kube.App{Name: "created"}))); err != nil {
		kube.Denied(t, err, "denied the request")
	}
	harness.Must(t, outside.Client.Create(t.Context(), outside.Pod(kube.App{Name: "edited"})))
	harness.Must(t, outside.Client.Update(t.Context(), join(&outside.WaitPods("edited", 1, 0)[0])))
	t.Cleanup(func() { outside.Kubectl("delete", "pods", "--all", "--wait=false") })
}

// startsUnaffected deploys an app, whose pod shows that the operator has seen all earlier ones.
func startsUnaffected(home *kube.Scope) {
	home.T.Helper()
	home.Deploy(kube.App{Name: "api", Replicas: 1, Pools: kube.Pool(2, 40)})
	home.WaitSizes("api", 40)
	harness.Eventually(home.T, func() error {
		status := home.GetBudget().Status
		return errors.Join(home.IsReady(),
			harness.Equal("workloads, held and waiting", [3]int64{int64(len(status.Workloads)), status.Held, status.WaitingPods}, [3]int64{1, 40, 0}))
	})
}

func TestPodsOfANamespaceThatIsNotAllowedHaveNoEffect(t *testing.T) {
	t.Parallel()
	for name, intrusion := range intrusions {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			home, outside := cluster.Scope(t), cluster.Scope(t)
			home.ApplyBudget("maxConnections: 100\n" + ownNamespaceOnly)
			intrude(outside, home, intrusion)
			startsUnaffected(home)
		})
	}
}

func changeLeader(s *kube.Scope) {
	s.T.Helper()
	leader := leadingManager(s)
	leader.Stop(syscall.SIGTERM)
	harness.Must(s.T, leader.Start())
}

func TestPodsOfANamespaceThatIsNotAllowedDoNotStopANewLeader(t *testing.T) {
	home := cluster.Scope(t)
	home.ApplyBudget("maxConnections: 100\n" + ownNamespaceOnly)
	home.Apply(home.Deployment(kube.App{Name: "api", Pools: kube.Pool(2, 40)}))
	for _, intrusion := range intrusions {
		intrude(cluster.Scope(t), home, intrusion)
	}
	changeLeader(home)
	startsUnaffected(home)
}

func TestANamedReserveCanBeLimitedToSomeNamespaces(t *testing.T) {
	t.Parallel()
	home, other := cluster.Scope(t), cluster.Scope(t)
	home.ApplyBudget(`
maxConnections: 100
reserves:
  named:
  - {name: migrations, connections: 5, ` + ownNamespaceOnly + `}
  - {name: batch, connections: 5}`)
	in := func(reserve string) kube.App {
		return kube.App{Name: reserve, Replicas: 1, Pools: "- {size: 5, reserve: " + reserve + "}"}
	}
	other.Refuse(drawingOn(home, other.Recreating(in("migrations"))), `"migrations"`, "namespaceSelector")

	// A pod with no workload takes nothing from it either, though it comes first.
	pod := other.Pod(in("migrations"))
	pod.Labels[v1alpha1.BudgetLabel] = home.Name
	if _, err := other.TryApply(pod); err != nil {
		kube.Denied(t, err, "namespaceSelector")
	}
	other.Apply(drawingOn(home, other.Recreating(in("batch"))))
	other.WaitRollout("batch")
	home.Apply(home.Recreating(in("migrations")))
	home.WaitRollout("migrations")
	harness.Must(t, harness.Equal("started in a reserve that is not theirs", len(other.Pods("migrations"))-len(other.GatedPods("migrations")), 0))
}
