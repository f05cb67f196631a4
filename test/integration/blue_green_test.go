package integration

import (
	"fmt"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/test/harness"
	"github.com/poolbudget/poolbudget/test/harness/kube"
)

// blueGreen plays Argo's controller for a Rollout of an app.
type blueGreen struct {
	*kube.Scope
	app kube.App
}

const revisionLabel = "rollouts-pod-template-hash"

func newBlueGreen(t *testing.T, budget string, replicas int32, pools string) *blueGreen {
	t.Helper()
	s := cluster.Scope(t)
	s.ApplyBudget(budget)
	installCRDs(s, "testdata/argo.yaml")
	return &blueGreen{s, kube.App{Name: "app", Replicas: replicas, Pools: pools, Drain: 2 * time.Second}}
}

func (b *blueGreen) manifest(fields string) string {
	return argoRollout(int(b.app.Replicas), "template: "+asJSON(b.T, b.Template(b.app)), "blueGreen: {activeService: app, "+fields+"}")
}

func (b *blueGreen) create(revision string) {
	b.T.Helper()
	template := b.Template(b.app)
	template.Labels[revisionLabel] = revision
	b.Apply(&appsv1.ReplicaSet{
		ObjectMeta: metav1.ObjectMeta{Name: "app-" + revision, Labels: template.Labels, OwnerReferences: controlledBy(b.Scope, b.manifest(""))},
		Spec:       appsv1.ReplicaSetSpec{Replicas: &b.app.Replicas, Selector: &metav1.LabelSelector{MatchLabels: template.Labels}, Template: template},
	})
}

func (b *blueGreen) promote(revision string) {
	b.T.Helper()
	b.Kubectl("patch", "rollout", "app", "--type=merge", "--patch",
		fmt.Sprintf(`{"status":{"stableRS":%q,"blueGreen":{"activeSelector":%[1]q}}}`, revision))
}

// waitRevision waits until a revision has no other pods than so many running and so many gated ones.
func (b *blueGreen) waitRevision(revision string, running, gated int) {
	b.T.Helper()
	harness.Eventually(b.T, func() error {
		var got [3]int
		for _, pod := range b.Pods("app") {
			switch {
			case pod.Labels[revisionLabel] != revision:
			case pod.Status.Phase == corev1.PodRunning && pod.DeletionTimestamp == nil:
				got[0]++
			case kube.Gated(&pod):
				got[1]++
			default:
				got[2]++
			}
		}
		return harness.Equal("running, gated and other pods of "+revision, got, [3]int{running, gated})
	})
}

func TestBlueGreenPeaksAtThreeSets(t *testing.T) {
	t.Parallel()
	b := newBlueGreen(t, "maxConnections: 100", 2, kube.Pool(4, 4))
	b.Apply(b.manifest(""))
	b.WaitPlan("Rollout app 6×4")
	b.Apply(b.manifest("scaleDownDelayRevisionLimit: 0"))
	b.WaitPlan("Rollout app 4×4")
	b.Apply(b.manifest("scaleDownDelayRevisionLimit: 0, postPromotionAnalysis: {templates: [{templateName: smoke}]}"))
	b.WaitPlan("Rollout app 6×4")
}

func TestTheActiveRevisionsPodsStartBeforeOlderPreviewPods(t *testing.T) {
	t.Parallel()
	b := newBlueGreen(t, "maxConnections: 27", 2, kube.Pool(4, 4))
	b.Apply(b.manifest(""))
	// The first two wait out their delay, and with the third they fill the budget.
	for _, revision := range []string{"v1", "v2", "v3"} {
		b.create(revision)
		b.waitRevision(revision, 2, 0)
		b.promote(revision)
	}
	b.create("v4")
	b.WaitHeld(24, 2)

	b.Kubectl("delete", "pods", "--selector="+revisionLabel+"=v3")
	b.waitRevision("v3", 2, 0)
	b.waitRevision("v4", 0, 2)

	b.Kubectl("scale", "replicaset/app-v1", "--replicas=0")
	b.waitRevision("v4", 2, 0)
}

func TestNoRevisionLosesItsLastReadyPod(t *testing.T) {
	t.Parallel()
	b := newBlueGreen(t, "maxConnections: 33", 1, kube.Pool(2, 10))
	b.Apply(b.manifest(""))
	b.create("v1")
	b.WaitSizes("app", 10)
	b.promote("v1")
	b.create("v2")
	b.WaitSizes("app", 10, 10)
	history := b.Follow()

	b.Apply(b.Recreating(kube.App{Name: "worker", Replicas: 1, Pools: kube.Pool(24, 24)}))
	// The operator may first wait two minutes for Argo to remove one of the two.
	harness.Within(t, 3*time.Minute, func() error {
		harness.Must(t, history.NoEvictions())
		return harness.Equal("Stalled", meta.IsStatusConditionTrue(b.GetBudget().Status.Conditions, v1alpha1.ConditionStalled), true)
	})
	stalled := b.WaitCondition(v1alpha1.ConditionStalled, metav1.ConditionTrue, v1alpha1.ReasonReplacementNeeded)
	kube.Says(t, stalled.Message, "Pod "+b.Name+"/app-v", "ready pod")
	harness.Consistently(t, 3*time.Second, history.NoEvictions)
}
