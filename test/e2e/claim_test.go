package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/test/harness"
	"github.com/poolbudget/poolbudget/test/harness/kube"
	"github.com/poolbudget/poolbudget/test/harness/pgtest"
)

func TestRunningWorkloadsJoinThroughClaims(t *testing.T) {
	t.Parallel()
	db, s := pgtest.Start(t, pgtest.Options{}), cluster.Scope(t)
	app := func(name string) kube.App {
		db.Exec("CREATE ROLE " + name + " LOGIN")
		return kube.App{Name: name, Replicas: 1, URL: db.URL(name), Env: map[string]string{"POOL_SIZE": "7"}}
	}
	api, nightly, connect := app("api"), app("nightly"), app("connect")
	nightly.RunFor = time.Hour
	// The test stands for another operator, whose object is a ConfigMap.
	owner := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "connect"}}
	harness.Must(t, s.Client.Create(t.Context(), owner))
	connectPod := func(number int) *corev1.Pod {
		pod := s.Pod(connect)
		pod.Name, pod.OwnerReferences = fmt.Sprint("connect-", number), []metav1.OwnerReference{*metav1.NewControllerRef(owner, corev1.SchemeGroupVersion.WithKind("ConfigMap"))}
		return pod
	}
	s.Apply(s.CronJob(nightly), connectPod(0))
	s.Deploy(api)
	s.WaitSizes("connect", 0)
	opens := func(role string, connections int) {
		t.Helper()
		harness.Eventually(t, func() error { return harness.Equal("connections of "+role, db.Connections(role), connections) })
	}
	generations := func() string {
		return s.Kubectl("get", "deployments,cronjobs", "--output=jsonpath={..metadata.generation}")
	}
	before, apiStays, connectStays := generations(), undisturbed(s, "api"), undisturbed(s, "connect")

	s.ApplyBudget("maxConnections: 33")
	s.Apply(kube.Claim("api", kube.Pools(2, 7)), kube.Claim("nightly", kube.Pools(3, 3)), kube.Claim("connect", "maxPods: 2, "+kube.Pools(6, 7)))
	s.WaitPlan("Deployment api 2×7", "ConfigMap connect 2×6", "CronJob nightly 1×3")
	s.WaitClaim("api", v1alpha1.ReasonGuaranteed, kube.Holds(1, 7))
	s.WaitClaim("connect", v1alpha1.ReasonGuaranteed, kube.Holds(1, 7))
	harness.Must(t, harness.Equal("generations", generations(), before))
	apiStays()
	connectStays()

	t.Log("Their next pods are sized, counted and gated.")
	s.Kubectl("create", "job", "--from=cronjob/nightly", "nightly-now")
	s.Apply(connectPod(1))
	opens("nightly", 3)
	opens("connect", 7+6)
	s.Apply(connectPod(2))
	s.WaitEvent("WaitingForConnections connect-2")
	s.Kubectl("delete", "pod/connect-2")

	t.Log("A rollback to the revision from before the claim stays in the budget.")
	s.Apply(kube.Claim("api", kube.Pools(2, 5)))
	s.Restart("api")
	s.WaitRollout("api")
	s.Kubectl("rollout", "undo", "deployment/api")
	s.WaitRollout("api")
	s.WaitSizes("api", 5)
	opens("api", 5)

	t.Log("In an emergency, one command gives it a larger pool.")
	raised, err := harness.Output(cluster.Command(harness.Path("bin/kubectl-poolbudget"), "raise", "deployment/api", "--namespace", s.Name, "--min", "7"))
	harness.Must(t, err)
	kube.Says(t, strings.Join(strings.Fields(raised), " "), "is restarting")
	opens("api", 7)
	harness.Must(t, harness.Equal("refusals", db.Refusals(), 0))
}

// claimed leaves a claim for pods with the label app=claimed in force.
func claimed(s *kube.Scope) *corev1.Pod {
	s.Apply(kube.Claim("claimed", kube.Pools(1, 1)))
	s.WaitClaim("claimed", v1alpha1.ReasonNothingSelected)
	return s.Pod(kube.App{Name: "claimed"})
}

// noDrift ends the test if the claims' webhook configurations differ from what Helm would apply.
func noDrift(t *testing.T) {
	t.Helper()
	manifest, err := cluster.Helm("get", "manifest", "poolbudget", "--namespace", kube.OperatorNamespace)
	harness.Must(t, err)
	var configurations []string
	for document := range strings.SplitSeq(manifest, "\n---\n") {
		if strings.Contains(document, "WebhookConfiguration\nmetadata:\n  name: poolbudget-claims") {
			configurations = append(configurations, document)
		}
	}
	harness.Must(t, harness.Equal("webhook configurations in the release", len(configurations), 2))
	diff := cluster.Command(harness.Tool("kubernetes", "kubectl"), "diff", "--server-side", "--field-manager=drift", "--filename=-")
	diff.Stdin = strings.NewReader(strings.Join(configurations, "\n---\n"))
	_, err = harness.Output(diff)
	harness.Must(t, err)
}
