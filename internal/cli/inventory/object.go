package inventory

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/poolbudget/poolbudget/internal/cli/manifest"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// Object is a workload or an autoscaler, and where it was read.
type Object struct {
	*workload.Object
	Source manifest.Source
	// Labelled is set when the object itself, and not only its template, has the budget label.
	Labelled bool
	// Instances is the most pods that an object of an unknown kind asks for, in the field InstancesField.
	Instances      int64
	InstancesField string

	// template is encoded, in a fifth of the memory; nil for none.
	template []byte
}

func objectOf(read workload.Manifest, source manifest.Source) Object {
	object := Object{Object: read.Object, Source: source}
	if read.Template != nil {
		object.template, _ = read.Template.Marshal() // its types always encode
	}
	return object
}

// Template returns a copy of the object's own pod template; nil if it has none.
func (o Object) Template() *corev1.PodTemplateSpec {
	if o.template == nil {
		return nil
	}
	template := &corev1.PodTemplateSpec{}
	_ = template.Unmarshal(o.template) // it was encoded here
	return template
}

// Manifest is the object with that.
func (o Object) Manifest() workload.Manifest {
	return workload.Manifest{Object: o.Object, Template: o.Template()}
}

// InFile reports whether the object came from a file.
func (o Object) InFile() bool { return o.Source.File != "" }

// Unplanned reports whether the operator would plan no pods for the object, since it does not read its kind.
func (o Object) Unplanned() bool {
	return !o.Known() && (o.Declaration == nil || o.Declaration.MaxPods == 0)
}
