package integration

import (
	"fmt"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/poolbudget/poolbudget/test/harness"
	"github.com/poolbudget/poolbudget/test/harness/kube"
)

func autoscalerOf(version, apiVersion, kind, name string, maxReplicas int) string {
	return fmt.Sprintf(`
apiVersion: autoscaling/%s
kind: HorizontalPodAutoscaler
metadata: {name: %s}
spec:
  scaleTargetRef: {apiVersion: %s, kind: %s, name: %[2]s}
  maxReplicas: %[5]d`, version, name, apiVersion, kind, maxReplicas)
}

func surging(deployment *appsv1.Deployment, maxSurge string) *appsv1.Deployment {
	deployment.Spec.Strategy.RollingUpdate = &appsv1.RollingUpdateDeployment{MaxSurge: new(intstr.Parse(maxSurge))}
	return deployment
}

// With 20 connections, this takes 12 at its peak of 3 pods.
var admittedApp = kube.App{Name: "api", Replicas: 2, Pools: kube.Pool(4, 15)}

// overBudgetChanges each take admittedApp past 20 connections.
var overBudgetChanges = map[string]struct {
	// manifest is nil for kubectl scale.
	manifest func(*kube.Scope) any
	says     []string
}{
	"deployment": {
		func(s *kube.Scope) any {
			return s.Deployment(kube.App{Name: "worker", Replicas: 2, Pools: kube.Pool(3, 5)})
		},
		[]string{"/worker does not fit", "at least 9 connections (3 pods × 3: replicas 2 + surge 1)", "8 of 20 are free", "min 2", "maxConnections 24"},
	},
	"scale": {nil, []string{"/api does not fit", "at least 28 connections (7 pods × 4: replicas 5 + surge 2)", "replicas 4"}},
	"hpa v2": {
		func(*kube.Scope) any { return autoscalerOf("v2", "apps/v1", "Deployment", "api", 5) },
		[]string{`HPA "api" maxReplicas 5 + surge 2`, "maxReplicas 4"},
	},
	"hpa v1": {
		func(*kube.Scope) any { return autoscalerOf("v1", "apps/v1", "Deployment", "api", 5) },
		[]string{`HPA "api" maxReplicas 5 + surge 2`},
	},
	"surge": {
		func(s *kube.Scope) any { return surging(s.Deployment(admittedApp), "4") },
		[]string{"at least 24 connections (6 pods × 4: replicas 2 + surge 4)", "maxSurge 3"},
	},
}

func TestEnforceRejectsWhatDoesNotFit(t *testing.T) {
	t.Parallel()
	s := cluster.Scope(t)
	s.ApplyBudget("maxConnections: 23")
	s.Apply(s.Deployment(admittedApp))
	s.WaitPlan("Deployment api 3×6")
	for _, change := range overBudgetChanges {
		if change.manifest != nil {
			s.Refuse(change.manifest(s), change.says...)
			continue
		}
		for _, dryRun := range []string{"server", "none"} {
			_, err := s.TryKubectl("scale", "deployment/api", "--replicas=5", "--dry-run="+dryRun)
			kube.Denied(t, err, change.says...)
		}
	}

	// Neither the refusals nor an accepted dry run have taken any room.
	worker := kube.App{Name: "worker", Replicas: 1, Pools: kube.Pool(4, 4)}
	_, err := s.DryRun(s.Deployment(kube.App{Name: "rival", Replicas: 1, Pools: worker.Pools}))
	harness.Must(t, err)
	kube.Says(t, strings.Join(s.Apply(s.Deployment(worker)), "\n"), "shrink")
	s.WaitPlan("Deployment api 3×4", "Deployment worker 2×4")
}

func TestWarnAndObservePassWhatDoesNotFit(t *testing.T) {
	t.Parallel()
	for _, mode := range []string{"Warn", "Observe"} {
		for name, change := range overBudgetChanges {
			t.Run(mode+" "+name, func(t *testing.T) {
				s := cluster.Scope(t)
				s.ApplyBudget("maxConnections: 23\nmode: " + mode)
				s.Apply(s.Deployment(admittedApp))
				s.WaitPlan("Deployment api 3×6")
				if change.manifest == nil {
					warnings, err := s.Scale("api", 5)
					harness.Must(t, err)
					kube.Says(t, strings.Join(warnings, " "), change.says...)
					return
				}
				warnings, err := s.DryRun(change.manifest(s))
				harness.Must(t, err)
				kube.Says(t, strings.Join(warnings, " "), change.says...)
				kube.Says(t, strings.Join(s.Apply(change.manifest(s)), " "), change.says...)
			})
		}
	}
}

func TestAChangeThatRaisesNoFloorPassesOverBudget(t *testing.T) {
	t.Parallel()
	s := cluster.Scope(t)
	s.ApplyBudget("maxConnections: 100")
	app := kube.App{Name: "api", Replicas: 4, Pools: kube.Pool(4, 4)}
	s.Apply(s.Deployment(app), autoscalerOf("v2", "apps/v1", "Deployment", "api", 6))
	s.WaitPlan("Deployment api 8×4")
	kube.Says(t, strings.Join(s.ApplyBudget("maxConnections: 10"), " "), "32")

	app.Env, app.Pools = map[string]string{"RELEASE": "2"}, kube.Pool(4, 50)
	s.Apply(s.Deployment(app))
	_, err := s.Scale("api", 6)
	harness.Must(t, err)
	_, err = s.Scale("api", 3)
	harness.Must(t, err)
	s.Apply(autoscalerOf("v2", "apps/v1", "Deployment", "api", 5))
	s.WaitPlan("Deployment api 7×4")
	s.Refuse(autoscalerOf("v2", "apps/v1", "Deployment", "api", 6), "does not fit")
}

func TestAdmissionKeepsOtherNamespacesOut(t *testing.T) {
	t.Parallel()
	s := cluster.Scope(t)
	s.ApplyBudget("maxConnections: 100\nnamespaceSelector: {matchLabels: {team: $SCOPE}}")
	s.Refuse(s.Deployment(admittedApp), "namespaceSelector", "label the namespace")
	s.Kubectl("label", "namespace", s.Name, "team="+s.Name)
	s.Deploy(admittedApp)
}
