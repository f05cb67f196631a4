package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/test/harness"
	"github.com/poolbudget/poolbudget/test/harness/kube"
	"github.com/poolbudget/poolbudget/test/harness/pgtest"
)

func TestUnlabelledWorkloadsAreUntouched(t *testing.T) {
	t.Parallel()
	db, s := pgtest.Start(t, pgtest.Options{}), cluster.Scope(t)
	s.ApplyBudget("maxConnections: 4")
	app := kube.App{Name: "plain", Replicas: 1, URL: db.URL(pgtest.App), Env: map[string]string{"POOL_SIZE": "5"}}
	if warnings := s.Apply(s.Deployment(app)); len(warnings) > 0 {
		t.Errorf("got the warnings %q", warnings)
	}
	s.WaitRollout("plain")

	pod, template := s.Pods("plain")[0], s.Template(app)
	if len(pod.Annotations) > 0 || !equality.Semantic.DeepEqual(pod.Spec.Containers[0].Env, template.Spec.Containers[0].Env) {
		t.Errorf("the pod was changed: annotations %v, env %v", pod.Annotations, pod.Spec.Containers[0].Env)
	}
	harness.Must(t, harness.Equal("connections", db.Connections(pgtest.App), 5))
}

func TestOperatorDown(t *testing.T) {
	db, stuck, s := pgtest.Start(t, pgtest.Options{}), stuckAtTheGate(t), cluster.Scope(t)
	s.ApplyBudget("maxConnections: 100")
	claimedPod := claimed(s)
	noDrift(t)
	restoreOperatorAfter(t)
	stopOperator(t)
	defer scaleOperator(t, 2)

	t.Log("Unlabelled workloads deploy, scale and roll.")
	s.Deploy(kube.App{Name: "plain", Replicas: 1, URL: db.URL(pgtest.App)})
	_, err := s.Scale("plain", 2)
	harness.Must(t, err)
	s.Restart("plain")
	s.WaitRollout("plain")

	t.Log("A labelled one is accepted, and its pods are held back.")
	s.Apply(s.Deployment(kube.App{Name: "late", Replicas: 1, Pools: kube.Pool(2, 2), URL: db.URL(pgtest.App)}))
	harness.Eventually(t, func() error {
		events := s.Events()
		if !slices.ContainsFunc(events, func(event string) bool { return strings.Contains(event, "failed calling webhook") }) {
			return fmt.Errorf("no pod was refused: %q", events)
		}
		return nil
	})
	harness.Must(t, harness.Equal("labelled pods", len(s.Pods("late")), 0))
	s.Refuse(claimedPod, "failed calling webhook")

	t.Log("One command gets both new and waiting pods started.")
	releaseWithPlugin(t)
	s.WaitRollout("late")
	stuck.WaitRollout("api")
	s.Apply(claimedPod)
}

func TestFailOpenStartsPodsAndCountsThemLater(t *testing.T) {
	db, s := pgtest.Start(t, pgtest.Options{}), cluster.Scope(t)
	s.ApplyBudget("maxConnections: 100")
	restoreOperatorAfter(t)
	claimedPod := claimed(s)
	harness.Must(t, cluster.InstallChart("--set=podWebhook.failurePolicy=Ignore"))
	harness.Eventually(t, func() error {
		policy := s.Kubectl("get", "mutatingwebhookconfiguration/poolbudget-claims", "--output=jsonpath={.webhooks[0].failurePolicy}")
		return harness.Equal("the failure policy for claimed pods", policy, "Ignore")
	})
	stopOperator(t)
	defer scaleOperator(t, 2)

	_, err := s.DryRun(claimedPod)
	harness.Must(t, err)
	s.Deploy(kube.App{Name: "api", Replicas: 2, Pools: kube.Pool(2, 8), URL: db.URL(pgtest.App), Env: map[string]string{"POOL_SIZE": "5"}})
	if slices.ContainsFunc(s.Pods("api"), func(pod corev1.Pod) bool { return kube.Size(&pod) != 0 }) {
		t.Error("a pod was sized with no operator running")
	}
	harness.Must(t, harness.Equal("connections at the template's size", db.Connections(pgtest.App), 10))

	check := undisturbed(s, "api")
	scaleOperator(t, 2)
	s.WaitBudget(func(budget *v1alpha1.DatabaseBudget) error {
		return harness.Equal("held by 2 pods at their max", budget.Status.Held, 16)
	})
	check()
}
