// Package inject turns a pod's pools into its containers' variables, and checks
// beforehand that those will reach the pools. It does no I/O.
package inject

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/driver"
	"github.com/poolbudget/poolbudget/internal/poolspec"
)

// Target is one pool to inject.
type Target struct {
	// Index is the pool's place in the pools annotation.
	Index int
	Pool  poolspec.Pool
	// Timeouts are those of the pool's budget, or nil.
	Timeouts *v1alpha1.Timeouts
}

// Env returns the container's whole env with the targets injected, and whether
// that differs from what it has. It passes over targets that name another
// container, and a second injection changes nothing.
//
// The size is not known yet: the variables read it from the pod's
// v1alpha1.SizeAnnotation when the container starts.
func Env(container *corev1.Container, targets []Target) (env []corev1.EnvVar, changed bool) {
	e := environmentOf(container)
	for _, target := range targets {
		if reaches(target.Pool, container) {
			target.inject(e)
		}
	}
	return e.vars, !equality.Semantic.DeepEqual(e.vars, container.Env)
}

func reaches(pool poolspec.Pool, container *corev1.Container) bool {
	return pool.Container == "" || pool.Container == container.Name
}

func (t Target) size() string { return reference(SizeVariable(t.Index)) }

func (t Target) inject(e *environment) {
	assignments := append(t.driverAssignments(e), t.envAssignments(e)...)
	if anyRefersTo(assignments, SizeVariable(t.Index)) {
		e.set(corev1.EnvVar{Name: SizeVariable(t.Index), ValueFrom: &corev1.EnvVarSource{
			FieldRef: &corev1.ObjectFieldSelector{
				// The API server defaults the version, which would make a second injection differ.
				APIVersion: "v1",
				FieldPath:  "metadata.annotations['" + v1alpha1.SizeAnnotation(t.Index) + "']",
			},
		}})
	}
	for _, v := range assignments {
		if refersTo(v.Value, v.Name) {
			e.extend(v.Name, v.Value)
		} else {
			e.set(v)
		}
	}
}

func (t Target) driverAssignments(e *environment) []corev1.EnvVar {
	d, ok := driver.Lookup(t.Pool.Driver)
	if !ok || d.Manual != nil {
		return nil
	}
	if d.Syntax != driver.Variables {
		return t.extendConnectionString(d, e)
	}
	var assignments []corev1.EnvVar
	for _, s := range t.settings(d, e.setting) {
		// The pool's own env has the last word on a minimum or a timeout.
		if !slices.ContainsFunc(envNames(t.Pool), s.Matches) {
			assignments = append(assignments, corev1.EnvVar{Name: s.Key, Value: s.value})
		}
	}
	return assignments
}

func (t Target) envAssignments(e *environment) []corev1.EnvVar {
	var assignments []corev1.EnvVar
	for _, name := range envNames(t.Pool) {
		value := t.Pool.Env[name]
		filled, lacking := t.fill(value)
		if e.unsupplied(value) == "" && (lacking == "" || refersTo(value, sizePlaceholder)) {
			assignments = append(assignments, corev1.EnvVar{Name: name, Value: filled})
		}
	}
	return assignments
}

// unsupplied returns a variable that a pool's env value needs and the container is known to lack, or "".
func (e *environment) unsupplied(value string) string {
	for _, name := range references(value) {
		if !slices.Contains(placeholders, name) && !e.maySupply(name) {
			return name
		}
	}
	return ""
}

func envNames(pool poolspec.Pool) []string { return slices.Sorted(maps.Keys(pool.Env)) }
