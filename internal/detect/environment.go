package detect

import (
	"cmp"
	"maps"
	"path"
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

// Lookup returns a store's entries, if they can be seen. A nil Lookup sees none.
type Lookup func(Store) (map[string]string, bool)

// A pod's text is read up to these limits, and the rest is unseen. With no
// stores to look in it gets a tenth of them, since that is how admission reads it.
const (
	maxPodBytes    = 1 << 20
	maxPodSettings = 10_000
	maxContainers  = 32
)

// reader reads one pod's containers.
type reader struct {
	spec      *corev1.PodSpec
	namespace string
	lookup    Lookup
	// bytes, settings and containers are what is left of the limits.
	bytes, settings, containers int
}

func (r *reader) entries(store Store) (map[string]string, bool) {
	if r.lookup == nil {
		return nil, false
	}
	return r.lookup(store)
}

var (
	kubeletReference = regexp.MustCompile(`\$\(([-.\w]+)\)`)
	// anyReference also matches those of a shell, and of the usual configuration files.
	anyReference = regexp.MustCompile(`\$\(([-.\w]+)\)|\$\{(\w+)(?::[^}]*)?\}|\$(\w+)|^<%=\s*ENV\W+(?:fetch\W+)?(\w+).*%>$`)
	// printable names are safe in shell commands and in YAML.
	printable = regexp.MustCompile(`^[A-Za-z_][-.\w]{0,127}$`)
)

// read follows the kubelet: env beats envFrom, a later entry beats an earlier
// one, and $(NAME) expands what is already defined.
func (r *reader) read(spec *corev1.Container) *container {
	c := &container{Container: spec, reader: r, variables: map[string]setting{}}
	r.containers--
	if r.containers < 0 {
		c.Container, c.cut = &corev1.Container{Name: spec.Name}, true
		return c
	}
	for _, source := range spec.EnvFrom {
		c.defineAll(source)
	}
	for _, entry := range spec.Env {
		if !c.afford(entry.Name) {
			break
		}
		if entry.ValueFrom == nil {
			c.variables[entry.Name] = c.expand(setting{text: entry.Value}, kubeletReference)
		} else {
			c.variables[entry.Name] = r.valueFrom(entry.ValueFrom)
		}
	}
	c.addArguments(setting{holder: commandLine}, strings.Join(slices.Concat(spec.Command, spec.Args), " "))
	for _, name := range slices.Sorted(maps.Keys(c.variables)) {
		if printable.MatchString(name) {
			c.addVariable(name)
		}
	}
	for _, mount := range spec.VolumeMounts {
		c.addMount(mount)
	}
	return c
}

func (c *container) defineAll(source corev1.EnvFromSource) {
	store := Store{Namespace: c.reader.namespace}
	switch {
	case source.ConfigMapRef != nil:
		store.Kind, store.Name = ConfigMap, source.ConfigMapRef.Name
	case source.SecretRef != nil:
		store.Kind, store.Name = Secret, source.SecretRef.Name
	default:
		return
	}
	entries, seen := c.reader.entries(store)
	if !seen {
		c.unseen = append(c.unseen, store)
	}
	for key, value := range entries {
		c.variables[source.Prefix+key] = setting{text: value, value: value, from: store, shared: true, secret: store.Kind == Secret}
	}
}

// expand fills in a setting's value from its text.
func (c *container) expand(s setting, references *regexp.Regexp) setting {
	s.value = s.text
	if !strings.ContainsAny(s.text, "$%") || !c.afford(s.text) {
		return s
	}
	s.value = references.ReplaceAllStringFunc(s.text, func(match string) string {
		name := cmp.Or(references.FindStringSubmatch(match)[1:]...)
		other, defined := c.variables[name]
		known := defined && !other.hidden && c.afford(other.value)
		if match == s.text {
			s.hidden = !known
			if defined && printable.MatchString(name) {
				s.variable = name
			}
		}
		if !known {
			return match
		}
		s.secret = s.secret || other.secret
		return other.value
	})
	return s
}

// affordSetting takes a setting off the limits, or notes that it is past them.
func (c *container) affordSetting() bool {
	c.reader.settings--
	c.cut = c.cut || c.reader.settings < 0
	return c.reader.settings >= 0
}

// afford takes a text off the limits, or notes that it is past them.
func (c *container) afford(text string) bool {
	if len(text) > c.reader.bytes || c.reader.settings <= 0 {
		c.cut = true
		return false
	}
	c.reader.bytes -= len(text)
	return true
}

func (r *reader) valueFrom(source *corev1.EnvVarSource) setting {
	var store Store
	var key string
	switch {
	case source.ConfigMapKeyRef != nil:
		store, key = Store{ConfigMap, r.namespace, source.ConfigMapKeyRef.Name}, source.ConfigMapKeyRef.Key
	case source.SecretKeyRef != nil:
		store, key = Store{Secret, r.namespace, source.SecretKeyRef.Name}, source.SecretKeyRef.Key
	default:
		return setting{hidden: true}
	}
	entries, _ := r.entries(store)
	value, seen := entries[key]
	return setting{text: value, value: value, from: store, entry: key, hidden: !seen, secret: store.Kind == Secret}
}

func (c *container) addMount(mount corev1.VolumeMount) {
	if !c.affordSetting() {
		return
	}
	i := slices.IndexFunc(c.reader.spec.Volumes, func(v corev1.Volume) bool { return v.Name == mount.Name })
	if i < 0 {
		return
	}
	add := func(kind, name string, items []corev1.KeyToPath) {
		store := Store{kind, c.reader.namespace, name}
		entries, seen := c.reader.entries(store)
		// Most mounted Secrets are certificates.
		if !seen && !certificates.MatchString(name) && (kind == ConfigMap || configuration.MatchString(name+mount.MountPath)) {
			c.unseen = append(c.unseen, store)
		}
		if len(items) == 0 {
			for _, key := range slices.Sorted(maps.Keys(entries)) {
				items = append(items, corev1.KeyToPath{Key: key, Path: key})
			}
		}
		for _, item := range items {
			if mounted := mount.SubPath == "" || mount.SubPath == item.Path || mount.SubPath == path.Dir(item.Path); mounted && printable.MatchString("_"+item.Key) {
				c.addFile(setting{holder: item.Key, from: store, shared: true, secret: kind == Secret}, strings.TrimPrefix(entries[item.Key], "\ufeff"))
			}
		}
	}
	switch volume := c.reader.spec.Volumes[i]; {
	case volume.ConfigMap != nil:
		add(ConfigMap, volume.ConfigMap.Name, volume.ConfigMap.Items)
	case volume.Secret != nil:
		add(Secret, volume.Secret.SecretName, volume.Secret.Items)
	case volume.Projected != nil:
		for _, source := range volume.Projected.Sources {
			if source.ConfigMap != nil {
				add(ConfigMap, source.ConfigMap.Name, source.ConfigMap.Items)
			} else if source.Secret != nil {
				add(Secret, source.Secret.Name, source.Secret.Items)
			}
		}
	}
}
