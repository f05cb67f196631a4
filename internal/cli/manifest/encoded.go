package manifest

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolbudget/poolbudget/internal/workload"
)

// message is a built-in kind's Go type. A claim has these methods too, but only for its metadata.
type message interface {
	Marshal() ([]byte, error)
	Unmarshal([]byte) error
}

func nameOf(object client.Object) *metav1.PartialObjectMetadata {
	name := &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Namespace: object.GetNamespace(), Name: object.GetName(), GenerateName: object.GetGenerateName()}}
	name.SetGroupVersionKind(object.GetObjectKind().GroupVersionKind())
	return name
}

func (o Object) kind() *workload.Kind {
	return workload.KindOf(o.GetObjectKind().GroupVersionKind().GroupKind())
}

// encode leaves a built-in workload or autoscaler only its name. All are read before any is used, and so take a fifth of the memory.
func (o Object) encode() Object {
	if typed, ok := o.Object.(message); ok && o.kind() != nil && o.kind() != workload.ClaimKind {
		o.encoded, _ = typed.Marshal() // its types always encode
		o.Object = nameOf(o.Object)
	}
	return o
}

// Whole returns the object with all of its fields.
func (o Object) Whole() Object {
	if o.encoded == nil {
		return o
	}
	whole := o.kind().New().(client.Object)
	_ = whole.(message).Unmarshal(o.encoded) // it was encoded here
	whole.SetName(o.GetName())
	whole.GetObjectKind().SetGroupVersionKind(o.GetObjectKind().GroupVersionKind())
	return Object{Object: whole, Source: o.Source}
}
