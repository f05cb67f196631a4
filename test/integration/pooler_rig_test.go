package integration

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/workload"
	"github.com/poolbudget/poolbudget/test/harness"
	"github.com/poolbudget/poolbudget/test/harness/kube"
	"github.com/poolbudget/poolbudget/test/harness/pgtest"
)

const includeLimits = "%include users.ini"

// poolerRig is a pooler named main. Real PgBouncers listen on its stand-in pods' addresses.
type poolerRig struct {
	*kube.Scope
	port int
	db   *pgtest.Postgres
}

func newPoolerRig(t *testing.T) *poolerRig {
	t.Helper()
	t.Parallel()
	return poolerRigIn(cluster.DatabaseScope(t))
}

func poolerRigIn(s *kube.Scope) *poolerRig {
	r := &poolerRig{Scope: s, port: harness.FreePort()}
	r.setSecret(map[string]string{"password": pgtest.ConsolePassword + "\n"})
	return r
}

func (r *poolerRig) setSecret(data map[string]string) {
	secret := &corev1.Secret{StringData: map[string]string{"username": pgtest.ConsoleUser}}
	secret.Name = "console"
	maps.Copy(secret.StringData, data)
	r.Apply(secret)
}

// spec is a budget of 30 connections, whose pooler has these further fields.
func (r *poolerRig) spec(fields string) string {
	return fmt.Sprintf(`
maxConnections: 33
poolers:
- {name: main, namespace: $SCOPE, port: %d, consoleSecretRef: {name: console}, maxClientConnections: 100, %s}`, r.port, fields)
}

func (r *poolerRig) managed(users string) string {
	return r.spec(`version: "1.24", configMap: limits, users: [` + users + "]")
}

func poolerDeployment(s *kube.Scope, pooler string, replicas int32) *appsv1.Deployment {
	deployment := s.Deployment(kube.App{Name: "pgbouncer", Replicas: replicas})
	deployment.Spec.Template.Labels[v1alpha1.BudgetLabel] = s.Name
	deployment.Spec.Template.Annotations[v1alpha1.PoolerAnnotation] = pooler
	return deployment
}

func (r *poolerRig) deploy(replicas int32) []corev1.Pod {
	r.T.Helper()
	r.Apply(poolerDeployment(r.Scope, "main", replicas))
	return r.WaitPods("pgbouncer", int(replicas), 0)
}

func (r *poolerRig) configMap() (*corev1.ConfigMap, error) {
	var configMap corev1.ConfigMap
	return &configMap, r.Client.Get(context.Background(), client.ObjectKey{Name: "limits"}, &configMap)
}

func (r *poolerRig) file() string {
	configMap, _ := r.configMap() // A missing one reads as empty.
	return configMap.Data["users.ini"]
}

// serve starts a pod's PgBouncer. Its copy of the file is updated only when the pod is annotated, as by a kubelet.
func (r *poolerRig) serve(pod corev1.Pod, options pgtest.PgBouncerOptions) *pgtest.PgBouncer {
	r.T.Helper()
	if r.db == nil {
		r.db = pgtest.Start(r.T, pgtest.Options{})
	}
	options.Host, options.Port = pod.Status.PodIP, r.port
	files := map[string][]byte{"users.ini": []byte(r.file())}
	maps.Copy(files, options.Files)
	options.Files = files
	bouncer := pgtest.StartPgBouncer(r.T, r.db, options)

	var volume sync.WaitGroup
	r.T.Cleanup(volume.Wait)
	synced, path := "", filepath.Join(bouncer.Folder, "users.ini")
	volume.Go(func() {
		wait.UntilWithContext(r.T.Context(), func(ctx context.Context) {
			var now corev1.Pod
			if r.Client.Get(ctx, client.ObjectKeyFromObject(&pod), &now) != nil || now.Annotations[v1alpha1.SyncAnnotation] == synced {
				return
			}
			if os.WriteFile(path+".new", []byte(r.file()), 0o600) == nil && os.Rename(path+".new", path) == nil {
				synced = now.Annotations[v1alpha1.SyncAnnotation]
			}
		}, 200*time.Millisecond)
	})
	return bouncer
}

func poolerGrant(pod *corev1.Pod) (connections int) {
	for _, charge := range workload.ReadPod(pod).Grant {
		connections += charge.Connections
	}
	return connections
}

func (r *poolerRig) grants(pod corev1.Pod, want int) func() error {
	return func() error {
		if err := r.Client.Get(context.Background(), client.ObjectKeyFromObject(&pod), &pod); err != nil {
			return err
		}
		return harness.Equal("the grant of "+pod.Name, poolerGrant(&pod), want)
	}
}
