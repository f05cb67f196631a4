package inventory

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/poolbudget/poolbudget/internal/bounded"
	"github.com/poolbudget/poolbudget/internal/cli/manifest"
	"github.com/poolbudget/poolbudget/internal/detect"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// applyForeign keeps a bare pod, or an object of a kind that the operator does
// not read, if its pods would name a budget. The operator learns of it from those pods.
func (v *Inventory) applyForeign(ref workload.Ref, object manifest.Object) {
	foreign := Object{Object: &workload.Object{Ref: ref}, Source: object.Source}
	switch typed := object.Object.(type) {
	case *corev1.Pod:
		if metav1.GetControllerOf(typed) == nil {
			foreign.Name = cmp.Or(typed.GenerateName, typed.Name)
			foreign.Declaration = workload.Declare(typed.Labels, typed.Annotations)
			foreign.Labels = workload.ReadLabels(typed.Labels)
			foreign = objectOf(workload.Manifest{Object: foreign.Object, Template: &corev1.PodTemplateSpec{ObjectMeta: typed.ObjectMeta, Spec: typed.Spec}}, object.Source)
		}
	case *unstructured.Unstructured:
		foreign.findDeclaration("spec", typed.Object["spec"])
	}
	if foreign.Declaration != nil || foreign.Labels != "" {
		v.put(foreign)
	}
}

// BearsOnNoPlan picks the objects of Kubernetes' own kinds that a plan never looks into, such as Services and CRDs.
func BearsOnNoPlan(object *unstructured.Unstructured) bool {
	kind := object.GroupVersionKind()
	if strings.Contains(kind.Group, ".") && !strings.HasSuffix(kind.Group, ".k8s.io") || workload.KindOf(kind.GroupKind()) != nil ||
		slices.Contains([]string{"Node", detect.ConfigMap, detect.Secret}, kind.Kind) {
		return false
	}
	foreign := Object{Object: &workload.Object{}}
	foreign.findDeclaration("spec", object.Object["spec"])
	return foreign.Declaration == nil
}

// findDeclaration looks for labels and annotations side by side, as in a pod template or a chart's values.
// On the way to them, it notes the largest number of instances.
func (o *Object) findDeclaration(path string, value any) {
	items, _ := value.([]any)
	for i := 0; i < len(items) && o.Declaration == nil; i++ {
		o.findDeclaration(fmt.Sprintf("%s[%d]", path, i), items[i])
	}
	fields, _ := value.(map[string]any)
	for _, keys := range [][2]string{{"labels", "annotations"}, {"podLabels", "podAnnotations"}} {
		labels, _, _ := unstructured.NestedStringMap(fields, keys[0])
		if annotations, _, _ := unstructured.NestedStringMap(fields, keys[1]); o.Declaration == nil && len(annotations) > 0 {
			o.Declaration = workload.Declare(labels, annotations)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		if o.Declaration == nil {
			o.findDeclaration(bounded.Name(path+"."+key), fields[key])
		}
	}
	for _, key := range []string{"instances", "replicas", "replicaCount", "maxReplicas"} {
		if count, _ := fields[key].(int64); o.Declaration != nil && count > o.Instances {
			o.Instances, o.InstancesField = count, path+"."+key
		}
	}
}
