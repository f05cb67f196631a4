package integration

import (
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/workload"
	"github.com/poolbudget/poolbudget/test/harness"
	"github.com/poolbudget/poolbudget/test/harness/kube"
	"github.com/poolbudget/poolbudget/test/harness/pgtest"
)

func (r *poolerRig) waitFile(part string) {
	r.T.Helper()
	harness.Eventually(r.T, func() error {
		if file := r.file(); !strings.Contains(file, part) {
			return fmt.Errorf("want %q in the file:\n%s", part, file)
		}
		return nil
	})
}

func TestPoolerFileComesFirstAndOutlivesTheBudget(t *testing.T) {
	r := newPoolerRig(t)
	spec := r.managed("{name: app, min: 2, max: 6, poolMode: session}") + "\ntimeouts: {request: 30s}"
	r.ApplyBudget(spec)
	r.waitFile("app = pool_size=2 max_user_connections=2 pool_mode=session\n")

	pod := r.deploy(1)[0]
	const planned = "app = pool_size=6 "
	configMap, err := r.configMap()
	harness.Must(t, err)
	kube.Says(t, configMap.Data["users.ini"], planned)
	harness.Must(t, harness.Equal("written first", workload.ParseVersion(configMap.ResourceVersion) < workload.ParseVersion(pod.ResourceVersion), true))
	bouncer := r.serve(pod, pgtest.PgBouncerOptions{Ini: includeLimits})
	r.WaitShares("app=6")

	t.Log("An edit is undone, in the pods too.")
	r.Kubectl("patch", "configmap/limits", "--patch", `{"data": {"users.ini": "[users]\napp = pool_size=99\n"}}`)
	r.waitFile(planned)
	harness.Eventually(t, func() error { return harness.Equal("reloaded", strings.Contains(bouncer.Log(), "RELOAD"), true) })
	r.Kubectl("delete", "configmap/limits")
	r.waitFile(planned)
	r.WaitShares("app=6")

	r.Kubectl("delete", "deployment/pgbouncer")
	r.WaitPlan()
	r.ApplyBudget("maxConnections: 33")
	r.WaitBudget(func(b *v1alpha1.DatabaseBudget) error {
		return harness.Equal("PoolersInSync", meta.FindStatusCondition(b.Status.Conditions, v1alpha1.ConditionPoolersInSync), nil)
	})
	r.Kubectl("delete", "databasebudget", r.Name)
	harness.Consistently(t, time.Second, func() error { return harness.Equal("kept", strings.Contains(r.file(), planned), true) })

	t.Log("A budget of the same name takes it up again.")
	r.ApplyBudget(r.managed("{name: app, size: 4}"))
	r.deploy(1)
	kube.Says(t, r.file(), "app = pool_size=4 max_user_connections=4\n")
}

func TestPoolerLeavesAnothersConfigMapAlone(t *testing.T) {
	r := newPoolerRig(t)
	theirs := &corev1.ConfigMap{Data: map[string]string{"users.ini": "; mine"}}
	theirs.Name = "limits"
	r.Apply(theirs)
	r.ApplyBudget(r.managed("{name: app, size: 2}"))
	r.WaitPoolers(v1alpha1.ReasonConfigMapNotOwned, r.Name+"/limits was not created by the operator")
	r.deploy(1)

	r.Kubectl("annotate", "configmap/limits", "poolbudget.io/written-for=other/main")
	r.ApplyBudget(r.managed("{name: app, size: 3}"))
	r.WaitPoolers(v1alpha1.ReasonConfigMapNotOwned, `was written for "other/main"`)
	harness.Must(t, harness.Equal("the file", r.file(), "; mine"))

	t.Log("Handed over but immutable, it is reported, and still holds no pod back.")
	r.Kubectl("patch", "configmap/limits", "--patch", `{"immutable": true}`)
	r.Kubectl("annotate", "--overwrite", "configmap/limits", "poolbudget.io/written-for="+r.Name+"/main")
	r.WaitPoolers(v1alpha1.ReasonWriteFailed, "immutable")
	r.deploy(2)

	r.Kubectl("delete", "configmap/limits")
	r.waitFile("app = pool_size=3 ")
}

func TestPoolerOutsideTheDatabaseNamespacesIsTold(t *testing.T) {
	t.Parallel()
	r := poolerRigIn(cluster.Scope(t))
	r.ApplyBudget(r.managed("{name: app, size: 2}"))
	r.WaitPoolers(v1alpha1.ReasonNamespaceNotAllowed, r.Name, "databaseNamespaces")
	r.deploy(1)
	harness.Must(t, harness.Equal("the file", r.file(), ""))
}

func TestPoolerIsNotLimitedInObserveMode(t *testing.T) {
	r := newPoolerRig(t)
	spec := r.managed("{name: app, min: 2, max: 20}")
	r.ApplyBudget(spec + "\nmode: Observe")
	r.waitFile("[users]\npoolbudget.revision")
	pod := r.deploy(1)[0]
	bouncer := r.serve(pod, pgtest.PgBouncerOptions{Ini: includeLimits})
	r.WaitPoolers(v1alpha1.ReasonInSync, "only observed")
	harness.Must(t, harness.Equal("limited or reloaded", strings.Contains(r.file(), "app") || strings.Contains(bouncer.Log(), "RELOAD"), false))

	r.ApplyBudget(spec)
	r.WaitShares("app=15")
	harness.Eventually(t, r.grants(pod, 15))

	t.Log("Back in Observe mode the file stays as it is, also once its owner has edited it.")
	file, reloads := r.file(), strings.Count(bouncer.Log(), "RELOAD")
	r.ApplyBudget(r.managed("{name: app, size: 3}") + "\nmode: Observe")
	r.WaitPoolers(v1alpha1.ReasonInSync, "keeps its last shares", "empty users.ini in ConfigMap "+r.Name+"/limits")
	harness.Must(t, harness.Equal("the file", r.file(), file))
	r.Kubectl("patch", "configmap/limits", "--patch", `{"data": {"users.ini": "; mine"}}`)
	r.WaitPoolers(v1alpha1.ReasonInSync, "only observed.")
	harness.Must(t, harness.Equal("the file", r.file(), "; mine"))
	harness.Must(t, harness.Equal("RELOADs", strings.Count(bouncer.Log(), "RELOAD"), reloads))
	r.Kubectl("delete", "configmap/limits")
	r.waitFile("[users]\npoolbudget.revision")

	r.ApplyBudget(r.managed("{name: app, size: 3}"))
	r.WaitShares("app=3")
}
