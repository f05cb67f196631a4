package workload

import (
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// +kubebuilder:rbac:groups=apps,resources=replicasets,verbs=list;watch

var replicaSetKind = register(Kind{
	Name:          "ReplicaSet",
	Resource:      appsv1.SchemeGroupVersion.WithResource("replicasets"),
	ReplicasField: "replicas",
	Scalable:      true,
	reader: reads(func(set *appsv1.ReplicaSet, into *Object) *corev1.PodTemplateSpec {
		into.Replicas = countOr(set.Spec.Replicas, 1)
		if rollout, found := rolloutOfExperiment(into.Owner); found {
			into.Owner = rollout
		}
		if into.Owner.IsZero() {
			into.Selector = selectorText(set.Spec.Selector)
		}
		return &set.Spec.Template
	}, func(set *appsv1.ReplicaSet) field.ErrorList {
		return notNegative(set.Spec.Replicas, specPath.Child("replicas"))
	}),
})
