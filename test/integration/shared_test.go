package integration

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/test/harness"
	"github.com/poolbudget/poolbudget/test/harness/kube"
)

// shared50 leaves 40 to share beside one replica of sharer and its surge pod.
const shared50 = "maxConnections: 53\nautoscaling: Shared\n"

var sharer = kube.App{Name: "app", Replicas: 1, Pools: kube.Pool(5, 5)}

func sharedScope(t *testing.T, spec string) *kube.Scope {
	t.Helper()
	t.Parallel()
	s := cluster.Scope(t)
	s.ApplyBudget(shared50 + spec)
	return s
}

// stepsTo asks for 30 replicas, and returns those that are stored.
func stepsTo(s *kube.Scope, object string) int {
	s.T.Helper()
	s.Kubectl("scale", object, "--replicas=30")
	replicas, err := strconv.Atoi(s.Kubectl("get", object, "--output=jsonpath={.spec.replicas}"))
	harness.Must(s.T, err)
	return replicas
}

func TestEachScalableKindStepsAsFarAsThereIsRoom(t *testing.T) {
	t.Parallel()
	rollout := func(strategy string) func(*kube.Scope) {
		return func(s *kube.Scope) {
			installCRDs(s, "testdata/argo.yaml")
			s.Apply(argoRollout(1, "template: "+asJSON(s.T, s.Template(sharer)), strategy), autoscalerOf("v2", "argoproj.io/v1alpha1", "Rollout", "app", 30))
		}
	}
	for name, test := range map[string]struct {
		apply          func(*kube.Scope)
		object         string
		replicas, pods int
	}{
		"Deployment": {func(s *kube.Scope) {
			s.Apply(s.Deployment(sharer), autoscalerOf("v2", "apps/v1", "Deployment", "app", 30))
		}, "deployment/app", 7, 7},
		"StatefulSet": {func(s *kube.Scope) {
			s.Apply(s.StatefulSet(sharer), autoscalerOf("v2", "apps/v1", "StatefulSet", "app", 30))
		}, "statefulset/app", 8, 8},
		"KEDA": {func(s *kube.Scope) {
			installCRDs(s, "testdata/keda.yaml")
			s.Apply(s.Deployment(sharer), scaledObject("", ""))
		}, "deployment/app", 7, 7},
		"canary": {rollout("canary: {}"), "rollout/app", 7, 0},
		// It cannot be promoted without a whole second set.
		"blue-green": {rollout("blueGreen: {activeService: app, scaleDownDelayRevisionLimit: 0}"), "rollout/app", 4, 0},
	} {
		t.Run(name, func(t *testing.T) {
			s := sharedScope(t, "")
			test.apply(s)
			s.WaitBudget(func(b *v1alpha1.DatabaseBudget) error {
				return harness.Equal("it is autoscaled", len(b.Status.Workloads) == 1 && b.Status.Workloads[0].GuaranteedReplicas == 1, true)
			})
			harness.Must(t, harness.Equal("replicas", stepsTo(s, test.object), test.replicas))
			s.WaitPods("app", test.pods, 0)
			refusesScale(s, test.object, 30, "cannot scale from", "must leave a fifth")
			harness.Must(t, s.IsReady())
		})
	}
}

func TestAStepKeepsToEveryLimit(t *testing.T) {
	t.Parallel()
	for name, setUp := range map[string]func(t *testing.T) (s *kube.Scope, pools, limit string){
		"quota": func(t *testing.T) (*kube.Scope, string, string) {
			return sharedScope(t, "quotas: [{name: all, max: 25, namespaceSelector: {}}]"), sharer.Pools, `quota "all"`
		},
		"second server": func(t *testing.T) (*kube.Scope, string, string) {
			s, standby := sharedScope(t, ""), cluster.Scope(t)
			standby.ApplyBudget("maxConnections: 28\nautoscaling: Shared")
			return s, "[{size: 1}, {size: 5, budget: " + standby.Name + "}]", fmt.Sprintf("DatabaseBudget %q", standby.Name)
		},
		"client slots": func(t *testing.T) (*kube.Scope, string, string) {
			return sharedScope(t, "poolers: [{name: main, namespace: $SCOPE, maxClientConnections: 25, users: [{name: app, size: 2}]}]"),
				"[{size: 5, via: main, user: app}]", "client slots"
		},
	} {
		t.Run(name, func(t *testing.T) {
			s, pools, limit := setUp(t)
			s.Deploy(kube.App{Name: "app", Replicas: 1, Pools: pools})
			kube.Says(t, strings.Join(s.Apply(autoscalerOf("v2", "apps/v1", "Deployment", "app", 30)), " "), "can reach 3 of its maxReplicas 30", limit)
			warnings, err := s.Scale("app", 30)
			harness.Must(t, err)
			kube.Says(t, strings.Join(warnings, " "), "is scaled to 3 replicas, not 30", limit)
			s.WaitPods("app", 3, 0)
		})
	}
}

func TestStepsThatRaceThroughTwoReplicasAllRun(t *testing.T) {
	s := sharedScope(t, "maxConnections: 103")
	var names []string
	for i := range 8 {
		names = append(names, fmt.Sprint("app-", i))
		s.Apply(autoscalerOf("v2", "apps/v1", "Deployment", names[i], 30))
		s.Deploy(kube.App{Name: names[i], Replicas: 1, Pools: kube.Pool(2, 2)})
	}
	history := s.Follow()
	var racing sync.WaitGroup
	for _, name := range names {
		racing.Go(func() {
			if _, err := s.Scale(name, 30); err != nil && !strings.Contains(err.Error(), "cannot scale from 1") {
				t.Error(err)
			}
		})
	}
	racing.Wait()
	for _, name := range names {
		s.WaitRollout(name)
	}
	s.WaitCondition(v1alpha1.ConditionReady, metav1.ConditionTrue)
	kube.AtMost(t, "connections granted at once, beside the surge pods' 16", history.Extremes().MostGranted, 100-16)
	kube.AtMost(t, "four fifths of the shared 68, to what was granted", 16+54, history.Extremes().MostGranted)
}

func TestAnEditOfTheReplicasIsNeverShortened(t *testing.T) {
	s := sharedScope(t, "")
	s.Apply(autoscalerOf("v2", "apps/v1", "Deployment", "app", 30))
	s.Deploy(sharer)
	more := sharer
	more.Replicas = 9
	s.Refuse(s.Deployment(more), "cannot scale from 1 to 9", "Ask for 7")

	harness.Must(t, plugin(t, pluginManifest(t, s.Deployment(more)), "plan", "--live", "-n", s.Name, "-f", "-").has(0, "Leave them to its autoscaler"))

	t.Log("The annotation makes them a matter of the spec, and on the workload itself it replaces no pod.")
	first := s.Pods("app")[0].UID
	s.Kubectl("annotate", "deployment/app", v1alpha1.GuaranteedReplicasAnnotation+"=9")
	s.Deploy(more)
	kube.Says(t, asJSON(t, s.Pods("app")), string(first))
	_, err := s.TryKubectl("annotate", "--overwrite", "deployment/app", v1alpha1.GuaranteedReplicasAnnotation+"=10")
	kube.Denied(t, err, "does not fit", "guaranteed-replicas 9")
}

func TestAStepWhileTheOperatorIsDownIsHeldToItsShare(t *testing.T) {
	s := cluster.Scope(t)
	s.ApplyBudget(shared50)
	s.Apply(autoscalerOf("v2", "apps/v1", "Deployment", "app", 30))
	s.Deploy(sharer)
	whileOperatorIsDown(t, func() { harness.Must(t, harness.Equal("replicas", stepsTo(s, "deployment/app"), 30)) })
	stalled := s.WaitCondition(v1alpha1.ConditionStalled, metav1.ConditionTrue, v1alpha1.ReasonOverBudget)
	s.WaitPods("app", 8, 22)
	waitMetrics(t, s, `over_budget_workloads{budget="$SCOPE"} 1`)

	_, remedy, _ := strings.Cut(stalled.Message, "Scale it back: kubectl ")
	s.Kubectl(strings.Fields(remedy)...)
	s.WaitCondition(v1alpha1.ConditionReady, metav1.ConditionTrue)
	s.WaitPods("app", 7, 0)
}

func TestAHeldAutoscalerShowsInTheStatusAndTheMetrics(t *testing.T) {
	s := sharedScope(t, "")
	s.Apply(s.Deployment(sharer), autoscalerOf("v2", "apps/v1", "Deployment", "app", 30))
	s.WaitCondition(v1alpha1.ConditionScalingLimited, metav1.ConditionFalse)
	s.WaitRollout("app")
	harness.Must(t, harness.Equal("replicas", stepsTo(s, "deployment/app"), 7))
	s.WaitPods("app", 7, 0)
	_, refusal := s.Scale("app", 30)
	kube.Denied(t, refusal, "cannot scale from 7", "must leave a fifth")

	// No metrics are served here, so the HPA's controller takes no step. It would write over these conditions every 15 s.
	freezeStatus(s, "autoscaling", "horizontalpodautoscalers", "request.namespace == '$SCOPE' && object.status.conditions[0].reason != 'FailedUpdateScale'")
	status := asJSON(t, map[string]any{"status": map[string]any{"conditions": []any{
		map[string]any{"type": "AbleToScale", "status": "False", "reason": "FailedUpdateScale", "message": refusal.Error()},
	}}})
	harness.Eventually(t, func() error {
		s.Kubectl("patch", "hpa/app", "--subresource=status", "--type=merge", "--patch", status)
		series := fmt.Sprintf(`poolbudget_workload_scaling_limited{budget=%q,kind="Deployment",workload="app",workload_namespace=%[1]q} 1`, s.Name)
		return errors.Join(
			harness.Equal("the metric shows it", strings.Contains(operatorMetrics(t), series), true),
			plugin(t, "", "status", s.Name).has(0, "its autoscaler wants more"))
	})
}

func TestSwitchingThePolicyRestartsNothing(t *testing.T) {
	s := sharedScope(t, "autoscaling: Reserved")
	s.Apply(autoscalerOf("v2", "apps/v1", "Deployment", "app", 8))
	s.Deploy(kube.App{Name: "app", Replicas: 2, Pools: kube.Pool(2, 20)})
	history := s.Follow()
	s.ApplyBudget(shared50)
	s.WaitPlan("Deployment app 2×16")
	s.ApplyBudget(shared50 + "autoscaling: Reserved")
	s.WaitPlan("Deployment app 10×5")
	s.WaitCondition(v1alpha1.ConditionReady, metav1.ConditionTrue)
	s.WaitSizes("app", 5, 5)

	t.Log("Where the peaks do not fit, steps go on being shortened.")
	s.ApplyBudget(shared50)
	s.Apply(autoscalerOf("v2", "apps/v1", "Deployment", "app", 30))
	s.WaitBudget(func(b *v1alpha1.DatabaseBudget) error {
		return harness.Equal("the policy", b.Status.Autoscaling, v1alpha1.AutoscalingShared)
	})
	harness.Must(t, plugin(t, asJSON(t, s.Budget(shared50+"autoscaling: Reserved")), "plan", "--live", "-f", "-").has(1, "needs 76 and has 50"))
	kube.Says(t, strings.Join(s.ApplyBudget(shared50+"autoscaling: Reserved"), " "), "Shared applies until every peak has room", "need 76")
	s.WaitCondition(v1alpha1.ConditionStalled, metav1.ConditionTrue, v1alpha1.ReasonStillShared)
	s.WaitPods("app", stepsTo(s, "deployment/app"), 0)
	harness.Consistently(t, 3*time.Second, history.NoEvictions)
}
