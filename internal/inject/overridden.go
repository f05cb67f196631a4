package inject

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/poolbudget/poolbudget/internal/driver"
)

// Override is a size that a template gives, and that injection replaces.
type Override struct {
	Pool                int
	Container, Variable string
}

// Overridden finds the sizes that a change of a template sets in vain.
func Overridden(targets []Target, old, changed *corev1.PodSpec) (found []Override) {
	for i := range changed.Containers {
		container := &changed.Containers[i]
		at := slices.IndexFunc(old.Containers, func(c corev1.Container) bool { return c.Name == container.Name })
		for _, target := range targets {
			if at < 0 || !reaches(target.Pool, container) {
				continue
			}
			was, is := poolOf(target).ownSizes(environmentOf(&old.Containers[at])), poolOf(target).ownSizes(environmentOf(container))
			for _, name := range slices.Sorted(maps.Keys(is)) {
				if is[name] != was[name] && is[name] != "" {
					found = append(found, Override{target.Index, container.Name, name})
				}
			}
		}
	}
	return found
}

// ownSizes holds what a container itself says, in each variable that gets the pool's size.
func (p pool) ownSizes(e *environment) map[string]string {
	sizes := map[string]string{}
	if size, ok := p.driver.Setting(driver.Size); ok {
		sizes[p.variable()], _ = p.ownSettings(e)(size)
	}
	for _, name := range sizedVariables(p.Pool) {
		if i := e.last(name); i >= 0 && !refersTo(p.Pool.Env[name], name) {
			sizes[name] = e.visible(i)
		}
	}
	return sizes
}
