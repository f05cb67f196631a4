package inject

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// environment is a copy of one container's env. Its edits keep to the kubelet's
// rule that a variable sees only envFrom and the variables before it.
type environment struct {
	// Container is as it was given, and is never changed.
	*corev1.Container
	vars []corev1.EnvVar
	// front is where the next new variable goes: early, so that the template's own see it.
	front int
}

func environmentOf(container *corev1.Container) *environment {
	return &environment{Container: container, vars: slices.Clone(container.Env)}
}

// last returns the index of the definition that counts, or -1.
func (e *environment) last(name string) int { return lastIndex(e.vars, name) }

func lastIndex(vars []corev1.EnvVar, name string) int {
	for i := range slices.Backward(vars) {
		if vars[i].Name == name {
			return i
		}
	}
	return -1
}

func (e *environment) remove(name string) {
	e.vars = slices.DeleteFunc(e.vars, func(v corev1.EnvVar) bool { return v.Name == name })
}

// envFromMaySupply reports whether a Secret or ConfigMap, which the operator does not read, could hold the name.
func (e *environment) envFromMaySupply(name string) bool {
	return slices.ContainsFunc(e.EnvFrom, func(source corev1.EnvFromSource) bool {
		return strings.HasPrefix(name, source.Prefix)
	})
}

// maySupply is false when the kubelet is certain not to expand a reference to the name.
func (e *environment) maySupply(name string) bool {
	fromService := strings.HasSuffix(name, "_SERVICE_HOST") || strings.Contains(name, "_SERVICE_PORT")
	return e.last(name) >= 0 || e.envFromMaySupply(name) || fromService
}

// set defines a variable in the place of the template's own, if there is one.
func (e *environment) set(v corev1.EnvVar) {
	at := slices.IndexFunc(e.vars, func(old corev1.EnvVar) bool { return old.Name == v.Name })
	if at < 0 {
		at = e.front
	}
	e.remove(v.Name)
	e.insert(at, v)
}

// insert puts a variable at an index, or later if it refers to one that is defined later.
func (e *environment) insert(at int, v corev1.EnvVar) {
	for _, name := range references(v.Value) {
		at = max(at, e.last(name)+1)
	}
	if at == e.front {
		e.front++
	}
	e.vars = slices.Insert(e.vars, at, v)
}

// original returns the index of the template's own definition of a variable,
// which an earlier injection may have renamed; -1 if its env has none.
func (e *environment) original(name string) int {
	renamed := originalPrefix + name
	if i := e.last(renamed); i >= 0 && anyRefersTo(e.vars[i:], renamed) {
		return i
	}
	i := e.last(name)
	if i >= 0 && refersTo(e.vars[i].Value, name) && strings.Contains(e.vars[i].Value, "$("+reservedPrefix) {
		return -1 // An earlier injection's extension of envFrom.
	}
	return i
}

// extend defines a variable by a value that refers to the variable itself. An
// extension that is already there stays, with whatever other webhooks have added to it.
func (e *environment) extend(name, value string) {
	renamed := originalPrefix + name
	onRenamed := substitute(value, func(ref string) (string, bool) { return reference(renamed), ref == name })
	holds := func(text string) bool {
		return slices.ContainsFunc(e.vars, func(v corev1.EnvVar) bool {
			return strings.Contains(v.Value, text) && (v.Name == name || text == onRenamed)
		})
	}
	switch i := e.original(name); {
	case holds(value), holds(onRenamed):
	case i < 0:
		e.set(corev1.EnvVar{Name: name, Value: value})
	case e.vars[i].Name == renamed:
		e.set(corev1.EnvVar{Name: name, Value: onRenamed})
	default:
		e.remove(renamed)
		e.dropShadowed(name)
		i = e.last(name)
		e.vars[i].Name = renamed
		e.insert(i+1, corev1.EnvVar{Name: name, Value: onRenamed})
	}
}

// dropShadowed removes the earlier definitions of a name, unless one of them is read.
func (e *environment) dropShadowed(name string) {
	if last := e.last(name); !anyRefersTo(e.vars[:last+1], name) {
		earlier := slices.DeleteFunc(e.vars[:last], func(v corev1.EnvVar) bool { return v.Name == name })
		e.vars = append(earlier, e.vars[last:]...)
	}
}

// mostLookups bounds the work on a value whose references multiply.
const mostLookups = 32

// visible returns the literal at an index, with the literals that it refers to
// filled in. References to values that cannot be read stay as they are.
func (e *environment) visible(index int) string {
	lookups := 0
	var fill func(index int) string
	fill = func(index int) string {
		return substitute(e.vars[index].Value, func(name string) (string, bool) {
			lookups++
			if lookups > mostLookups {
				return "", false
			}
			source := lastIndex(e.vars[:index], name)
			if source < 0 || e.vars[source].ValueFrom != nil {
				return "", false
			}
			return fill(source), true
		})
	}
	return fill(index)
}
