package integration

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/cli"
	"github.com/poolbudget/poolbudget/test/harness"
	"github.com/poolbudget/poolbudget/test/harness/controlplane"
	"github.com/poolbudget/poolbudget/test/harness/kube"
)

type pluginResult struct {
	code int
	// text is both streams.
	text string
}

func pluginFlags(on *kube.Cluster, args ...string) []string {
	return append(args, "--kubeconfig", on.Kubeconfig, "--cache-dir", on.Kubeconfig+".cache")
}

func plugin(t testing.TB, stdin string, args ...string) pluginResult {
	return pluginOn(t, cluster.Cluster, stdin, args...)
}

func pluginOn(t testing.TB, on *kube.Cluster, stdin string, args ...string) pluginResult {
	var out strings.Builder
	code := cli.Run(t.Context(), pluginFlags(on, args...), genericiooptions.IOStreams{In: strings.NewReader(stdin), Out: &out, ErrOut: &out})
	return pluginResult{code, out.String()}
}

// has checks the exit code, and looks for each phrase however it is wrapped.
func (r pluginResult) has(code int, phrases ...string) error {
	flat := strings.Join(strings.Fields(r.text), " ")
	if r.code != code || slices.ContainsFunc(phrases, func(phrase string) bool { return !strings.Contains(flat, phrase) }) {
		return fmt.Errorf("want exit %d and %q, got exit %d:\n%s", code, phrases, r.code, r.text)
	}
	return nil
}

func pluginManifest(t testing.TB, deployment *appsv1.Deployment) string {
	deployment.APIVersion, deployment.Kind = "apps/v1", "Deployment"
	text, err := yaml.Marshal(deployment)
	harness.Must(t, err)
	return string(text)
}

func TestPlanLiveShowsWhatWouldChange(t *testing.T) {
	t.Parallel()
	s := cluster.Scope(t)
	s.ApplyBudget("maxConnections: 43")
	api := kube.App{Name: "api", Replicas: 3, Pools: kube.Pool(2, 10)}
	s.Deploy(api)
	s.WaitPlan("Deployment api 4×10")
	live := func(deployment *appsv1.Deployment) pluginResult {
		return plugin(t, pluginManifest(t, deployment), "plan", "--live", "-f", "-")
	}

	scaledElsewhere := s.Deployment(api)
	scaledElsewhere.Spec.Replicas = nil
	harness.Must(t, live(scaledElsewhere).has(cli.ExitOK, "replicas 3 + surge 1", "No change"))

	worker := kube.App{Name: "worker", Replicas: 20, Pools: kube.Pool(2, 10)}
	harness.Must(t, live(s.Deployment(worker)).has(cli.ExitDoesNotFit, "/worker: replicas 12, or min 1"))
	worker.Replicas = 3
	harness.Must(t, live(s.Deployment(worker)).has(cli.ExitOK, "/api: pool size 10 → 5.", "/worker joins."))

	s.WaitPlan("Deployment api 4×10")
	s.Apply(s.Deployment(worker))
	s.WaitPlan("Deployment api 4×5", "Deployment worker 4×5")
}

func TestPlanLiveReadsConfigMapsOfTheClusterAndOfTheFiles(t *testing.T) {
	t.Parallel()
	s := cluster.Scope(t)
	s.ApplyBudget("maxConnections: 43")
	settings := func(size int) string {
		return fmt.Sprintf(`{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {SPRING_DATASOURCE_URL: "jdbc:postgresql://db/shop", SPRING_DATASOURCE_HIKARI_MAXIMUMPOOLSIZE: "%d"}}`, size)
	}
	reading := func(app kube.App) *appsv1.Deployment {
		deployment := s.Deployment(app)
		container := &deployment.Spec.Template.Spec.Containers[0]
		container.Env, container.EnvFrom = nil, []corev1.EnvFromSource{{ConfigMapRef: &corev1.ConfigMapEnvSource{LocalObjectReference: corev1.LocalObjectReference{Name: "settings"}}}}
		return deployment
	}
	s.Apply(settings(4), reading(kube.App{Name: "api", Replicas: 1, Pools: "[{size: 4}]"}))
	harness.Must(t, plugin(t, settings(400), "plan", "--live", "-n", s.Name, "-f", "-").has(cli.ExitOK, "sets the size to 400, but size is 4"))
	outsider := pluginManifest(t, reading(kube.App{Name: "search", Replicas: 8}))
	harness.Must(t, plugin(t, outsider, "plan", "--live", "-f", "-").has(cli.ExitOK, "/search is a likely PostgreSQL client of 40 connections"))
}

func TestStatusAndExplainSayWhyAPodWaits(t *testing.T) {
	t.Parallel()
	s := cluster.Scope(t)
	s.ApplyBudget("maxConnections: 25")
	s.Deploy(kube.App{Name: "api", Replicas: 2, Pools: kube.Pool(2, 10), Drain: time.Hour})
	s.WaitPlan("Deployment api 3×7")

	watched := pluginWatch(t, "status", s.Name, "--watch")
	harness.Eventually(t, func() error {
		return watched().has(cli.ExitOK, "is Ready", "Capacity 22", "Planned 21", "Held 14", "/api 3 7 2 × 7 3 × 2")
	})
	s.Kubectl("patch", "deployment/api", "--patch", `{"spec":{"template":{"spec":{"terminationGracePeriodSeconds":3600}}}}`)
	s.WaitPods("api", 3, 1)
	const why = "Waiting for 7 connections"
	harness.Eventually(t, func() error { return watched().has(cli.ExitOK, "Waiting pods", why) })

	for _, name := range []string{"deploy/api", "po/" + s.GatedPods("api")[0].Name} {
		harness.Must(t, plugin(t, "", "explain", name, "-n", s.Name).has(cli.ExitOK,
			"peak: 3 pods: replicas 2 + surge 1", "size: 7, since one more would cost 3 connections at the peak, and 1 of", why))
	}
	harness.Must(t, plugin(t, "", "explain", "deploy/apj", "-n", s.Name).has(cli.ExitError, "not found"))

	s.Kubectl("create", "role", "reader", "--verb=get,list", "--resource=pods,events")
	s.Kubectl("create", "rolebinding", "reader", "--role=reader", "--user=reader")
	harness.Eventually(t, func() error {
		return plugin(t, "", "explain", "deployment", "api", "-n", s.Name, "--as=reader").has(cli.ExitOK, "pool: 2 to 10", "draining", why, "you may not read")
	})
}

func TestExplainShowsOldPodsAndRefusedOnes(t *testing.T) {
	t.Parallel()
	s := cluster.Scope(t)
	s.ApplyBudget("maxConnections: 50")
	s.Deploy(kube.App{Name: "api", Replicas: 1})
	explain := func() pluginResult { return plugin(t, "", "explain", "deploy/api", "-n", s.Name) }
	harness.Must(t, explain().has(cli.ExitOK, "has not joined a budget"))

	old := s.Pods("api")[0].Name
	s.Apply(s.Deployment(kube.App{Name: "api", Replicas: 1, Pools: kube.Pool(2, 5), Image: kube.MissingImage}))
	harness.Eventually(t, func() error {
		return explain().has(cli.ExitOK, "size: 5, its max", old+" ready own none", "not ready 5 5")
	})

	// The event is as the ReplicaSet controller writes it while the operator is down.
	harness.Must(t, s.Client.Create(t.Context(), &corev1.Event{
		ObjectMeta:     metav1.ObjectMeta{Name: "refusal"},
		InvolvedObject: corev1.ObjectReference{Kind: "ReplicaSet", Namespace: s.Name, Name: pluginJoinedSet(s)},
		Reason:         "FailedCreate", Message: `failed calling webhook "pods.poolbudget.io"`, LastTimestamp: metav1.Now(),
	}))
	harness.Must(t, explain().has(cli.ExitOK, "A pod could not be created", "failed calling webhook"))
}

func pluginJoinedSet(s *kube.Scope) string {
	return strings.TrimSpace(s.Kubectl("get", "replicasets", "--selector", v1alpha1.BudgetLabel, "--output=jsonpath={.items[0].metadata.name}"))
}

func TestScanWithinOneNamespace(t *testing.T) {
	t.Parallel()
	s := cluster.Scope(t)
	s.Kubectl("apply", "-f", harness.Path("internal/cli/testdata/unadopted.yaml"))
	s.Kubectl("create", "role", "reader", "--verb=get,list", "--resource=deployments,cronjobs,configmaps")
	s.Kubectl("create", "rolebinding", "reader", "--role=reader", "--user=reader")
	harness.Eventually(t, func() error {
		return plugin(t, "", "scan", "-n", s.Name, "--as=reader").has(cli.ExitOK,
			"may open 134 connections", "unseen: DATABASE_URL in Secret worker", "the scan is incomplete", "horizontalpodautoscalers", "it could not be read")
	})
	harness.Must(t, plugin(t, "", "scan", "-A", "--as=reader").has(cli.ExitError, "forbidden"))
}

// pluginWatch runs a command until the test ends, and returns a function that gives its output so far.
func pluginWatch(t *testing.T, args ...string) func() pluginResult {
	out, err := os.Create(filepath.Join(t.TempDir(), "out"))
	harness.Must(t, err)
	done := make(chan struct{})
	go func() {
		defer close(done)
		cli.Run(t.Context(), pluginFlags(cluster.Cluster, args...), genericiooptions.IOStreams{Out: out, ErrOut: out})
	}()
	t.Cleanup(func() { <-done; out.Close() })
	return func() pluginResult {
		text, err := os.ReadFile(out.Name())
		harness.Must(t, err)
		return pluginResult{text: string(text)}
	}
}

// It has a control plane of its own, since it removes the webhooks.
func TestReleaseWithTheOperatorDown(t *testing.T) {
	t.Parallel()
	own, err := controlplane.Start(controlplane.Options{NoControllers: true, NoKubelet: true, Logs: "release"})
	harness.Must(t, err)
	defer own.Stop()
	create := func(name string, gates ...corev1.PodSchedulingGate) error {
		pod := &corev1.Pod{Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "app", Image: "app"}}, SchedulingGates: gates}}
		pod.Namespace, pod.Name = "default", name
		pod.Labels, pod.Annotations = map[string]string{v1alpha1.BudgetLabel: "none"}, map[string]string{v1alpha1.PoolsAnnotation: kube.Pool(3, 9)}
		return own.Client.Create(context.Background(), pod)
	}
	state := func() (text string) {
		var pods corev1.PodList
		harness.Must(t, own.Client.List(t.Context(), &pods, client.InNamespace("default")))
		for _, pod := range pods.Items {
			text += fmt.Sprint(pod.Name, pod.Spec.SchedulingGates, kube.Size(&pod), " ")
		}
		return text
	}
	harness.Must(t, create("a-protected"))
	harness.Must(t, create("b-plain"))
	harness.Must(t, create("c-queued", corev1.PodSchedulingGate{Name: "example.com/queue"}))
	budget, err := kube.Decode("{apiVersion: poolbudget.io/v1alpha1, kind: DatabaseBudget, metadata: {name: orders}, spec: {maxConnections: 20, namespaceSelector: {}}}")
	harness.Must(t, errors.Join(err, own.Apply(t.Context(), budget[0])))
	status := func() pluginResult { return pluginOn(t, own.Cluster, "", "status") }
	harness.Eventually(t, func() error { return status().has(cli.ExitOK, `"orders" is Ready`) })
	own.Managers[0].Stop(syscall.SIGKILL)
	kube.Denied(t, create("d-new"), "failed calling webhook")

	// This user may do it all, but for one pod.
	for _, command := range []string{
		"create clusterrole webhooks --verb=delete --resource=mutatingwebhookconfigurations,validatingwebhookconfigurations",
		"create clusterrole lister --verb=list --resource=pods",
		"create clusterrole patcher --verb=patch --resource=pods --resource-name=b-plain --resource-name=c-queued",
		"create clusterrolebinding webhooks --clusterrole=webhooks --user=oncall",
		"create clusterrolebinding lister --clusterrole=lister --user=oncall",
		"create clusterrolebinding patcher --clusterrole=patcher --user=oncall",
	} {
		_, err := own.Kubectl(strings.Fields(command)...)
		harness.Must(t, err)
	}
	harness.Eventually(t, func() error {
		_, err := own.Kubectl("auth", "can-i", "patch", "pods/b-plain", "--as=oncall")
		return err
	})
	if refused := pluginOn(t, own.Cluster, "", "scan", "--as=oncall"); strings.Contains(refused.text, "keda") || !strings.Contains(refused.text, "deployments") {
		t.Errorf("want a refusal that names only installed kinds, got %s", refused.text)
	}
	harness.Must(t, pluginOn(t, own.Cluster, "", "release", "--as=oncall").has(cli.ExitError, "Pods released: 2.", "releasing pod default/a-protected", "helm upgrade"))
	harness.Must(t, pluginOn(t, own.Cluster, "", "release").has(cli.ExitOK, "Pods released: 1."))
	harness.Must(t, create("d-new"))
	harness.Must(t, harness.Equal("gates and sizes", state(), "a-protected[] 3 b-plain[] 3 c-queued[{example.com/queue}] 3 d-new[] 0 "))
	harness.Must(t, status().has(cli.ExitOK, "webhooks are gone"))
	harness.Eventually(t, func() error {
		return status().has(cli.ExitOK, `"orders" is not confirmed`, "No operator has confirmed these figures for")
	})
	harness.Must(t, pluginOn(t, own.Cluster, "", "explain", "pod/b-plain").has(cli.ExitOK, "No operator has confirmed these figures for"))
}
