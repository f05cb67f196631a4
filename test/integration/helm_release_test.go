package integration

import (
	"os"
	"path/filepath"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/poolbudget/poolbudget/test/harness"
	"github.com/poolbudget/poolbudget/test/harness/kube"
)

func TestAHelmReleaseWithAnOverBudgetAutoscalerFails(t *testing.T) {
	t.Parallel()
	// Helm installs Deployments before autoscalers, and hooks before either.
	for order, c := range map[string]struct{ annotations, refused string }{
		"deployment first": {"{}", "autoscalers.poolbudget.io"},
		"autoscaler first": {"{helm.sh/hook: pre-install}", "workloads.poolbudget.io"},
	} {
		t.Run(order, func(t *testing.T) {
			s := cluster.Scope(t)
			s.ApplyBudget("maxConnections: 23")
			deployment := s.Deployment(kube.App{Name: "api", Replicas: 1, Pools: kube.Pool(4, 15)})
			deployment.APIVersion, deployment.Kind = "apps/v1", "Deployment"
			manifest, err := yaml.Marshal(deployment)
			harness.Must(t, err)
			chart := t.TempDir()
			harness.Must(t, os.Mkdir(filepath.Join(chart, "templates"), 0o700))
			for name, text := range map[string]string{
				"Chart.yaml":                "{apiVersion: v2, name: shop, version: 1.0.0}",
				"templates/deployment.yaml": string(manifest),
				"templates/autoscaler.yaml": `
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: api, annotations: ` + c.annotations + `}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: api}
  maxReplicas: 8`,
			} {
				harness.Must(t, os.WriteFile(filepath.Join(chart, name), []byte(text), 0o600))
			}

			_, err = cluster.Helm("install", "shop", chart, "--namespace", s.Name)
			kube.Denied(t, err, c.refused, "at least 40 connections", "maxReplicas 8 + surge 2", "It would fit with maxReplicas 4")
		})
	}
}
