package workload

import (
	"slices"
	"strconv"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/poolbudget/poolbudget/internal/bounded"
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
	Status struct {
		StableRS  string `json:"stableRS"`
		BlueGreen struct {
			ActiveSelector string `json:"activeSelector"`
		} `json:"blueGreen"`
		Canary struct {
			Weights struct {
				Canary struct {
					Weight          int32  `json:"weight"`
					PodTemplateHash string `json:"podTemplateHash"`
				} `json:"canary"`
			} `json:"weights"`
		} `json:"canary"`
	} `json:"status"`
}

type blueGreenStrategy struct {
	PreviewReplicaCount         *int32    `json:"previewReplicaCount"`
	ScaleDownDelayRevisionLimit *int32    `json:"scaleDownDelayRevisionLimit"`
	PostPromotionAnalysis       *struct{} `json:"postPromotionAnalysis"`
}

type canaryStrategy struct {
	MaxSurge       *intstr.IntOrString `json:"maxSurge"`
	MaxUnavailable *intstr.IntOrString `json:"maxUnavailable"`
	TrafficRouting *struct{}           `json:"trafficRouting"`
	Steps          []canaryStep        `json:"steps"`
}

type canaryStep struct {
	SetWeight      *int32 `json:"setWeight"`
	SetCanaryScale struct {
		Replicas *int32 `json:"replicas"`
		Weight   *int32 `json:"weight"`
	} `json:"setCanaryScale"`
}

// +kubebuilder:rbac:groups=argoproj.io,resources=rollouts,verbs=list;watch
// +kubebuilder:rbac:groups=apiextensions.k8s.io,resources=customresourcedefinitions,verbs=list;watch,resourceNames=rollouts.argoproj.io

var _ = register(Kind{
	Name:          "Rollout",
	Resource:      schema.GroupVersionResource{Group: "argoproj.io", Version: "v1alpha1", Resource: "rollouts"},
	Custom:        true,
	Runs:          "ReplicaSet",
	ReplicasField: "replicas",
	Scalable:      true,
	reader: reads(func(r *rollout, into *Object) *corev1.PodTemplateSpec {
		if blueGreen := r.Spec.Strategy.BlueGreen; blueGreen != nil {
			into.Scale = blueGreen.scale()
		} else {
			into.Scale = r.Spec.Strategy.Canary.scale()
		}
		into.Serving = r.serving()
		into.Replicas = countOr(r.Spec.Replicas, 1)
		into.Selector = selectorText(r.Spec.Selector)
		if source := r.Spec.WorkloadRef; source != nil {
			into.TemplateFrom = refTo(source.APIVersion, source.Kind, r.Namespace, source.Name)
			return nil
		}
		return &r.Spec.Template
	}),
})

func (r *rollout) serving() (sets []string) {
	hashes := []string{r.Status.BlueGreen.ActiveSelector, r.Status.StableRS}
	if canary := r.Status.Canary.Weights.Canary; canary.Weight > 0 {
		hashes = append(hashes, canary.PodTemplateHash)
	}
	for _, hash := range hashes {
		if name := bounded.Name(r.Name + "-" + hash); hash != "" && !slices.Contains(sets, name) {
			sets = append(sets, name)
		}
	}
	return sets
}

// The set that was active before stays through its delay, or through the
// analysis of its successor, and the next revision does not wait for that.
func (b blueGreenStrategy) scale() Scale {
	scale := Scale{Surge: everything, FixedSurge: true, LeastSurge: countOr(b.PreviewReplicaCount, 0)}
	if countOr(b.ScaleDownDelayRevisionLimit, 1) > 0 || b.PostPromotionAnalysis != nil {
		scale.ThirdSet = everything
	}
	return scale
}

func (c canaryStrategy) scale() Scale {
	if c.TrafficRouting == nil {
		return Scale{Surge: plain(ptr.Deref(c.MaxSurge, quarter)), Unavailable: plain(ptr.Deref(c.MaxUnavailable, quarter))}
	}
	// A routed canary ignores maxSurge: it runs beside a stable set at full size.
	scale, weight := Scale{FixedSurge: true, Unavailable: plain(ptr.Deref(c.MaxUnavailable, quarter)), ThirdSet: c.firstSize()}, 100
	for _, step := range c.Steps {
		weight = max(weight, countOr(step.SetCanaryScale.Weight, 0))
		scale.LeastSurge = max(scale.LeastSurge, countOr(step.SetCanaryScale.Replicas, 0))
	}
	scale.Surge = percent(weight)
	return scale
}

// firstSize is what a new canary must reach before the one that it replaces is let go.
func (c canaryStrategy) firstSize() intstr.IntOrString {
	for _, step := range c.Steps {
		if replicas := countOr(step.SetCanaryScale.Replicas, 0); replicas > 0 {
			return intstr.FromInt(replicas)
		}
		if weight := max(countOr(step.SetCanaryScale.Weight, 0), countOr(step.SetWeight, 0)); weight > 0 {
			return percent(weight)
		}
	}
	return everything
}

func percent(value int) intstr.IntOrString { return intstr.FromString(strconv.Itoa(value) + "%") }
