package integration

import (
	"errors"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolbudget/poolbudget/test/harness"
	"github.com/poolbudget/poolbudget/test/harness/kube"
)

// addSidecars does what a service mesh's webhook does.
func addSidecars(pod *corev1.Pod) {
	pod.Spec.Containers[0].Env = append([]corev1.EnvVar{{Name: "MESH", Value: "on"}}, pod.Spec.Containers[0].Env...)
	pod.Spec.Containers = append(pod.Spec.Containers, corev1.Container{Name: "proxy", Image: kube.BusyboxImage, EnvFrom: []corev1.EnvFromSource{
		{SecretRef: &corev1.SecretEnvSource{LocalObjectReference: corev1.LocalObjectReference{Name: "mesh"}}},
	}})
	pod.Spec.InitContainers = append(pod.Spec.InitContainers, corev1.Container{Name: "setup", Image: kube.BusyboxImage})
}

func TestInjectionSurvivesAWebhookThatAddsSidecars(t *testing.T) {
	t.Parallel()
	// Webhooks run in the order of their names.
	t.Run("before the operator's", func(t *testing.T) { injectBesideMesh(t, "a") })
	t.Run("after the operator's", func(t *testing.T) { injectBesideMesh(t, "z") })
}

func injectBesideMesh(t *testing.T, namePrefix string) {
	s := cluster.Scope(t)
	s.ApplyBudget("maxConnections: 100")
	s.AddWebhook("Mutating", namePrefix+"-$SCOPE", `{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}`, kube.EditsPods(addSidecars))
	harness.Eventually(t, func() error {
		probe := s.Pod(kube.App{Name: "probe"})
		return errors.Join(s.Client.Create(t.Context(), probe, client.DryRunAll), harness.Equal("containers", len(probe.Spec.Containers), 2))
	})

	s.Deploy(kube.App{
		Name: "api", Replicas: 1, URL: "postgres://db/shop?sslmode=require",
		Pools: "- {driver: pgxpool, min: 2, max: 7}\n- {min: 1, max: 3, env: {JOBS_POOL: $(SIZE)}}",
	})
	pod := s.Pods("api")[0]
	app := variablesOf(&pod, &pod.Spec.Containers[0])
	harness.Must(t, harness.Equal("DATABASE_URL", app["DATABASE_URL"], "postgres://db/shop?sslmode=require&pool_max_conns=7"))
	harness.Must(t, harness.Equal("MESH", app["MESH"], "on"))
	harness.Must(t, harness.Equal("distinct names", len(app), len(pod.Spec.Containers[0].Env)))
	harness.Must(t, harness.Equal("gates", len(pod.Spec.SchedulingGates), 0))
	for _, sidecar := range []corev1.Container{pod.Spec.Containers[1], pod.Spec.InitContainers[0]} {
		seen := variablesOf(&pod, &sidecar)
		harness.Must(t, harness.Equal(sidecar.Name, [2]string{seen["JOBS_POOL"], seen["DATABASE_URL"]}, [2]string{"3", ""}))
	}
}
