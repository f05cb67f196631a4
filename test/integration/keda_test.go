package integration

import (
	"fmt"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/test/harness"
	"github.com/poolbudget/poolbudget/test/harness/kube"
)

const kedaTriggers = "triggers: [{type: cron, metadata: {timezone: UTC, start: 0 6 * * *, end: 0 20 * * *, desiredReplicas: '2'}}]"

func scaledObject(annotations, maximum string) string {
	return fmt.Sprintf(`
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: {name: app, annotations: {%s}}
spec:
  scaleTargetRef: {name: app}
  %s
  %s`, annotations, maximum, kedaTriggers)
}

func TestScaledObjectCountsOnceAndKeepsItsShareWhilePaused(t *testing.T) {
	s := kindScope(t)
	installCRDs(s, "testdata/keda.yaml")
	s.Apply(s.Deployment(kube.App{Name: "app", Replicas: 1, Pools: kindApp.Pools}))
	s.WaitPlan("Deployment app 2×10")
	s.Refuse(scaledObject("", ""), `ScaledObject "app" maxReplicaCount 100 + surge 25`, "maxReplicaCount 4")
	scaled := scaledObject("", "maxReplicaCount: 4")
	s.Apply(scaled)
	s.WaitPlan("Deployment app 5×4")

	hpas, err := kube.Decode(autoscalerOf("v2", "apps/v1", "Deployment", "app", 4))
	harness.Must(t, err)
	hpas[0].SetName("keda-hpa-app")
	hpas[0].SetOwnerReferences(controlledBy(s, scaled))
	s.Apply(hpas[0])
	s.WaitPlan("Deployment app 5×4")

	// KEDA pauses by deleting its HPA and scaling the target itself.
	s.Apply(scaledObject("autoscaling.keda.sh/paused-replicas: '0'", "maxReplicaCount: 4"))
	s.Kubectl("delete", "hpa/keda-hpa-app")
	s.Kubectl("scale", "deployment/app", "--replicas=0")
	s.WaitBudget(func(b *v1alpha1.DatabaseBudget) error { return harness.Equal("held", b.Status.Held, 0) })
	s.WaitPlan("Deployment app 5×4")
	s.Refuse(s.Deployment(kube.App{Name: "other", Replicas: 1, Pools: "- {size: 1}"}), "0 of 20 are free")

	s.Kubectl("delete", "scaledobject/app")
	s.WaitBudget(func(b *v1alpha1.DatabaseBudget) error { return harness.Equal("floor", b.Status.Floor, 0) })
}

func TestScaledJobPeaksAtAllItsJobs(t *testing.T) {
	s := kindScope(t)
	installCRDs(s, "testdata/keda.yaml")
	app := kindApp
	app.RunFor = time.Hour
	spec := jobSpec(s, app, 2, 2)
	scaledJob := func(maximum int) string {
		return fmt.Sprintf(`
apiVersion: keda.sh/v1alpha1
kind: ScaledJob
metadata: {name: app}
spec:
  jobTargetRef: %s
  maxReplicaCount: %d
  %s`, asJSON(t, spec), maximum, kedaTriggers)
	}
	s.Refuse(scaledJob(3), "6 pods × 4: maxReplicaCount 3 × parallelism 2", "maxReplicaCount 2")
	s.Apply(scaledJob(2))
	s.WaitPlan("ScaledJob app 4×5")
	s.Apply(&batchv1.Job{ObjectMeta: metav1.ObjectMeta{Name: "app-1", OwnerReferences: controlledBy(s, scaledJob(2))}, Spec: spec})
	runsAtSize(s, 2, 5)
	s.WaitPlan("ScaledJob app 4×5")
}
