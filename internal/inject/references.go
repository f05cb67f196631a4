package inject

import (
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// referencePattern follows the kubelet, for which "$$" is a dollar sign that starts
// nothing. It also takes in a "$(" that is never closed, so that no text is scanned twice.
var referencePattern = regexp.MustCompile(`\$\$|\$\([^)]*\)?`)

func reference(name string) string { return "$(" + name + ")" }

// references lists the names that a value refers to.
func references(value string) (names []string) {
	substitute(value, func(name string) (string, bool) {
		names = append(names, name)
		return "", false
	})
	return names
}

func refersTo(value, name string) bool {
	return strings.Contains(value, name) && slices.Contains(references(value), name)
}

func anyRefersTo(vars []corev1.EnvVar, name string) bool {
	return slices.ContainsFunc(vars, func(v corev1.EnvVar) bool { return refersTo(v.Value, name) })
}

// substitute replaces the references for which lookup has a text, and leaves the rest to the kubelet.
func substitute(value string, lookup func(name string) (string, bool)) string {
	return referencePattern.ReplaceAllStringFunc(value, func(match string) string {
		if name, ok := strings.CutSuffix(match[len("$("):], ")"); ok {
			if text, ok := lookup(name); ok {
				return text
			}
		}
		return match
	})
}
