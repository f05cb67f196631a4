// Package injecttest resolves a container's env as the kubelet does, for tests
// that have no node. It shares no code with the injection that it checks.
package injecttest

import (
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
)

// Sources are what a container's env can read.
type Sources struct {
	// Annotations are the pod's.
	Annotations map[string]string
	// Secrets holds each Secret's keys by its name.
	Secrets map[string]map[string]string
}

// Sizes returns the annotations of a pod whose pools were granted these sizes.
func Sizes(sizes ...int) map[string]string {
	annotations := map[string]string{}
	for pool, size := range sizes {
		annotations[v1alpha1.SizeAnnotation(pool)] = strconv.Itoa(size)
	}
	return annotations
}

// Resolve returns the variables that the container's process would see.
func Resolve(container *corev1.Container, sources Sources) map[string]string {
	resolved := map[string]string{}
	for _, from := range container.EnvFrom {
		for key, value := range sources.Secrets[from.SecretRef.Name] {
			resolved[from.Prefix+key] = value
		}
	}
	for _, v := range container.Env {
		switch from := v.ValueFrom; {
		case from == nil:
			resolved[v.Name] = expand(v.Value, resolved)
		case from.SecretKeyRef != nil:
			resolved[v.Name] = sources.Secrets[from.SecretKeyRef.Name][from.SecretKeyRef.Key]
		case from.FieldRef != nil:
			key := strings.TrimSuffix(strings.TrimPrefix(from.FieldRef.FieldPath, "metadata.annotations['"), "']")
			resolved[v.Name] = sources.Annotations[key]
		}
	}
	return resolved
}

func expand(text string, known map[string]string) string {
	var out strings.Builder
	for text != "" {
		name, rest, closed := strings.Cut(strings.TrimPrefix(text, "$("), ")")
		switch {
		case strings.HasPrefix(text, "$$"):
			out.WriteByte('$')
			text = text[2:]
		case strings.HasPrefix(text, "$(") && closed:
			value, found := known[name]
			if !found {
				value = "$(" + name + ")"
			}
			out.WriteString(value)
			text = rest
		default:
			out.WriteByte(text[0])
			text = text[1:]
		}
	}
	return out.String()
}
