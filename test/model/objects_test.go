package model

import (
	"fmt"
	"maps"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/demand"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// The watches, each of which lags on its own.
const (
	podWatch = iota
	setWatch
	appWatch
	autoscalerWatch
	budgetWatch
	watches
)

// event is one write, as a watch delivers it. The operator reads it from the Kubernetes type.
type event struct {
	version workload.Version
	deleted bool
	pod     *workload.Pod
	// app is the workload of a pod.
	app    *app
	object *workload.Object
	budget *v1alpha1.DatabaseBudget
}

func (w *world) publish(watch int, a *app, e event) {
	e.version = w.version
	w.history[watch] = append(w.history[watch], e)
	if a != nil {
		a.changed[watch] = w.version
	}
}

func (w *world) storeBudget(budget *v1alpha1.DatabaseBudget) {
	w.version++
	budget.ResourceVersion = w.version.String()
	w.budgets[budget.Name] = budget
	w.publish(budgetWatch, nil, event{budget: budget})
}

func (w *world) storeApp(a *app) {
	w.version++
	w.publish(appWatch, a, event{object: a.object(w.version), deleted: !a.exists})
}

func (w *world) storeAutoscaler(a *app) {
	w.version++
	w.publish(autoscalerWatch, a, event{object: a.autoscaler(w.version), deleted: a.maxReplicas == 0})
}

func (w *world) storeSet(set *replicaSet) {
	if !set.app.isDeployment() && !set.app.isCronJob() {
		return
	}
	w.version++
	meta := objectMeta(set.app.Namespace, set.name, set.name, w.version)
	meta.OwnerReferences = ownedBy("apps/v1", "Deployment", set.app.Name)
	object := read("ReplicaSet", &appsv1.ReplicaSet{ObjectMeta: meta, Spec: appsv1.ReplicaSetSpec{Replicas: new(int32(set.replicas)), Template: set.template.render()}})
	if set.app.isCronJob() {
		meta.OwnerReferences = ownedBy("batch/v1", "CronJob", set.app.Name)
		object = read("Job", &batchv1.Job{ObjectMeta: meta, Spec: batchv1.JobSpec{Parallelism: new(int32(set.replicas)), Template: set.template.render()}})
	}
	w.publish(setWatch, set.app, event{object: object, deleted: set.deleted})
}

func (w *world) storePod(p *pod) {
	w.version++
	p.version = w.version
	w.publish(podWatch, p.set.app, event{pod: workload.ReadPod(p.render()), app: p.set.app, deleted: p.gone})
}

func (p *pod) render() *corev1.Pod {
	a, template := p.set.app, p.template.render()
	if p.template.claimed {
		a.claim(p.template, 0).Stamp(&template.ObjectMeta)
	}
	object := &corev1.Pod{ObjectMeta: objectMeta(a.Namespace, p.name, p.name, p.version)}
	object.Labels, object.Annotations, object.CreationTimestamp = template.Labels, template.Annotations, metav1.NewTime(p.created)
	if p.gated && p.template.second > 0 { // The webhook writes these, and only a pod on two budgets is read for them.
		for index, pool := range workload.PoolsToInject(template.Annotations) {
			object.Annotations[v1alpha1.SizeAnnotation(index)] = strconv.Itoa(demand.SmallestSize(pool))
		}
	}
	maps.Copy(object.Annotations, p.annotations)
	object.OwnerReferences = map[string][]metav1.OwnerReference{
		"Deployment": ownedBy("apps/v1", "ReplicaSet", p.set.name), "StatefulSet": ownedBy("apps/v1", a.Kind, a.Name),
		"Job": ownedBy("batch/v1", "Job", a.Name), "CronJob": ownedBy("batch/v1", "Job", p.set.name),
	}[a.Kind]
	if a.isBatch() {
		object.Spec.RestartPolicy = corev1.RestartPolicyNever
	}
	if p.gated {
		object.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: v1alpha1.SchedulingGate}}
	}
	if p.terminating() {
		object.DeletionTimestamp, object.DeletionGracePeriodSeconds = new(metav1.NewTime(p.deadline)), new(int64(gracePeriod.Seconds()))
	}
	condition := func(kind corev1.PodConditionType, holds bool) corev1.PodCondition {
		status := corev1.ConditionFalse
		if holds {
			status = corev1.ConditionTrue
		}
		return corev1.PodCondition{Type: kind, Status: status, LastTransitionTime: metav1.NewTime(p.changed)}
	}
	object.Status.Conditions = []corev1.PodCondition{condition(corev1.PodReady, p.ready), condition(corev1.DisruptionTarget, p.evictedFor != "")}
	p.bouncer.report(&object.Status)
	return object
}

func (a *app) object(version workload.Version) *workload.Object {
	meta := objectMeta(a.Namespace, a.Name, strconv.Itoa(a.uid), version)
	meta.CreationTimestamp = metav1.Unix(int64(a.created), 0)
	replicas := new(int32(a.replicas))
	selector := &metav1.LabelSelector{MatchLabels: map[string]string{"app": a.Name}}
	switch a.Kind {
	case "StatefulSet":
		return read(a.Kind, &appsv1.StatefulSet{ObjectMeta: meta, Spec: appsv1.StatefulSetSpec{Replicas: replicas, Template: a.template.render(), Selector: selector}})
	case "CronJob":
		run := batchv1.JobTemplateSpec{Spec: batchv1.JobSpec{Parallelism: replicas, Template: a.template.render()}}
		return read(a.Kind, &batchv1.CronJob{ObjectMeta: meta, Spec: batchv1.CronJobSpec{JobTemplate: run}})
	case "Job":
		job := &batchv1.Job{ObjectMeta: meta, Spec: batchv1.JobSpec{Parallelism: replicas, Template: a.template.render()}}
		if a.completions == 0 {
			job.Status.Conditions = []batchv1.JobCondition{{Type: batchv1.JobComplete, Status: corev1.ConditionTrue}}
		}
		return read(a.Kind, job)
	}
	rolling := appsv1.DeploymentStrategy{RollingUpdate: &appsv1.RollingUpdateDeployment{MaxSurge: intOrPercent(a.surge), MaxUnavailable: intOrPercent(a.unavailable)}}
	if a.recreate {
		rolling = appsv1.DeploymentStrategy{Type: appsv1.RecreateDeploymentStrategyType}
	}
	return read(a.Kind, &appsv1.Deployment{ObjectMeta: meta, Spec: appsv1.DeploymentSpec{
		Replicas: replicas, Strategy: rolling, Template: a.template.render(), Selector: selector,
	}})
}

func (a *app) autoscaler(version workload.Version) *workload.Object {
	return read("HorizontalPodAutoscaler", &autoscalingv2.HorizontalPodAutoscaler{
		ObjectMeta: objectMeta(a.Namespace, a.Name, "hpa-"+a.Name, version),
		Spec: autoscalingv2.HorizontalPodAutoscalerSpec{
			MinReplicas:    new(int32(a.minReplicas())),
			MaxReplicas:    int32(a.maxReplicas),
			ScaleTargetRef: autoscalingv2.CrossVersionObjectReference{APIVersion: "apps/v1", Kind: a.Kind, Name: a.Name},
		},
	})
}

func (t template) render() (spec corev1.PodTemplateSpec) {
	if t.claimed {
		spec.Labels = map[string]string{"app": t.app}
		return spec
	}
	spec.Annotations = map[string]string{}
	if !t.labelled {
		return spec
	}
	spec.Labels = map[string]string{v1alpha1.BudgetLabel: primary}
	if t.guaranteed > 0 {
		spec.Annotations[v1alpha1.GuaranteedReplicasAnnotation] = strconv.Itoa(t.guaranteed)
	}
	if t.pooler {
		spec.Annotations[v1alpha1.PoolerAnnotation] = poolerName
		return spec
	}
	pools := fmt.Sprintf("- {user: %s, min: %d, max: %d, processes: %d", appRole, t.min, t.max, t.processes)
	if !t.counted {
		pools += ", env: {POOL: $(SIZE)}"
	}
	if t.reserved {
		pools += ", reserve: " + reserveName
	}
	if pools += "}\n"; t.second > 0 {
		pools += fmt.Sprintf("- {min: %d, max: %d, env: {SECOND: $(SIZE)}, budget: %s}\n", t.second, t.secondMax(), standby)
	}
	spec.Annotations[v1alpha1.PoolsAnnotation] = pools
	return spec
}

func objectMeta(namespace, name, uid string, version workload.Version) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: namespace, Name: name, UID: types.UID(uid), ResourceVersion: version.String()}
}

func ownedBy(apiVersion, kind, name string) []metav1.OwnerReference {
	return []metav1.OwnerReference{{APIVersion: apiVersion, Kind: kind, Name: name, Controller: new(true)}}
}

func intOrPercent(value int) *intstr.IntOrString {
	if value < 0 {
		return new(intstr.FromString(strconv.Itoa(-value) + "%"))
	}
	return new(intstr.FromInt(value))
}

func read(kind string, object runtime.Object) *workload.Object {
	manifest, err := workload.KindNamed(kind).Read(object)
	if err != nil {
		panic(err)
	}
	return manifest.Object
}
