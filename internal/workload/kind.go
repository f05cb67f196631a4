package workload

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
)

// Kinds are the kinds that bear on a budget.
var Kinds = []*Kind{
	deploymentKind, replicaSetKind, statefulSetKind, daemonSetKind, jobKind, cronJobKind,
	hpaKind, scaledObjectKind, scaledJobKind, rolloutKind, poolerKind,
}

var kindsByName = map[string]*Kind{}

func init() {
	for _, kind := range Kinds {
		kindsByName[kind.Name] = kind
	}
}

// KindNamed returns nil for a kind that is not in Kinds.
func KindNamed(name string) *Kind { return kindsByName[name] }

// KindOf returns nil for a kind that is not in Kinds.
func KindOf(groupKind schema.GroupKind) *Kind {
	if kind := KindNamed(groupKind.Kind); kind != nil && kind.Resource.Group == groupKind.Group {
		return kind
	}
	return nil
}

// Kind reads the objects of one Kubernetes kind.
type Kind struct {
	Name     string
	Resource schema.GroupVersionResource
	// Custom is set for a kind that exists only once its CRD is installed.
	Custom bool
	// Batch is set for a kind whose pods run to completion.
	Batch bool
	// Restartable is set for a kind that kubectl rollout restart knows.
	Restartable bool
	// Runs names the kind through which this one runs its pods, if any.
	Runs string
	// ReplicasField is what users call the object's Replicas.
	ReplicasField string

	reader
}

// Manifest is an object with the pod template that it was read from.
type Manifest struct {
	*Object
	// Template is nil for a kind that has none.
	Template *corev1.PodTemplateSpec
}

// Decode reads an object from JSON, applying Kubernetes' defaults where they are missing.
func (k *Kind) Decode(data []byte) (Manifest, error) {
	typed := k.zero()
	if err := json.Unmarshal(data, typed); err != nil {
		return Manifest{}, fmt.Errorf("read %s: %w", k.Name, err)
	}
	return k.manifest(typed), nil
}

// Read reads an object of the kind's own Go type, or an unstructured one.
func (k *Kind) Read(object runtime.Object) (Manifest, error) {
	loose, ok := object.(*unstructured.Unstructured)
	if !ok {
		return k.manifest(object.(metav1.Object)), nil
	}
	typed := k.zero()
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(loose.Object, typed); err != nil {
		return Manifest{}, fmt.Errorf("read %s %s/%s: %w", k.Name, loose.GetNamespace(), loose.GetName(), err)
	}
	return k.manifest(typed), nil
}

func (k *Kind) manifest(typed metav1.Object) Manifest {
	object := &Object{
		Ref:     Ref{k.Name, typed.GetNamespace(), typed.GetName()},
		UID:     typed.GetUID(),
		Version: ParseVersion(typed.GetResourceVersion()),
		Created: typed.GetCreationTimestamp().Unix(),
		Owner:   controllerOf(typed),
	}
	template := k.read(typed, object)
	if template != nil {
		object.Declaration = Declare(template.Labels, template.Annotations)
	}
	return Manifest{object, template}
}

type reader struct {
	zero func() metav1.Object
	read func(metav1.Object, *Object) *corev1.PodTemplateSpec
}

// reads wraps a kind's own part: filling in an Object, and finding the pod template.
func reads[T any, P interface {
	*T
	metav1.Object
}](read func(P, *Object) *corev1.PodTemplateSpec) reader {
	return reader{
		zero: func() metav1.Object { return P(new(T)) },
		read: func(typed metav1.Object, into *Object) *corev1.PodTemplateSpec { return read(typed.(P), into) },
	}
}

func countOr(count *int32, fallback int) int {
	if count == nil {
		return fallback
	}
	return max(0, int(*count))
}

// selectorText replaces a long selector with one for all unlabelled pods, whose owners then tell them apart.
func selectorText(selector *metav1.LabelSelector) string {
	const longest = 2048
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	if err != nil {
		return ""
	}
	if text := parsed.String(); len(text) <= longest {
		return text
	}
	return "!" + v1alpha1.BudgetLabel
}
