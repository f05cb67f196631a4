package bench

import (
	"context"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/test/harness"
)

// The pools could use more than the budget has, so every change moves the plan: the operator's slowest case.
const (
	maxConnections = 100_000
	pools          = "- {driver: hikari, min: 2, max: 500}"
)

func (a *arm) createBudget(name string) {
	harness.Must(a.b, a.Client.Create(a.b.Context(), &v1alpha1.DatabaseBudget{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec:       v1alpha1.DatabaseBudgetSpec{MaxConnections: maxConnections, Resize: v1alpha1.ResizeNever},
	}))
}

func deployment(name, budget string, replicas int) *appsv1.Deployment {
	return &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name},
		Spec: appsv1.DeploymentSpec{
			Replicas: new(int32(replicas)),
			Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": name}},
			Template: corev1.PodTemplateSpec{
				ObjectMeta: metav1.ObjectMeta{
					Labels:      map[string]string{"app": name, v1alpha1.BudgetLabel: budget},
					Annotations: map[string]string{v1alpha1.PoolsAnnotation: pools},
				},
				Spec: corev1.PodSpec{Containers: []corev1.Container{{
					Name: "app", Image: "app:test",
					Ports:     []corev1.ContainerPort{{ContainerPort: 8080}},
					Env:       []corev1.EnvVar{{Name: "SPRING_DATASOURCE_URL", Value: "jdbc:postgresql://db/shop"}, {Name: "LOG_LEVEL", Value: "info"}},
					Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("256Mi")}},
				}}},
			},
		},
	}
}

func (a *arm) replicaSet(owner *appsv1.Deployment) *appsv1.ReplicaSet {
	set := &appsv1.ReplicaSet{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: owner.Name + "-hash", Labels: owner.Spec.Template.Labels},
		Spec:       appsv1.ReplicaSetSpec{Replicas: owner.Spec.Replicas, Selector: owner.Spec.Selector, Template: owner.Spec.Template},
	}
	set.OwnerReferences = ownedBy(owner, "Deployment")
	return set
}

func (a *arm) pod(owner *appsv1.ReplicaSet) *corev1.Pod {
	template := owner.Spec.Template.DeepCopy()
	pod := &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
	pod.Namespace, pod.Name, pod.OwnerReferences = namespace, a.name(owner.Name), ownedBy(owner, "ReplicaSet")
	pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey] = "hash"
	return pod
}

func ownedBy(owner client.Object, kind string) []metav1.OwnerReference {
	if owner.GetUID() == "" {
		return nil
	}
	return []metav1.OwnerReference{*metav1.NewControllerRef(owner, appsv1.SchemeGroupVersion.WithKind(kind))}
}

// populate creates Deployments, each with its ReplicaSet.
func (a *arm) populate(count, replicas int, budgetOf func(i int) string) []*appsv1.ReplicaSet {
	sets := make([]*appsv1.ReplicaSet, count)
	a.each(count, 8, func(ctx context.Context, _, i int) error {
		owner := deployment(a.name("service"), budgetOf(i), replicas)
		if err := a.Client.Create(ctx, owner); err != nil {
			return err
		}
		sets[i] = a.replicaSet(owner)
		return a.Client.Create(ctx, sets[i])
	})
	return sets
}
