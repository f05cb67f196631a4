package workload

import (
	"strings"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/poolbudget/poolbudget/internal/bounded"
)

// +kubebuilder:rbac:groups=autoscaling,resources=horizontalpodautoscalers,verbs=list;watch

var hpaKind = register(Kind{
	Name:          "HorizontalPodAutoscaler",
	Resource:      autoscalingv2.SchemeGroupVersion.WithResource("horizontalpodautoscalers"),
	ReplicasField: "maxReplicas",
	OlderVersions: []string{"v1"},
	reader: reads(func(hpa *autoscalingv2.HorizontalPodAutoscaler, into *Object) *corev1.PodTemplateSpec {
		target := hpa.Spec.ScaleTargetRef
		into.Target = refTo(target.APIVersion, target.Kind, hpa.Namespace, target.Name)
		into.Replicas = countOr(&hpa.Spec.MaxReplicas, 0)
		into.MinReplicas = countOr(hpa.Spec.MinReplicas, 1)
		for _, condition := range hpa.Status.Conditions {
			if _, refusal, ours := strings.Cut(condition.Message, `.poolbudget.io" denied the request: `); ours && condition.Type == autoscalingv2.AbleToScale {
				into.Refusal = bounded.Text(refusal, bounded.MessageBytes/2)
			}
		}
		return nil
	}, func(hpa *autoscalingv2.HorizontalPodAutoscaler) (errs field.ErrorList) {
		if hpa.Spec.MaxReplicas < 1 || int(hpa.Spec.MaxReplicas) < countOr(hpa.Spec.MinReplicas, 1) {
			errs = append(errs, field.Invalid(specPath.Child("maxReplicas"), hpa.Spec.MaxReplicas, "must be at least 1, and at least minReplicas"))
		}
		if target := hpa.Spec.ScaleTargetRef; target.Kind == "" || target.Name == "" {
			errs = append(errs, field.Required(specPath.Child("scaleTargetRef"), "needs kind and name"))
		}
		return errs
	}),
})
