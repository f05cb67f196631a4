package kube

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/test/harness"
)

// Images that the real node has, and one that never starts, there or under the stand-in kubelet.
const (
	AppImage     = "app:test"
	BusyboxImage = "busybox:test"
	MissingImage = "missing:test"
)

// App describes a workload of the program in test/app. Its pods have the label app=Name.
type App struct {
	Name     string
	Replicas int32
	// Pools is the pools annotation. When it is empty, the pods do not join the scope's budget.
	Pools string
	// URL is the database's. Only the real node needs one.
	URL string
	// Drain is how long a pod keeps its connections after it is told to stop.
	Drain time.Duration
	// RunFor makes a pod exit by itself, for Jobs.
	RunFor time.Duration
	// Image is AppImage when empty.
	Image string
	Env   map[string]string
}

// Pool is a pools annotation that sizes an App between two bounds.
func Pool(least, most int) string {
	return fmt.Sprintf("- {min: %d, max: %d, env: {POOL_SIZE: $(SIZE)}}", least, most)
}

// Template is an App's pod template, for any kind of workload.
func (s *Scope) Template(app App) corev1.PodTemplateSpec {
	env := map[string]string{"DRAIN": app.Drain.String(), "RUN_FOR": app.RunFor.String()}
	if app.URL != "" {
		env["DATABASE_URL"] = app.URL
	}
	maps.Copy(env, app.Env)
	container := corev1.Container{Name: "app", Image: cmp.Or(app.Image, AppImage), ImagePullPolicy: corev1.PullNever}
	for _, name := range slices.Sorted(maps.Keys(env)) {
		container.Env = append(container.Env, corev1.EnvVar{Name: name, Value: env[name]})
	}
	template := corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"app": app.Name}, Annotations: map[string]string{}},
		Spec:       corev1.PodSpec{AutomountServiceAccountToken: new(false), EnableServiceLinks: new(false)},
	}
	if app.RunFor > 0 {
		template.Spec.RestartPolicy = corev1.RestartPolicyNever
	} else {
		container.ReadinessProbe = &corev1.Probe{
			ProbeHandler:  corev1.ProbeHandler{TCPSocket: &corev1.TCPSocketAction{Port: intstr.FromInt32(8080)}},
			PeriodSeconds: 1, TimeoutSeconds: 5, FailureThreshold: 5,
		}
	}
	template.Spec.Containers = []corev1.Container{container}
	if app.Pools != "" {
		template.Labels[v1alpha1.BudgetLabel] = s.Name
		template.Annotations[v1alpha1.PoolsAnnotation] = app.Pools
	}
	return template
}

// Pod is an App's pod with no controller, ready for Apply.
func (s *Scope) Pod(app App) *corev1.Pod {
	template := s.Template(app)
	template.Namespace, template.Name = s.Name, app.Name
	return &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
}

// Deployment is an App's Deployment, ready for Apply.
func (s *Scope) Deployment(app App) *appsv1.Deployment {
	return &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Namespace: s.Name, Name: app.Name},
		Spec: appsv1.DeploymentSpec{
			Replicas: &app.Replicas,
			Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": app.Name}},
			Template: s.Template(app),
		},
	}
}

// Recreating is Deployment with the strategy Recreate, so its peak is its replicas.
func (s *Scope) Recreating(app App) *appsv1.Deployment {
	deployment := s.Deployment(app)
	deployment.Spec.Strategy.Type = appsv1.RecreateDeploymentStrategyType
	return deployment
}

// StatefulSet is an App's StatefulSet, ready for Apply.
func (s *Scope) StatefulSet(app App) *appsv1.StatefulSet {
	d := s.Deployment(app)
	return &appsv1.StatefulSet{
		ObjectMeta: d.ObjectMeta,
		Spec:       appsv1.StatefulSetSpec{Replicas: d.Spec.Replicas, Selector: d.Spec.Selector, Template: d.Spec.Template},
	}
}

// CronJob is an App's CronJob, ready for Apply. It runs only through kubectl create job.
func (s *Scope) CronJob(app App) *batchv1.CronJob {
	return &batchv1.CronJob{
		ObjectMeta: metav1.ObjectMeta{Namespace: s.Name, Name: app.Name},
		Spec: batchv1.CronJobSpec{
			Schedule:    "0 0 29 2 *",
			JobTemplate: batchv1.JobTemplateSpec{Spec: batchv1.JobSpec{Template: s.Template(app)}},
		},
	}
}

// DisruptionBudget is a PodDisruptionBudget for an app's pods with a rule such as "maxUnavailable: 1".
func DisruptionBudget(name, rule string) string {
	return fmt.Sprintf(`{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: %s},
  spec: {selector: {matchLabels: {app: %[1]s}}, %s}}`, name, rule)
}

// Evict evicts a pod as a node drain does.
func (s *Scope) Evict(pod string) {
	s.T.Helper()
	eviction := &policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Namespace: s.Name, Name: pod}}
	harness.Must(s.T, s.Cluster.Clientset.CoreV1().Pods(s.Name).EvictV1(context.Background(), eviction))
}

// Deploy applies an App's Deployment and waits for its rollout.
func (s *Scope) Deploy(app App) {
	s.T.Helper()
	s.Apply(s.Deployment(app))
	s.WaitRollout(app.Name)
}

// Restart starts a rollout of a Deployment.
func (s *Scope) Restart(name string) {
	s.T.Helper()
	patch := fmt.Appendf(nil, `{"spec":{"template":{"metadata":{"annotations":{"restarted":"%d"}}}}}`, time.Now().UnixNano())
	deployment := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Name: name}}
	harness.Must(s.T, s.Client.Patch(context.Background(), deployment, client.RawPatch(types.MergePatchType, patch)))
}

// Scale scales a Deployment as kubectl scale does, and returns the warnings and any refusal.
func (s *Scope) Scale(name string, replicas int) ([]string, error) {
	ctx, warnings := WithWarnings(context.Background())
	patch := fmt.Appendf(nil, `{"spec":{"replicas":%d}}`, replicas)
	err := s.Cluster.Clientset.AppsV1().RESTClient().Patch(types.MergePatchType).
		Namespace(s.Name).Resource("deployments").Name(name).SubResource("scale").Body(patch).Do(ctx).Error()
	return *warnings, err
}

// WaitRollout waits as kubectl rollout status does: old pods may still be draining.
func (s *Scope) WaitRollout(name string) {
	s.T.Helper()
	harness.Eventually(s.T, func() error { return s.RolledOut(name) })
}

// RolledOut is an error unless a Deployment's rollout is complete.
func (s *Scope) RolledOut(name string) error {
	var d appsv1.Deployment
	if err := s.Client.Get(context.Background(), client.ObjectKey{Name: name}, &d); err != nil {
		return err
	}
	want, got := *d.Spec.Replicas, d.Status
	if got.ObservedGeneration < d.Generation || got.Replicas != want || got.UpdatedReplicas != want || got.AvailableReplicas != want {
		return fmt.Errorf("the rollout of %s to %d replicas has %d pods, %d updated and %d available",
			name, want, got.Replicas, got.UpdatedReplicas, got.AvailableReplicas)
	}
	return nil
}

// Pods are the pods with the label app=name, terminating ones included.
func (s *Scope) Pods(name string) []corev1.Pod {
	s.T.Helper()
	var pods corev1.PodList
	harness.Must(s.T, s.Client.List(context.Background(), &pods, client.MatchingLabels{"app": name}))
	return pods.Items
}

// GatedPods are those of Pods that wait for connections.
func (s *Scope) GatedPods(name string) []corev1.Pod {
	s.T.Helper()
	return slices.DeleteFunc(s.Pods(name), func(pod corev1.Pod) bool { return !Gated(&pod) })
}

// Gated reports whether a pod waits for connections.
func Gated(pod *corev1.Pod) bool {
	return slices.Contains(pod.Spec.SchedulingGates, corev1.PodSchedulingGate{Name: v1alpha1.SchedulingGate})
}

// Size is the size of a pod's first pool, or 0 if it was given none.
func Size(pod *corev1.Pod) int {
	size, _ := strconv.Atoi(pod.Annotations[v1alpha1.SizeAnnotation(0)])
	return size
}

// Log is what a pod has printed, on the real node.
func (s *Scope) Log(pod string) string {
	s.T.Helper()
	log, err := s.Cluster.Clientset.CoreV1().Pods(s.Name).GetLogs(pod, &corev1.PodLogOptions{}).DoRaw(context.Background())
	harness.Must(s.T, err)
	return string(log)
}
