package detect

import (
	"path"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/poolbudget/poolbudget/internal/poolspec"
)

// container is all that a container is told when it starts.
type container struct {
	*corev1.Container
	reader    *reader
	variables map[string]setting
	settings  []setting
	// programs are those of the table that its command line runs.
	programs []*program
	// unseen are the stores in envFrom, and the mounted ConfigMaps, that cannot be seen.
	unseen []Store
	// sections are those of its files and strings that name an engine, and whether that is PostgreSQL.
	sections map[string]bool
	// isClient is set once it is taken to have pools, even if a sidecar's count in their place.
	isClient bool
	// cut is set when some of its text is past the limits.
	cut bool
}

// find returns the first setting that passes the test.
func (c *container) find(test func(setting) bool) (setting, bool) {
	if i := slices.IndexFunc(c.settings, test); i >= 0 {
		return c.settings[i], true
	}
	return setting{}, false
}

// few returns the settings that pass the test, up to as many as a pod can have pools, since each is compared with the others.
func (c *container) few(test func(setting) bool) (found []setting) {
	for _, s := range c.settings {
		if !test(s) {
			continue
		}
		if len(found) == poolspec.MaxPools {
			c.cut = true
			break
		}
		found = append(found, s)
	}
	return found
}

// named returns the first setting whose key matches.
func (c *container) named(key *regexp.Regexp) (setting, bool) {
	return c.find(func(s setting) bool { return key.MatchString(s.key) })
}

func (c *container) has(key *regexp.Regexp) bool {
	_, found := c.named(key)
	return found
}

// mentions reports whether the command line names a file.
func (c *container) mentions(file string) bool {
	return slices.ContainsFunc(slices.Concat(c.Command, c.Args), func(word string) bool { return strings.Contains(word, file) })
}

func (c *container) repository() string { return Repository(c.Image) }

// Repository is an image's name without its registry, tag and digest, such as "bitnami/keycloak".
func Repository(image string) string {
	name, _, _ := strings.Cut(strings.ToLower(image), "@")
	folder, last := path.Split(name)
	last, _, _ = strings.Cut(last, ":")
	if registry, rest, _ := strings.Cut(folder, "/"); strings.ContainsAny(registry, ".:") {
		folder = rest
	}
	return folder + last
}

// unseenPlaces lists where a pool or its workers could be set without being seen.
func (c *container) unseenPlaces() (places []string) {
	for _, store := range c.unseen {
		places = append(places, store.String())
	}
	if c.cut {
		places = append(places, "text that is too long to read")
	}
	return places
}

// runs reports whether the command line runs a program with the property.
func (c *container) runs(property func(*program) bool) bool {
	return slices.ContainsFunc(c.programs, property)
}

// opensNone reports whether the container is sure to have no pool of its own.
func (c *container) opensNone() bool {
	if c.isUtility() {
		_, own := c.evidence()
		return !own || len(c.reader.spec.Containers) > 1
	}
	return relayImage.MatchString(path.Base(c.repository()))
}

func (c *container) isUtility() bool { return utilityImage.MatchString(path.Base(c.repository())) }

func (c *container) isTool() bool {
	return toolImage.MatchString(path.Base(c.repository()) + " " + c.Name)
}

func (c *container) isMonitor() bool {
	return monitorImage.MatchString(path.Base(c.repository()) + " " + c.Name)
}

func (c *container) runsClient() bool {
	_, found := c.find(func(s setting) bool { return s.holder == commandLine && clientCommand.MatchString(s.value) })
	return found
}

func (c *container) listensOn(port int32) bool {
	return slices.ContainsFunc(c.Ports, func(p corev1.ContainerPort) bool { return p.ContainerPort == port })
}

func (c *container) runsToCompletion() bool {
	return c.reader.spec.RestartPolicy == corev1.RestartPolicyNever || c.reader.spec.RestartPolicy == corev1.RestartPolicyOnFailure
}
