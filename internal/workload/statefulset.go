package workload

import (
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"
)

// +kubebuilder:rbac:groups=apps,resources=statefulsets,verbs=list;watch

var _ = register(Kind{
	Name:          "StatefulSet",
	Restartable:   true,
	Resource:      appsv1.SchemeGroupVersion.WithResource("statefulsets"),
	ReplicasField: "replicas",
	Scalable:      true,
	reader: reads(func(set *appsv1.StatefulSet, into *Object) *corev1.PodTemplateSpec {
		rolling := ptr.Deref(set.Spec.UpdateStrategy.RollingUpdate, appsv1.RollingUpdateStatefulSetStrategy{})
		into.Replicas, into.Partition = countOr(set.Spec.Replicas, 1), countOr(rolling.Partition, 0)
		into.Unavailable = ptr.Deref(rolling.MaxUnavailable, intstr.FromInt32(1))
		into.Selector, into.OnDelete = selectorText(set.Spec.Selector), set.Spec.UpdateStrategy.Type == appsv1.OnDeleteStatefulSetStrategyType
		return &set.Spec.Template
	}, func(set *appsv1.StatefulSet) field.ErrorList {
		return notNegative(set.Spec.Replicas, specPath.Child("replicas"))
	}),
})
