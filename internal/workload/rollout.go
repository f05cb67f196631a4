package workload

import (
	"strconv"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"
)

type rollout struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		Replicas    *int32                                     `json:"replicas"`
		Selector    *metav1.LabelSelector                      `json:"selector"`
		Template    corev1.PodTemplateSpec                     `json:"template"`
		WorkloadRef *autoscalingv2.CrossVersionObjectReference `json:"workloadRef"`
		Strategy    struct {
			BlueGreen *blueGreenStrategy `json:"blueGreen"`
			Canary    canaryStrategy     `json:"canary"`
		} `json:"strategy"`
	} `json:"spec"`
}

type blueGreenStrategy struct {
	PreviewReplicaCount *int32 `json:"previewReplicaCount"`
}

type canaryStrategy struct {
	MaxSurge       *intstr.IntOrString `json:"maxSurge"`
	MaxUnavailable *intstr.IntOrString `json:"maxUnavailable"`
	TrafficRouting *struct{}           `json:"trafficRouting"`
	Steps          []struct {
		SetCanaryScale struct {
			Replicas *int32 `json:"replicas"`
			Weight   *int32 `json:"weight"`
		} `json:"setCanaryScale"`
	} `json:"steps"`
}

var rolloutKind = &Kind{
	Name:          "Rollout",
	Resource:      schema.GroupVersionResource{Group: "argoproj.io", Version: "v1alpha1", Resource: "rollouts"},
	Custom:        true,
	Runs:          "ReplicaSet",
	ReplicasField: "replicas",
	reader: reads(func(r *rollout, into *Object) *corev1.PodTemplateSpec {
		if blueGreen := r.Spec.Strategy.BlueGreen; blueGreen != nil {
			into.Scale = Scale{Surge: everything, FixedSurge: true, LeastSurge: countOr(blueGreen.PreviewReplicaCount, 0)}
		} else {
			into.Scale = r.Spec.Strategy.Canary.scale()
		}
		into.Replicas = countOr(r.Spec.Replicas, 1)
		into.Selector = selectorText(r.Spec.Selector)
		if source := r.Spec.WorkloadRef; source != nil {
			into.TemplateFrom = refTo(source.APIVersion, source.Kind, r.Namespace, source.Name)
			return nil
		}
		return &r.Spec.Template
	}),
}

func (c canaryStrategy) scale() Scale {
	scale := Scale{Surge: ptr.Deref(c.MaxSurge, quarter), Unavailable: ptr.Deref(c.MaxUnavailable, quarter)}
	if c.TrafficRouting == nil {
		return scale
	}
	// A routed canary ignores maxSurge: it runs beside a stable set at full size.
	percent := 100
	for _, step := range c.Steps {
		percent = max(percent, countOr(step.SetCanaryScale.Weight, 0))
		scale.LeastSurge = max(scale.LeastSurge, countOr(step.SetCanaryScale.Replicas, 0))
	}
	scale.Surge, scale.FixedSurge = intstr.FromString(strconv.Itoa(percent)+"%"), true
	return scale
}
