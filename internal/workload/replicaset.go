package workload

import (
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
)

var replicaSetKind = &Kind{
	Name:          "ReplicaSet",
	Resource:      appsv1.SchemeGroupVersion.WithResource("replicasets"),
	ReplicasField: "replicas",
	reader: reads(func(set *appsv1.ReplicaSet, into *Object) *corev1.PodTemplateSpec {
		into.Replicas = countOr(set.Spec.Replicas, 1)
		if into.Owner.IsZero() {
			into.Selector = selectorText(set.Spec.Selector)
		}
		return &set.Spec.Template
	}),
}
