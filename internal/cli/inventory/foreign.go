package inventory

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/poolbudget/poolbudget/internal/cli/manifest"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// applyForeign keeps a bare pod, or an object of a kind that the operator does
// not read, if its pods would name a budget. The operator learns of it from those pods.
func (v *Inventory) applyForeign(ref workload.Ref, object manifest.Object) {
	foreign := workload.Manifest{Object: &workload.Object{Ref: ref}}
	switch typed := object.Object.(type) {
	case *corev1.Pod:
		if metav1.GetControllerOf(typed) == nil {
			foreign.Name = cmp.Or(typed.GenerateName, typed.Name)
			foreign.Declaration = workload.Declare(typed.Labels, typed.Annotations)
			foreign.Template, foreign.Labels = &corev1.PodTemplateSpec{ObjectMeta: typed.ObjectMeta, Spec: typed.Spec}, workload.ReadLabels(typed.Labels)
		}
	case *unstructured.Unstructured:
		foreign.Declaration = findDeclaration(typed.Object["spec"])
	}
	if foreign.Declaration != nil || foreign.Labels != "" {
		v.put(Object{Manifest: foreign, Source: object.Source})
	}
}

// findDeclaration looks for labels and annotations side by side, as in a pod template or a chart's values.
func findDeclaration(value any) *workload.Declaration {
	children, _ := value.([]any)
	if fields, ok := value.(map[string]any); ok {
		for _, keys := range [][2]string{{"labels", "annotations"}, {"podLabels", "podAnnotations"}} {
			labels, _, _ := unstructured.NestedStringMap(fields, keys[0])
			annotations, _, _ := unstructured.NestedStringMap(fields, keys[1])
			if declaration := workload.Declare(labels, annotations); declaration != nil && len(annotations) > 0 {
				return declaration
			}
		}
		for _, key := range slices.Sorted(maps.Keys(fields)) {
			children = append(children, fields[key])
		}
	}
	for _, child := range children {
		if declaration := findDeclaration(child); declaration != nil {
			return declaration
		}
	}
	return nil
}
