package workload

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/poolspec"
)

// Kinds are the kinds that bear on a budget, by name. Each one's file registers it.
var Kinds []*Kind

var kindsByName = map[string]*Kind{}

func register(kind Kind) *Kind {
	Kinds, kindsByName[kind.Name] = append(Kinds, &kind), &kind
	slices.SortFunc(Kinds, func(a, b *Kind) int { return strings.Compare(a.Name, b.Name) })
	return &kind
}

// KindNamed returns nil for a kind that is not in Kinds.
func KindNamed(name string) *Kind { return kindsByName[name] }

var unknownKind Kind

// Known reports whether the object's kind is in Kinds.
func (r Ref) Known() bool { return kindsByName[r.Kind] != nil }

// Traits is the object's kind, or an empty one if that is not in Kinds.
func (r Ref) Traits() *Kind { return cmp.Or(kindsByName[r.Kind], &unknownKind) }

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
	// Scalable is set for a kind with a scale subresource.
	Scalable bool
	// Runs names the kind through which this one runs its pods, if any.
	Runs string
	// ReplicasField is what users call the object's Replicas.
	ReplicasField string
	// TemplateField is the path of the pod template, if that is not spec.template.
	TemplateField string
	// OlderVersions are also served, and have the fields that the reader reads.
	OlderVersions []string

	reader
}

// RunsOnce reports whether an object is one run: its template is fixed, and its status tells when it has finished.
func (k *Kind) RunsOnce() bool { return k != nil && k.Batch && k.Runs == "" }

// Manifest is an object with the pod template that it was read from.
type Manifest struct {
	*Object
	// Template is nil for a kind that has none.
	Template *corev1.PodTemplateSpec
}

// Decode reads an object from JSON, applying Kubernetes' defaults where they are missing.
func (k *Kind) Decode(data []byte) (Manifest, error) {
	typed := k.New()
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
	typed := k.New()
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
	// It may also stand on the workload itself, where a change of it replaces no pod.
	own := typed.GetAnnotations()[v1alpha1.GuaranteedReplicasAnnotation]
	if own != "" && !object.IsPart() {
		object.GuaranteedReplicas, _ = poolspec.ParseCount(own) // what is no count raises nothing
	}
	if template != nil {
		annotations := template.Annotations
		if own != "" {
			annotations = labels.Merge(annotations, labels.Set{v1alpha1.GuaranteedReplicasAnnotation: own})
		}
		object.Declaration, object.Labels = Declare(template.Labels, annotations), ReadLabels(template.Labels)
	}
	return Manifest{object, template}
}

type reader struct {
	// New returns an empty object of the kind's own Go type.
	New func() metav1.Object
	// Validate applies the API server's rules to the fields that a plan depends on. Kubernetes does not publish them as a library.
	Validate func(metav1.Object) field.ErrorList
	read     func(metav1.Object, *Object) *corev1.PodTemplateSpec
}

// reads wraps a kind's own part: filling in an Object and finding the pod template, and the rules of a built-in kind.
func reads[T any, P interface {
	*T
	metav1.Object
}](read func(P, *Object) *corev1.PodTemplateSpec, rules ...func(P) field.ErrorList) reader {
	return reader{
		New:  func() metav1.Object { return P(new(T)) },
		read: func(typed metav1.Object, into *Object) *corev1.PodTemplateSpec { return read(typed.(P), into) },
		Validate: func(typed metav1.Object) (errs field.ErrorList) {
			for _, rule := range rules {
				errs = append(errs, rule(typed.(P))...)
			}
			return errs
		},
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
