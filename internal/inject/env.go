// Package inject turns a pod's pools into its containers' variables, and checks
// beforehand that those will reach the pools. It does no I/O.
package inject

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/driver"
	"github.com/poolbudget/poolbudget/internal/poolspec"
)

const (
	// reservedPrefix starts the names of the operator's own variables.
	reservedPrefix = "POOLBUDGET_"
	// originalPrefix is put before the name of a variable that has been extended.
	originalPrefix = reservedPrefix + "ORIGINAL_"
)

// SizeVariable is the variable that holds the size of the pool at this index.
func SizeVariable(pool int) string { return reservedPrefix + "SIZE_" + strconv.Itoa(pool) }

// Injected reports whether any container has been through Env.
func Injected(spec *corev1.PodSpec) bool {
	return slices.ContainsFunc(slices.Concat(spec.InitContainers, spec.Containers), func(c corev1.Container) bool {
		return slices.ContainsFunc(c.Env, func(v corev1.EnvVar) bool { return strings.HasPrefix(v.Name, reservedPrefix) })
	})
}

// Target is one pool to inject.
type Target struct {
	// Index is the pool's place in the pools annotation.
	Index int
	Pool  poolspec.Pool
	// Timeouts are those of the pool's budget, or nil.
	Timeouts *v1alpha1.Timeouts
}

// pool is a target with its driver, which is zero if it has none.
type pool struct {
	Target
	driver driver.Driver
}

func poolOf(target Target) pool {
	d, _ := driver.Lookup(target.Pool.Driver)
	return pool{target, d}
}

// inString reports whether the pool is sized through a connection string.
func (p pool) inString() bool { return p.driver.Syntax != driver.Variables }

// variable is the one through which the pool's driver gets its size, or "".
func (p pool) variable() string {
	if p.inString() {
		return cmp.Or(p.Pool.Variable, p.driver.Variable)
	}
	size, _ := p.driver.Setting(driver.Size)
	return size.Key
}

// Sizes reports whether the pool's program is told its size.
func Sizes(pool poolspec.Pool) bool { return pool.Driver != "" || len(sizedVariables(pool)) > 0 }

// sizedVariables lists the variables of a pool's env that carry the size.
func sizedVariables(pool poolspec.Pool) []string {
	return slices.DeleteFunc(envNames(pool), func(name string) bool { return !refersTo(pool.Env[name], sizePlaceholder) })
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
			poolOf(target).inject(e)
		}
	}
	return e.vars, !equality.Semantic.DeepEqual(e.vars, container.Env)
}

func reaches(pool poolspec.Pool, container *corev1.Container) bool {
	return pool.Container == "" || pool.Container == container.Name
}

func (p pool) size() string { return reference(SizeVariable(p.Index)) }

func (p pool) inject(e *environment) {
	assignments := append(p.driverAssignments(e), p.envAssignments(e)...)
	if anyRefersTo(assignments, SizeVariable(p.Index)) {
		e.set(corev1.EnvVar{Name: SizeVariable(p.Index), ValueFrom: &corev1.EnvVarSource{
			FieldRef: &corev1.ObjectFieldSelector{
				// The API server defaults the version, which would make a second injection differ.
				APIVersion: "v1",
				FieldPath:  "metadata.annotations['" + v1alpha1.SizeAnnotation(p.Index) + "']",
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

func (p pool) driverAssignments(e *environment) []corev1.EnvVar {
	if p.inString() {
		return p.extendConnectionString(e)
	}
	// The pool's own env has the last word on a minimum or a timeout.
	return p.settings(e.setting, envNames(p.Pool))
}

func (p pool) envAssignments(e *environment) []corev1.EnvVar {
	var assignments []corev1.EnvVar
	for _, name := range envNames(p.Pool) {
		value := p.Pool.Env[name]
		filled, lacking := p.fill(value)
		if e.unsupplied(value) == "" && (lacking == "" || refersTo(value, sizePlaceholder)) {
			assignments = append(assignments, corev1.EnvVar{Name: name, Value: filled})
		}
	}
	return assignments
}

// unsupplied returns a variable that a pool's env value needs and the container is known to lack, or "".
func (e *environment) unsupplied(value string) string {
	for _, name := range variablesRead(value) {
		if !e.maySupply(name) {
			return name
		}
	}
	return ""
}

func envNames(pool poolspec.Pool) []string { return slices.Sorted(maps.Keys(pool.Env)) }
