package workload

import (
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
)

// The fields read here are the same in autoscaling/v1, so its JSON decodes too.
var hpaKind = &Kind{
	Name:          "HorizontalPodAutoscaler",
	Resource:      autoscalingv2.SchemeGroupVersion.WithResource("horizontalpodautoscalers"),
	ReplicasField: "maxReplicas",
	reader: reads(func(hpa *autoscalingv2.HorizontalPodAutoscaler, into *Object) *corev1.PodTemplateSpec {
		target := hpa.Spec.ScaleTargetRef
		into.Target = refTo(target.APIVersion, target.Kind, hpa.Namespace, target.Name)
		into.Replicas = countOr(&hpa.Spec.MaxReplicas, 0)
		into.MinReplicas = countOr(hpa.Spec.MinReplicas, 1)
		return nil
	}),
}
