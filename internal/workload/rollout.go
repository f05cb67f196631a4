package workload

import (
	"regexp"
	"slices"
	"strconv"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/poolbudget/poolbudget/internal/bounded"
)

type rollout struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		Replicas    *int32                                     `json:"replicas"`
		Paused      bool                                       `json:"paused"`
		Selector    *metav1.LabelSelector                      `json:"selector"`
		Template    corev1.PodTemplateSpec                     `json:"template"`
		WorkloadRef *autoscalingv2.CrossVersionObjectReference `json:"workloadRef"`
		Strategy    struct {
			BlueGreen *blueGreenStrategy `json:"blueGreen"`
			Canary    canaryStrategy     `json:"canary"`
		} `json:"strategy"`
	} `json:"spec"`
	Status struct {
		StableRS        string     `json:"stableRS"`
		PauseConditions []struct{} `json:"pauseConditions"`
		BlueGreen       struct {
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
	MaxSurge             *intstr.IntOrString `json:"maxSurge"`
	MaxUnavailable       *intstr.IntOrString `json:"maxUnavailable"`
	MinPodsPerReplicaSet *int32              `json:"minPodsPerReplicaSet"`
	DynamicStableScale   bool                `json:"dynamicStableScale"`
	Steps                []canaryStep        `json:"steps"`
	TrafficRouting       *struct {
		MaxTrafficWeight *int32 `json:"maxTrafficWeight"`
	} `json:"trafficRouting"`
}

type canaryStep struct {
	SetWeight      *int32 `json:"setWeight"`
	SetCanaryScale struct {
		Replicas *int32 `json:"replicas"`
		Weight   *int32 `json:"weight"`
	} `json:"setCanaryScale"`
	Experiment struct {
		Templates []struct {
			Replicas *int32 `json:"replicas"`
			Metadata struct {
				Labels map[string]string `json:"labels"`
			} `json:"metadata"`
		} `json:"templates"`
	} `json:"experiment"`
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
		into.Serving, into.AtPause = r.serving(), r.Spec.Paused || len(r.Status.PauseConditions) > 0
		into.Replicas = countOr(r.Spec.Replicas, 1)
		into.Selector = selectorText(r.Spec.Selector)
		if source := r.Spec.WorkloadRef; source != nil {
			into.TemplateFrom = refTo(source.APIVersion, source.Kind, r.Namespace, source.Name)
			return nil
		}
		into.ExperimentLabels = r.Spec.Strategy.Canary.experimentLabels(r.Spec.Template.Labels)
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
	scale := Scale{Unavailable: plain(ptr.Deref(c.MaxUnavailable, quarter)), Experiment: c.largestExperiment()}
	if c.TrafficRouting == nil {
		scale.Surge = plain(ptr.Deref(c.MaxSurge, quarter))
		return scale
	}
	// A routed canary ignores maxSurge: it runs beside a stable set at full size. With dynamicStableScale
	// too, since a further revision brings the stable set back before the last canary is let go.
	largest := 100
	scale.FixedSurge, scale.LeastSurge, scale.ThirdSet = true, countOr(c.MinPodsPerReplicaSet, 0), c.firstSize()
	for _, step := range c.Steps {
		largest = max(largest, c.percentOf(step.SetCanaryScale.Weight))
		scale.LeastSurge = max(scale.LeastSurge, countOr(step.SetCanaryScale.Replicas, 0))
	}
	scale.Surge, scale.LeastThirdSet = percent(largest), countOr(c.MinPodsPerReplicaSet, 0)
	return scale
}

// firstSize is what a new canary adds before the one that it replaces is let go.
func (c canaryStrategy) firstSize() intstr.IntOrString {
	for _, step := range c.Steps {
		if replicas := countOr(step.SetCanaryScale.Replicas, 0); replicas > 0 {
			return intstr.FromInt(replicas)
		}
		if weight := c.percentOf(step.SetCanaryScale.Weight); weight > 0 {
			return percent(weight)
		}
		// A dynamic stable set gives up as many pods, but for rounding. Above a half, two canaries outweigh it.
		if weight := c.percentOf(step.SetWeight); weight > 0 && weight <= 50 && c.DynamicStableScale {
			return intstr.FromInt32(1)
		} else if weight > 0 {
			return percent(weight)
		}
	}
	return everything
}

// percentOf rounds up.
func (c canaryStrategy) percentOf(weight *int32) int {
	whole := max(1, countOr(c.TrafficRouting.MaxTrafficWeight, 100))
	return min(mostPods, (countOr(weight, 0)*100+whole-1)/whole)
}

func (c canaryStrategy) largestExperiment() (largest int) {
	for _, step := range c.Steps {
		pods := 0
		for _, template := range step.Experiment.Templates {
			pods = min(mostPods, pods+countOr(template.Replicas, 1))
		}
		largest = max(largest, pods)
	}
	return largest
}

func (c canaryStrategy) experimentLabels(own labels.Set) (sets []Labels) {
	const most = 16
	for _, step := range c.Steps {
		for _, template := range step.Experiment.Templates {
			if changed := template.Metadata.Labels; labels.Conflicts(own, changed) && len(sets) < most {
				sets = append(sets, ReadLabels(labels.Merge(own, changed)))
			}
		}
	}
	return sets
}

// A step's Experiment is named after its Rollout, a template's hash, the revision and the step. Its ReplicaSets add their own names.
var experimentName = regexp.MustCompile(`^(.+)-[4-9bcdf]{5,10}-\d+-\d+(-|$)`)

// rolloutOfExperiment finds the Rollout whose step made an Experiment, or one of its ReplicaSets.
func rolloutOfExperiment(ref Ref) (Ref, bool) {
	if ref.Kind != "Experiment.argoproj.io" && ref.Kind != "ReplicaSet" {
		return Ref{}, false
	}
	match := experimentName.FindStringSubmatch(ref.Name)
	if match == nil {
		return Ref{}, false
	}
	return Ref{"Rollout", ref.Namespace, match[1]}, true
}

func percent(value int) intstr.IntOrString { return intstr.FromString(strconv.Itoa(value) + "%") }
