package workload

import (
	"cmp"
	"math"
	"strconv"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"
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
		ScalingStrategy scalingStrategy `json:"scalingStrategy"`
	} `json:"spec"`
}

type scalingStrategy struct {
	Strategy string `json:"strategy"`
	// RunningShare is how much each running Job counts against the maximum.
	RunningShare string `json:"customScalingRunningJobPercentage"`
}

// overshoot is by how many percent the Jobs can pass their maximum. KEDA uses its default strategy where the share is no number.
func (s scalingStrategy) overshoot() (percent int, capped bool) {
	share, err := strconv.ParseFloat(s.RunningShare, 64)
	switch {
	case s.Strategy != "custom" || err != nil || share >= 1:
		return 0, true
	case share > 0:
		return int(min(mostPods, math.Ceil(100/share-100))), true
	}
	return 0, false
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
		if overshoot, capped := scaled.Spec.ScalingStrategy.overshoot(); !capped {
			into.Uncapped = "a customScalingRunningJobPercentage that is not above 0"
		} else if overshoot > 0 {
			into.Surge, into.FixedSurge = percent(overshoot), true
		}
		into.Deadline = ptr.Deref(scaled.Spec.JobTargetRef.ActiveDeadlineSeconds, 0)
		return &scaled.Spec.JobTargetRef.Template
	}),
})
