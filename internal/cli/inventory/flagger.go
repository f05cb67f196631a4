package inventory

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/poolbudget/poolbudget/internal/cli/manifest"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// canary is what a Flagger Canary says of the copies that it makes.
type canary struct {
	Spec struct {
		TargetRef     autoscalingv2.CrossVersionObjectReference `json:"targetRef"`
		AutoscalerRef struct {
			Kind                  string `json:"kind"`
			Name                  string `json:"name"`
			PrimaryScalerReplicas struct {
				MinReplicas *int32 `json:"minReplicas"`
				MaxReplicas *int32 `json:"maxReplicas"`
			} `json:"primaryScalerReplicas"`
		} `json:"autoscalerRef"`
	} `json:"spec"`
}

// primaryLabels are those of which Flagger changes the first that a selector has, by default.
var primaryLabels = []string{"app", "name", "app.kubernetes.io/name"}

// applyCanaries makes the copies that Flagger would: for a Canary in the files, and of a workload in them that has one already.
func (v *Inventory) applyCanaries(objects []manifest.Object) {
	for _, object := range objects {
		loose, _ := object.Object.(*unstructured.Unstructured)
		if loose == nil || loose.GroupVersionKind().GroupKind().String() != workload.FlaggerCanary {
			continue
		}
		// One that is not read in full stays among what was skipped.
		if err := v.applyCanary(loose, object.Source); err != nil {
			v.Uncopied = append(v.Uncopied, fmt.Errorf("%s: %w", object, err))
		} else {
			v.others = slices.DeleteFunc(v.others, func(other manifest.Object) bool { return other.Object == object.Object })
		}
	}
	for _, primary := range v.Objects {
		if original := v.Objects[primary.CopyOf]; original.InFile() && !primary.InFile() {
			v.copyWorkload(original, original.Source)
		}
	}
}

func (v *Inventory) applyCanary(object *unstructured.Unstructured, source manifest.Source) error {
	c, err := convert[canary](object)
	if err != nil {
		return err
	}
	target, scaler := c.Spec.TargetRef, c.Spec.AutoscalerRef
	original := v.Objects[workload.Ref{Kind: target.Kind, Namespace: object.GetNamespace(), Name: target.Name}]
	if original.template == nil {
		return fmt.Errorf("spec.targetRef: there is no workload of kind %q and name %q", target.Kind, target.Name)
	}
	v.copyWorkload(original, source)
	if scaler.Name == "" {
		return nil
	}
	autoscaler, found := v.Objects[workload.Ref{Kind: scaler.Kind, Namespace: original.Namespace, Name: scaler.Name}]
	if !found {
		return fmt.Errorf("spec.autoscalerRef: there is no autoscaler of kind %q and name %q", scaler.Kind, scaler.Name)
	}
	copied := v.copyOf(autoscaler)
	copied.Target.Name += workload.PrimarySuffix
	copied.MinReplicas = int(ptr.Deref(scaler.PrimaryScalerReplicas.MinReplicas, int32(copied.MinReplicas)))
	copied.Replicas = int(ptr.Deref(scaler.PrimaryScalerReplicas.MaxReplicas, int32(copied.Replicas)))
	if min(copied.MinReplicas, copied.Replicas) < 0 {
		return errors.New("spec.autoscalerRef.primaryScalerReplicas: must not be negative")
	}
	v.put(Object{Object: copied, Source: source})
	return nil
}

func (v *Inventory) copyWorkload(original Object, source manifest.Source) {
	primary, template := v.copyOf(original), original.Template()
	running := ptr.Deref(v.Objects[primary.Ref].Object, workload.Object{}).Replicas
	primary.CopyOf, primary.Replicas = original.Ref, cmp.Or(original.Replicas, running, 1)
	if v.Autoscaled(primary.Ref) {
		primary.Replicas = cmp.Or(running, primary.Replicas)
	}
	selector, _ := labels.ConvertSelectorToLabelsMap(original.Selector) // Flagger reads only matchLabels
	for _, key := range primaryLabels {
		if selector.Has(key) {
			changed := labels.Set{key: selector[key] + workload.PrimarySuffix}
			template.Labels, primary.Selector = labels.Merge(template.Labels, changed), changed.String()
			break
		}
	}
	primary.Labels = workload.ReadLabels(template.Labels)
	v.put(objectOf(workload.Manifest{Object: primary, Template: template}, source))
}

// copyOf takes the place of the copy that exists, if one does.
func (v *Inventory) copyOf(original Object) *workload.Object {
	copied := *original.Object
	copied.Name += workload.PrimarySuffix
	stored := ptr.Deref(v.Objects[copied.Ref].Object, workload.Object{})
	copied.UID, copied.Created, copied.Owner = stored.UID, stored.Created, stored.Owner
	return &copied
}
