package integration

import (
	"fmt"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/test/harness"
	"github.com/poolbudget/poolbudget/test/harness/kube"
)

// kindScope has a budget of 20 connections, which holds 5 pods of kindApp.
func kindScope(t *testing.T) *kube.Scope {
	t.Helper()
	t.Parallel()
	s := cluster.Scope(t)
	s.ApplyBudget("maxConnections: 23")
	return s
}

var (
	kindApp      = kube.App{Name: "app", Pools: kube.Pool(4, 15)}
	kindMeta     = metav1.ObjectMeta{Name: "app"}
	kindSelector = &metav1.LabelSelector{MatchLabels: map[string]string{"app": "app"}}
)

func runsAtSize(s *kube.Scope, pods, size int) {
	s.T.Helper()
	for _, pod := range s.WaitPods("app", pods, 0) {
		harness.Must(s.T, harness.Equal("size of "+pod.Name, kube.Size(&pod), size))
	}
}

func refusesScale(s *kube.Scope, object string, replicas int, says ...string) {
	s.T.Helper()
	_, err := s.TryKubectl("scale", object, fmt.Sprint("--replicas=", replicas))
	kube.Denied(s.T, err, says...)
}

func TestKindsThatPeakAtTheirReplicas(t *testing.T) {
	t.Parallel()
	for kind, build := range map[string]func(*kube.Scope, int32) any{
		"StatefulSet": func(s *kube.Scope, replicas int32) any {
			return &appsv1.StatefulSet{ObjectMeta: kindMeta, Spec: appsv1.StatefulSetSpec{
				Replicas: &replicas, Selector: kindSelector, Template: s.Template(kindApp),
			}}
		},
		"ReplicaSet": func(s *kube.Scope, replicas int32) any {
			return &appsv1.ReplicaSet{ObjectMeta: kindMeta, Spec: appsv1.ReplicaSetSpec{
				Replicas: &replicas, Selector: kindSelector, Template: s.Template(kindApp),
			}}
		},
		"Deployment": func(s *kube.Scope, replicas int32) any {
			recreating := s.Deployment(kindApp)
			recreating.Spec.Replicas, recreating.Spec.Strategy.Type = &replicas, appsv1.RecreateDeploymentStrategyType
			return recreating
		},
	} {
		t.Run(kind, func(t *testing.T) {
			s := kindScope(t)
			s.Refuse(build(s, 6), kind+" "+s.Name+"/app does not fit", "6 pods × 4: replicas 6)", "replicas 5")
			s.Apply(build(s, 2))
			s.WaitPlan(kind + " app 2×10")
			runsAtSize(s, 2, 10)
			refusesScale(s, kind+"/app", 6, "6 pods × 4")
			s.Refuse(autoscalerOf("v2", "apps/v1", kind, "app", 6), "maxReplicas 5")
			s.Kubectl("scale", kind+"/app", "--replicas=5")
			s.WaitPlan(kind + " app 5×4")
			s.WaitPods("app", 5, 0)
		})
	}
}

func TestDaemonSetPeaksAtItsNodesAndSurge(t *testing.T) {
	s := kindScope(t)
	set := &appsv1.DaemonSet{ObjectMeta: kindMeta, Spec: appsv1.DaemonSetSpec{Selector: kindSelector, Template: s.Template(kindApp)}}
	s.Apply(set)
	s.WaitPlan("DaemonSet app 1×15")
	runsAtSize(s, 1, 15)

	// These nodes run nothing: a taint keeps other pods off them, and a further gate holds these.
	for i := range 5 {
		s.Apply(&corev1.Node{
			ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint(s.Name, "-", i), Labels: map[string]string{"pool": s.Name}},
			Spec:       corev1.NodeSpec{Taints: []corev1.Taint{{Key: s.Name, Effect: corev1.TaintEffectNoSchedule}}},
		})
	}
	pod := &set.Spec.Template.Spec
	pod.NodeSelector = map[string]string{"pool": s.Name}
	pod.Tolerations = []corev1.Toleration{{Key: s.Name, Operator: corev1.TolerationOpExists}}
	pod.SchedulingGates = []corev1.PodSchedulingGate{{Name: "example.com/hold"}}
	s.Apply(set)
	s.WaitPlan("DaemonSet app 5×4")
	set.Spec.UpdateStrategy.RollingUpdate = &appsv1.RollingUpdateDaemonSet{
		MaxSurge: new(intstr.FromString("10%")), MaxUnavailable: new(intstr.FromInt32(0)),
	}
	s.Refuse(set, "6 pods × 4: nodes 5 + surge 1")
	s.Kubectl("delete", "node", s.Name+"-0", s.Name+"-1")
	s.WaitPlan("DaemonSet app 3×6")
}

func TestAPodBehindAnotherGateKeepsNoConnections(t *testing.T) {
	s := kindScope(t)
	queued, other := s.Pod(kube.App{Name: "queued", Pools: kube.Pool(20, 20)}), s.Pod(kube.App{Name: "other", Pools: kube.Pool(20, 20)})
	queued.Spec.SchedulingGates = queueGate
	s.Apply(queued, other)
	s.WaitPods("other", 1, 0)
	s.WaitPods("queued", 0, 1)

	openQueueGate(s, queued.Name)
	s.WaitBudget(func(b *v1alpha1.DatabaseBudget) error { return harness.Equal("waiting pods", b.Status.WaitingPods, 1) })
	finishPods(s, *other)
	s.WaitSizes("queued", 20)
}

func jobSpec(s *kube.Scope, app kube.App, parallelism, completions int32) batchv1.JobSpec {
	return batchv1.JobSpec{Parallelism: &parallelism, Completions: &completions, Template: s.Template(app)}
}

// finishPods ends an app's running pods as their programs would.
func finishPods(s *kube.Scope, pods ...corev1.Pod) {
	s.T.Helper()
	for _, pod := range pods {
		s.Kubectl("patch", "pod", pod.Name, "--subresource=status", "--patch", `{"status":{"phase":"Succeeded"}}`)
	}
}

func TestJobCountsUntilItFinishes(t *testing.T) {
	s := kindScope(t)
	app := kindApp
	app.RunFor = time.Hour
	s.Refuse(&batchv1.Job{ObjectMeta: kindMeta, Spec: jobSpec(s, app, 6, 9)}, "6 pods × 4: parallelism 6", "parallelism 5")
	s.Apply(&batchv1.Job{ObjectMeta: kindMeta, Spec: jobSpec(s, app, 30, 2)})
	s.WaitPlan("Job app 2×10")
	runsAtSize(s, 2, 10)
	finishPods(s, s.Pods("app")...)
	s.WaitBudget(func(b *v1alpha1.DatabaseBudget) error {
		return harness.Equal("floor, planned and held", [3]int64{b.Status.Floor, b.Status.Planned, b.Status.Held}, [3]int64{})
	})
}

func TestCronJobCountsOneRunAndQueuesTheNext(t *testing.T) {
	s := kindScope(t)
	app := kindApp
	app.RunFor = time.Hour
	cron := func(parallelism int32, suspend bool) *batchv1.CronJob {
		return &batchv1.CronJob{ObjectMeta: kindMeta, Spec: batchv1.CronJobSpec{
			Schedule: "0 0 29 2 *", Suspend: &suspend, JobTemplate: batchv1.JobTemplateSpec{Spec: jobSpec(s, app, parallelism, parallelism)},
		}}
	}
	s.Apply(cron(6, true))
	s.WaitBudget(func(b *v1alpha1.DatabaseBudget) error {
		return harness.Equal("workloads and floor", [2]int64{int64(len(b.Status.Workloads)), b.Status.Floor}, [2]int64{1, 0})
	})
	s.Refuse(cron(6, false), "CronJob "+s.Name+"/app does not fit", "6 pods × 4")
	s.Apply(cron(2, false))
	s.WaitPlan("CronJob app 2×10")

	s.Kubectl("create", "job", "first", "--from=cronjob/app")
	first := s.WaitPods("app", 2, 0)
	s.Kubectl("create", "job", "second", "--from=cronjob/app")
	s.WaitBudget(func(b *v1alpha1.DatabaseBudget) error { return harness.Equal("waitingPods", b.Status.WaitingPods, 2) })
	s.WaitPlan("CronJob app 2×10")
	finishPods(s, first...)
	runsAtSize(s, 2, 10)
}

func TestMaxPodsRaisesThePeak(t *testing.T) {
	s := kindScope(t)
	deployment := s.Deployment(kube.App{Name: "app", Replicas: 1, Pools: kindApp.Pools})
	deployment.Spec.Template.Annotations[v1alpha1.MaxPodsAnnotation] = "6"
	s.Refuse(deployment, "6 pods × 4: max-pods 6", "max-pods 5")
	deployment.Spec.Template.Annotations[v1alpha1.MaxPodsAnnotation] = "4"
	s.Apply(deployment)
	s.WaitPlan("Deployment app 4×5")
	runsAtSize(s, 1, 5)
}

func TestPodsOfAnUnknownOwnerPeakAtMaxPods(t *testing.T) {
	s := kindScope(t)
	owner := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "owner"}}
	harness.Must(t, s.Client.Create(t.Context(), owner))
	for i := range 3 {
		pod := s.Pod(kindApp)
		pod.Name = fmt.Sprint("app-", i)
		pod.Annotations[v1alpha1.MaxPodsAnnotation] = "2"
		pod.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(owner, corev1.SchemeGroupVersion.WithKind("ConfigMap"))}
		s.Apply(pod)
	}
	s.WaitPlan("ConfigMap owner 2×10")
	s.WaitPods("app", 2, 1)
}
