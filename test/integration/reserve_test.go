package integration

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/test/harness"
	"github.com/poolbudget/poolbudget/test/harness/kube"
)

func TestAWideJobQueuesInsideItsReserve(t *testing.T) {
	t.Parallel()
	s := cluster.Scope(t)
	s.ApplyBudget("maxConnections: 100\nreserves: {named: [{name: batch, connections: 10}]}")
	changes, err := cluster.Client.Watch(t.Context(), &corev1.PodList{}, client.InNamespace(s.Name))
	harness.Must(t, err)
	defer changes.Stop()
	app := kube.App{Name: "export", Pools: "- {size: 5, reserve: batch}", RunFor: 200 * time.Millisecond}
	s.Apply(&batchv1.Job{ObjectMeta: metav1.ObjectMeta{Name: app.Name}, Spec: jobSpec(s, app, 30, 30)})

	// The watch shows every state that the pods pass through.
	live, finished, most := map[types.UID]bool{}, map[types.UID]bool{}, 0
	for deadline := time.After(harness.Timeout); len(finished) < 30; most = max(most, len(live)) {
		var change watch.Event
		select {
		case change = <-changes.ResultChan():
		case <-deadline:
		}
		switch pod, isPod := change.Object.(*corev1.Pod); {
		case !isPod:
			t.Fatalf("the watch ended with %d pods finished: %v", len(finished), change)
		case pod.Status.Phase == corev1.PodSucceeded:
			delete(live, pod.UID)
			finished[pod.UID] = true
		case !kube.Gated(pod):
			live[pod.UID] = true
		}
	}
	harness.Must(t, harness.Equal("most pods at once", most, 2))
	s.Kubectl("wait", "--for=condition=Complete", "job/export", "--timeout=2m")
	harness.Must(t, harness.Equal("floor", s.GetBudget().Status.Floor, 0))
}

func TestAHelmMigrationHookStartsAtOnceOnAFullBudget(t *testing.T) {
	t.Parallel()
	s := cluster.Scope(t)
	s.ApplyBudget("maxConnections: 28\nreserves: {named: [{name: migrations, connections: 5}]}")
	deployment := s.Deployment(kube.App{Name: "api", Replicas: 2, Pools: kube.Pool(4, 15)})
	deployment.TypeMeta = metav1.TypeMeta{APIVersion: "apps/v1", Kind: "Deployment"}
	deployment.Spec.Strategy.Type = "Recreate"
	hook := &batchv1.Job{
		TypeMeta:   metav1.TypeMeta{APIVersion: "batch/v1", Kind: "Job"},
		ObjectMeta: metav1.ObjectMeta{Name: "migrate", Annotations: map[string]string{"helm.sh/hook": "pre-upgrade"}},
		Spec:       jobSpec(s, kube.App{Name: "migrate", Pools: "- {size: 5, reserve: migrations}", RunFor: time.Millisecond}, 1, 1),
	}
	chart := t.TempDir()
	harness.Must(t, os.Mkdir(filepath.Join(chart, "templates"), 0o755))
	for name, content := range map[string]string{
		"Chart.yaml":             "{apiVersion: v2, name: shop, version: 1.0.0}",
		"templates/api.yaml":     asJSON(t, deployment),
		"templates/migrate.yaml": asJSON(t, hook),
	} {
		harness.Must(t, os.WriteFile(filepath.Join(chart, name), []byte(content), 0o644))
	}
	release := func() string {
		_, err := cluster.Helm("upgrade", "--install", "shop", chart, "--namespace", s.Name, "--timeout", harness.Timeout.String())
		harness.Must(t, err)
		s.WaitBudget(func(b *v1alpha1.DatabaseBudget) error {
			return harness.Equal("capacity, planned and held", [3]int64{b.Status.Capacity, b.Status.Planned, b.Status.Held}, [3]int64{20, 20, 20})
		})
		var pods []string
		for _, pod := range s.WaitPods("api", 2, 0) {
			harness.Must(t, harness.Equal("size", kube.Size(&pod), 10))
			pods = append(pods, pod.Name)
		}
		return strings.Join(pods, " ")
	}

	before := release()
	harness.Must(t, harness.Equal("the pods after the hook", release(), before))
	harness.Must(t, harness.Equal("the hook's pod", s.Pods("migrate")[0].Status.Phase, corev1.PodSucceeded))
	for _, event := range s.Events() {
		if strings.HasPrefix(event, "Waiting") {
			t.Error(event)
		}
	}
}
