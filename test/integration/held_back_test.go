package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/test/harness"
	"github.com/poolbudget/poolbudget/test/harness/kube"
)

// unchecked makes changes while the validating webhooks are away, as when they
// fail open. The test must not be parallel yet.
func unchecked(s *kube.Scope, change func()) {
	s.T.Helper()
	var webhooks admissionregistrationv1.ValidatingWebhookConfiguration
	harness.Must(s.T, cluster.Client.Get(s.T.Context(), client.ObjectKey{Name: "poolbudget"}, &webhooks))
	harness.Must(s.T, cluster.Client.Delete(s.T.Context(), &webhooks))
	defer func() {
		webhooks.UID = ""
		s.Apply(&webhooks)
		harness.Must(s.T, cluster.WaitForWebhooks(s.T.Context()))
	}()
	harness.Eventually(s.T, func() error {
		_, err := s.DryRun(s.Deployment(kube.App{Name: "probe", Pools: "malformed"}))
		return err
	})
	change()
}

// forceReplaceBudget deletes the budget and creates it again, without its status.
func forceReplaceBudget(s *kube.Scope, spec string) {
	s.T.Helper()
	file := filepath.Join(s.T.TempDir(), "budget.json")
	harness.Must(s.T, os.WriteFile(file, []byte(asJSON(s.T, s.Budget(spec))), 0o644))
	s.Kubectl("replace", "--force", "--filename", file)
	s.WaitBudget(func(*v1alpha1.DatabaseBudget) error { return nil })
}

func staysWithin(t *testing.T, history *kube.History, connections int) {
	t.Helper()
	harness.Consistently(t, 4*time.Second, func() error {
		granted := history.Extremes().MostGranted
		return harness.Equal(fmt.Sprintf("the %d connections granted at once are within %d", granted, connections), granted <= connections, true)
	})
}

func TestAReplacedBudgetStillHoldsBackAScaleUpThatIsOverBudget(t *testing.T) {
	s := cluster.Scope(t)
	s.ApplyBudget("maxConnections: 100")
	s.Deploy(kube.App{Name: "api", Replicas: 3, Pools: kube.Pool(10, 10)})
	history := s.Follow()
	unchecked(s, func() { s.Kubectl("patch", "deployment/api", `--patch={"spec":{"replicas":39}}`) })
	t.Parallel()
	s.WaitCondition(v1alpha1.ConditionStalled, metav1.ConditionTrue, v1alpha1.ReasonOverBudget)
	s.WaitEvent("OverBudget api-")

	forceReplaceBudget(s, "maxConnections: 100")
	staysWithin(t, history, 97)
	s.WaitCondition(v1alpha1.ConditionStalled, metav1.ConditionTrue, v1alpha1.ReasonOverBudget)
}

func TestAReplacedBudgetStillHoldsBackAScaleUpThatWaitsForRoom(t *testing.T) {
	t.Parallel()
	s := cluster.Scope(t)
	s.ApplyBudget("maxConnections: 100")
	s.Deploy(kube.App{Name: "api", Replicas: 1, Pools: kube.Pool(10, 10)})
	s.Apply(s.Recreating(kube.App{Name: "neighbour", Replicas: 1, Pools: kube.Pool(2, 77)}))
	s.WaitSizes("neighbour", 77)
	history := s.Follow()
	s.Kubectl("scale", "deployment/api", "--replicas=7")
	s.WaitHeld(97, 5)

	forceReplaceBudget(s, "maxConnections: 100")
	staysWithin(t, history, 97)
	s.Kubectl("delete", "pods", "--selector=app=neighbour")
	s.WaitRollout("api")
	s.WaitCondition(v1alpha1.ConditionReady, metav1.ConditionTrue)
}

func TestOneUnlabelledPodDoesNotLetANewcomerPastTheCapacity(t *testing.T) {
	t.Parallel()
	s := cluster.Scope(t)
	s.ApplyBudget("maxConnections: 100")
	s.Apply(s.Recreating(kube.App{Name: "api", Replicas: 1, Pools: kube.Pool(2, 79)}))
	s.WaitSizes("api", 79)
	// A ReplicaSet that has a controller is not scaled by the Deployment that comes next.
	old, holder := s.Deployment(kube.App{Name: "worker", Replicas: 1}), s.GetBudget()
	s.Apply(&appsv1.ReplicaSet{
		ObjectMeta: metav1.ObjectMeta{Name: "worker-old", OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(holder, v1alpha1.GroupVersion.WithKind("DatabaseBudget"))}},
		Spec:       appsv1.ReplicaSetSpec{Selector: old.Spec.Selector, Template: old.Spec.Template},
	})
	harness.Eventually(t, func() error { return harness.Equal("old pods", len(s.Pods("worker")), 1) })

	// The old pod counts at 18, and fills the budget.
	s.Apply(s.Deployment(kube.App{Name: "worker", Replicas: 4, Pools: kube.Pool(18, 18)}))
	s.WaitBudget(func(b *v1alpha1.DatabaseBudget) error {
		return harness.Equal("adopting", slices.ContainsFunc(b.Status.Workloads, func(w v1alpha1.WorkloadStatus) bool { return w.Adopting }), true)
	})
	// One new pod is what the old one needs to roll.
	staysWithin(t, s.Follow(), 79+18)

	s.Kubectl("delete", "replicaset", "worker-old")
	s.Kubectl("delete", "pods", "--selector=app=api")
	s.WaitSizes("worker", 18, 18, 18, 18)
	s.WaitCondition(v1alpha1.ConditionReady, metav1.ConditionTrue)
}

func TestAnOverdraftLetsPodsRollButHoldsAScaleUpBack(t *testing.T) {
	t.Parallel()
	s := cluster.Scope(t)
	s.ApplyBudget("maxConnections: 100")
	s.Apply(autoscalerOf("v2", "apps/v1", "Deployment", "api", 6))
	s.Deploy(kube.App{Name: "api", Replicas: 2, Pools: kube.Pool(5, 5)})
	s.Apply(s.Recreating(kube.App{Name: "neighbour", Replicas: 1, Pools: kube.Pool(2, 57)}))
	s.WaitSizes("neighbour", 57)
	s.ApplyBudget("maxConnections: 63")
	s.WaitCondition(v1alpha1.ConditionWithinBudget, metav1.ConditionFalse, v1alpha1.ReasonOverdraft)

	replaceOnePod(s, "api", 5, 5)
	s.Restart("api")
	s.WaitRollout("api")
	s.WaitSizes("api", 5, 5)

	history := s.Follow()
	s.Kubectl("scale", "deployment/api", "--replicas=6")
	harness.Eventually(t, func() error { return harness.Equal("pods", len(s.Pods("api")), 6) })
	staysWithin(t, history, 57+2*5)
	s.Kubectl("delete", "pods", "--selector=app=neighbour")
	s.WaitRollout("api")
}
