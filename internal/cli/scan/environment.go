package scan

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// Store names a ConfigMap or a Secret.
type Store struct{ Kind, Namespace, Name string }

// The kinds of Store.
const (
	ConfigMap = "ConfigMap"
	Secret    = "Secret"
)

func (s Store) String() string { return s.Kind + " " + s.Name }

// Lookup returns a store's entries, if they can be seen.
type Lookup func(Store) (map[string]string, bool)

// variable is one of a container's variables, or its command line. Its value
// may be a password: only numbers and host names are ever taken from it.
type variable struct {
	name, value string
	// from is where the value is kept; zero for the template itself.
	from Store
	// hidden is set when the value cannot be seen.
	hidden bool
	// secret is set when any part of the value came from a Secret.
	secret bool
}

const commandLine = "the command line"

func (v variable) String() string {
	if v.from == (Store{}) {
		return v.name
	}
	return v.name + " in " + v.from.String()
}

// environment is what a container starts with.
type environment struct {
	image string
	// variables are sorted by name, with the command line last.
	variables []variable
	// unseen are the stores in envFrom that cannot be seen.
	unseen []Store
}

// Past this, a value is not expanded further: references can double its size at each step.
const maxValueBytes = 64 << 10

var (
	reference    = regexp.MustCompile(`\$\(([-.\w]+)\)`)
	variableName = regexp.MustCompile(`^[A-Za-z_][-.\w]*$`)
)

// resolve follows the kubelet: env beats envFrom, a later entry beats an
// earlier one, and $(NAME) expands what is already defined.
func resolve(container corev1.Container, namespace string, lookup Lookup) environment {
	env := environment{image: container.Image}
	defined := map[string]variable{}
	for _, source := range container.EnvFrom {
		var store Store
		switch {
		case source.ConfigMapRef != nil:
			store = Store{ConfigMap, namespace, source.ConfigMapRef.Name}
		case source.SecretRef != nil:
			store = Store{Secret, namespace, source.SecretRef.Name}
		default:
			continue
		}
		entries, seen := lookup(store)
		if !seen {
			env.unseen = append(env.unseen, store)
		}
		for key, value := range entries {
			defined[source.Prefix+key] = variable{name: source.Prefix + key, value: value, from: store, secret: store.Kind == Secret}
		}
	}
	for _, entry := range container.Env {
		if entry.ValueFrom == nil {
			defined[entry.Name] = expand(entry.Name, entry.Value, defined)
		} else {
			defined[entry.Name] = fetch(entry, namespace, lookup)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(defined)) {
		// Names are printed in shell commands and in YAML.
		if variableName.MatchString(name) {
			env.variables = append(env.variables, defined[name])
		}
	}
	command := strings.Join(slices.Concat(container.Command, container.Args), " ")
	env.variables = append(env.variables, expand(commandLine, command, defined))
	return env
}

func expand(name, value string, defined map[string]variable) variable {
	expanded := variable{name: name}
	room := maxValueBytes
	expanded.value = reference.ReplaceAllStringFunc(value, func(match string) string {
		other, ok := defined[match[2:len(match)-1]]
		if room -= len(other.value); !ok || other.hidden || room < 0 {
			return match
		}
		expanded.secret = expanded.secret || other.secret
		return other.value
	})
	return expanded
}

func fetch(entry corev1.EnvVar, namespace string, lookup Lookup) variable {
	fetched := variable{name: entry.Name, hidden: true}
	var key string
	switch source := entry.ValueFrom; {
	case source.ConfigMapKeyRef != nil:
		fetched.from, key = Store{ConfigMap, namespace, source.ConfigMapKeyRef.Name}, source.ConfigMapKeyRef.Key
	case source.SecretKeyRef != nil:
		fetched.from, key = Store{Secret, namespace, source.SecretKeyRef.Name}, source.SecretKeyRef.Key
	default:
		return fetched
	}
	entries, _ := lookup(fetched.from)
	value, seen := entries[key]
	fetched.value, fetched.hidden, fetched.secret = value, !seen, fetched.from.Kind == Secret
	return fetched
}

// find returns the first variable that passes the test.
func (e environment) find(test func(variable) bool) (variable, bool) {
	if i := slices.IndexFunc(e.variables, test); i >= 0 {
		return e.variables[i], true
	}
	return variable{}, false
}

// program is the last part of the image's name, such as "keycloak".
func (e environment) program() string {
	name, _, _ := strings.Cut(e.image, "@")
	name, _, _ = strings.Cut(name[strings.LastIndex(name, "/")+1:], ":")
	return name
}

// blindSpots lists where a pool's size could be set without scan seeing it.
func (e environment) blindSpots() []string {
	var spots []string
	for _, store := range e.unseen {
		spots = append(spots, fmt.Sprintf("%s (envFrom)", store))
	}
	for _, v := range e.variables {
		if v.hidden && connectionName.MatchString(v.name) && !hostName.MatchString(v.name) {
			spots = append(spots, v.String())
		}
	}
	return spots
}
