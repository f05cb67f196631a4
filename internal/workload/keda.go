package workload

import (
	"cmp"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

const kedaDefaultMaxReplicas = 100

var kedaVersion = schema.GroupVersion{Group: "keda.sh", Version: "v1alpha1"}

type scaledObject struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		ScaleTargetRef  autoscalingv2.CrossVersionObjectReference `json:"scaleTargetRef"`
		MinReplicaCount *int32                                    `json:"minReplicaCount"`
		MaxReplicaCount *int32                                    `json:"maxReplicaCount"`
	} `json:"spec"`
}

// +kubebuilder:rbac:groups=keda.sh,resources=scaledobjects,verbs=list;watch
// +kubebuilder:rbac:groups=apiextensions.k8s.io,resources=customresourcedefinitions,verbs=list;watch,resourceNames=scaledobjects.keda.sh

// Pausing deletes the HPA that KEDA owns, so the ceiling comes from the ScaledObject itself.
var _ = register(Kind{
	Name:          "ScaledObject",
	Resource:      kedaVersion.WithResource("scaledobjects"),
	Custom:        true,
	ReplicasField: "maxReplicaCount",
	reader: reads(func(scaled *scaledObject, into *Object) *corev1.PodTemplateSpec {
		target := scaled.Spec.ScaleTargetRef
		into.Target = refTo(target.APIVersion, cmp.Or(target.Kind, "Deployment"), scaled.Namespace, target.Name)
		into.Replicas = countOr(scaled.Spec.MaxReplicaCount, kedaDefaultMaxReplicas)
		into.MinReplicas = countOr(scaled.Spec.MinReplicaCount, 0)
		return nil
	}),
})

type scaledJob struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		JobTargetRef    batchv1.JobSpec `json:"jobTargetRef"`
		MaxReplicaCount *int32          `json:"maxReplicaCount"`
	} `json:"spec"`
}

// +kubebuilder:rbac:groups=keda.sh,resources=scaledjobs,verbs=list;watch
// +kubebuilder:rbac:groups=apiextensions.k8s.io,resources=customresourcedefinitions,verbs=list;watch,resourceNames=scaledjobs.keda.sh

var _ = register(Kind{
	Name:          "ScaledJob",
	Batch:         true,
	Resource:      kedaVersion.WithResource("scaledjobs"),
	Custom:        true,
	Runs:          "Job",
	ReplicasField: "maxReplicaCount",
	TemplateField: "spec.jobTargetRef.template",
	reader: reads(func(scaled *scaledJob, into *Object) *corev1.PodTemplateSpec {
		if into.PodsEach = podsOfOneRun(&scaled.Spec.JobTargetRef); into.PodsEach > 0 {
			into.Replicas = countOr(scaled.Spec.MaxReplicaCount, kedaDefaultMaxReplicas)
		}
		return &scaled.Spec.JobTargetRef.Template
	}),
})
