package integration

import (
	"cmp"
	"fmt"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/test/harness"
	"github.com/poolbudget/poolbudget/test/harness/kube"
)

func argoRollout(replicas int, pods, strategy string) string {
	return fmt.Sprintf(`
apiVersion: argoproj.io/v1alpha1
kind: Rollout
metadata: {name: app}
spec:
  replicas: %d
  selector: {matchLabels: {app: app}}
  %s
  strategy: {%s}`, replicas, pods, strategy)
}

// startArgoPods creates the ReplicaSet that Argo's controller would.
func startArgoPods(s *kube.Scope, rollout string, replicas int32) {
	s.T.Helper()
	s.Apply(&appsv1.ReplicaSet{
		ObjectMeta: metav1.ObjectMeta{Name: "app-5d8f7", OwnerReferences: controlledBy(s, rollout)},
		Spec:       appsv1.ReplicaSetSpec{Replicas: &replicas, Selector: kindSelector, Template: s.Template(kindApp)},
	})
}

func TestArgoRolloutPeaksByItsStrategy(t *testing.T) {
	s := kindScope(t)
	installCRDs(s, "testdata/argo.yaml")
	template := "template: " + asJSON(t, s.Template(kindApp))
	const routed = "canary: {maxSurge: 1, trafficRouting: {nginx: {stableIngress: app}}"
	s.Refuse(argoRollout(2, template, "blueGreen: {activeService: app}"), "6 pods × 4: replicas 2 + surge 2 + 2 of a third revision")
	s.Refuse(argoRollout(2, template, routed+"}"), "6 pods × 4: replicas 2 + surge 2 + 2 of a third revision")
	s.Refuse(argoRollout(2, template, routed+", steps: [{setWeight: 10}, {setCanaryScale: {replicas: 4}}]}"), "7 pods × 4: replicas 2 + surge 4 + 1 of a third")

	canary := argoRollout(3, template, "canary: {steps: [{setWeight: 20}, {pause: {}}]}")
	s.Apply(canary)
	s.WaitPlan("Rollout app 4×5")
	startArgoPods(s, canary, 3)
	runsAtSize(s, 3, 5)
	refusesScale(s, "rollout/app", 5, "7 pods × 4: replicas 5 + surge 2", "replicas 4")
	s.Refuse(autoscalerOf("v2", "argoproj.io/v1alpha1", "Rollout", "app", 5), "maxReplicas 4")
	s.Kubectl("scale", "rollout/app", "--replicas=4")
	s.WaitPlan("Rollout app 5×4")
}

func TestArgoExperimentStartsOnAFullBudget(t *testing.T) {
	s := kindScope(t)
	installCRDs(s, "testdata/argo.yaml")
	const steps = "canary: {steps: [{experiment: {templates: [{name: baseline, specRef: stable, replicas: 2}]}}]}"
	template := "template: " + asJSON(t, s.Template(kindApp))
	s.Refuse(argoRollout(3, template, steps), "6 pods × 4: replicas 3 + surge 1 + 2 of an experiment", "replicas 2")
	rollout := argoRollout(2, template, steps)
	s.Apply(rollout)
	startArgoPods(s, rollout, 2)

	const experiment = "app-5d8f7-2-0"
	owner := metav1.OwnerReference{APIVersion: "argoproj.io/v1alpha1", Kind: "Experiment", Name: experiment, UID: "experiment", Controller: new(true)}
	s.Apply(&appsv1.ReplicaSet{
		ObjectMeta: metav1.ObjectMeta{Name: experiment + "-baseline", OwnerReferences: []metav1.OwnerReference{owner}},
		Spec:       appsv1.ReplicaSetSpec{Replicas: new(int32(2)), Selector: kindSelector, Template: s.Template(kindApp)},
	})
	runsAtSize(s, 4, 4)
	s.WaitPlan("Rollout app 5×4")
}

func TestAClaimSaysThatItMissesAnExperimentsPods(t *testing.T) {
	s := kindScope(t)
	installCRDs(s, "testdata/argo.yaml")
	const steps = "canary: {steps: [{experiment: {templates: [{name: trial, specRef: canary, metadata: {labels: {app: trial}}}]}}]}"
	claim := func(values string) string {
		return fmt.Sprintf(`{apiVersion: poolbudget.io/v1alpha1, kind: PoolClaim, metadata: {name: app},
			spec: {budget: %s, pools: [{size: 2}], selector: {matchExpressions: [{key: app, operator: In, values: [%s]}]}}}`, s.Name, values)
	}
	s.Apply(argoRollout(2, "template: "+asJSON(t, s.Template(kube.App{Name: "app"})), steps))
	harness.Eventually(t, func() error {
		warnings, err := s.DryRun(claim("app"))
		return cmp.Or(err, harness.Equal(fmt.Sprint("the missed labels in ", warnings), strings.Contains(fmt.Sprint(warnings), "labels app=trial"), true))
	})
	for _, step := range [][2]string{{"app", v1alpha1.ReasonPodsNotSelected}, {"app, trial", v1alpha1.ReasonGuaranteed}} {
		s.Apply(claim(step[0]))
		s.Kubectl("wait", "poolclaim/app", `--for=jsonpath={.status.conditions[?(@.type=="Ready")].reason}=`+step[1])
	}
}

func TestArgoRolloutTakesItsTemplateFromAWorkloadRef(t *testing.T) {
	s := kindScope(t)
	installCRDs(s, "testdata/argo.yaml")
	const reference, blueGreen = "workloadRef: {apiVersion: apps/v1, kind: Deployment, name: app}", "blueGreen: {activeService: app, scaleDownDelayRevisionLimit: 0}"
	s.Apply(s.Deployment(kindApp))
	s.Refuse(argoRollout(3, reference, blueGreen), "Rollout "+s.Name+"/app does not fit")
	rollout := argoRollout(2, reference, blueGreen)
	s.Apply(rollout)
	s.WaitBudget(func(b *v1alpha1.DatabaseBudget) error { return harness.Equal("floor", b.Status.Floor, 4*4) })
	startArgoPods(s, rollout, 2)
	runsAtSize(s, 2, 5)
	refusesScale(s, "rollout/app", 3, "6 pods × 4")
	s.Refuse(s.Deployment(kube.App{Name: "app", Pools: kube.Pool(6, 15)}), "Rollout "+s.Name+"/app does not fit", "4 pods × 6")
}
