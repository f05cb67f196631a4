package inject

import (
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/poolbudget/poolbudget/internal/driver"
)

const (
	// reservedPrefix starts the names of the operator's own variables.
	reservedPrefix = "POOLBUDGET_"
	// originalPrefix is put before the name of a variable that has been extended.
	originalPrefix = reservedPrefix + "ORIGINAL_"

	sizePlaceholder = "SIZE"
)

// SizeVariable is the variable that holds the size of the pool at this index.
func SizeVariable(pool int) string { return reservedPrefix + "SIZE_" + strconv.Itoa(pool) }

// Injected reports whether any container has been through Env.
func Injected(spec *corev1.PodSpec) bool {
	return slices.ContainsFunc(slices.Concat(spec.InitContainers, spec.Containers), func(c corev1.Container) bool {
		return slices.ContainsFunc(c.Env, func(v corev1.EnvVar) bool { return strings.HasPrefix(v.Name, reservedPrefix) })
	})
}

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

// timePlaceholder stands for one of the budget's timeouts.
type timePlaceholder struct {
	driver.Setting
	// field is the one in spec.timeouts that it comes from.
	field string
	// fallback serves a variable that also carries the size, when the budget lacks the field.
	fallback time.Duration
}

var timePlaceholders = func() map[string]timePlaceholder {
	all := map[string]timePlaceholder{}
	for name, p := range map[string]timePlaceholder{
		"ACQUIRE_TIMEOUT": {driver.Setting{Role: driver.Acquire}, "acquire", 30 * time.Second},
		"MAX_LIFETIME":    {driver.Setting{Role: driver.Lifetime}, "networkIdle", 30 * time.Minute},
		"KEEPALIVE":       {driver.Setting{Role: driver.Keepalive}, "networkIdle", 2 * time.Minute},
		"LEAK_DETECTION":  {driver.Setting{Role: driver.LeakDetection}, "leakDetection", 0},
	} {
		p.Unit = driver.Milliseconds
		all[name+"_MS"] = p
		p.Unit = driver.Seconds
		all[name+"_SECONDS"] = p
	}
	return all
}()

var placeholders = append([]string{sizePlaceholder, "PROCESSES", "OVERFLOW"}, slices.Sorted(maps.Keys(timePlaceholders))...)

// variablesRead lists the container's variables that a pool's env value refers to.
func variablesRead(value string) []string {
	return slices.DeleteFunc(references(value), func(name string) bool { return slices.Contains(placeholders, name) })
}

// fill replaces the placeholders in a pool's env value. It also returns a field
// of spec.timeouts that the value needs and the budget lacks.
func (p pool) fill(value string) (filled, lacking string) {
	filled = substitute(value, func(name string) (string, bool) {
		switch name {
		case sizePlaceholder:
			return p.size(), true
		case "PROCESSES":
			return strconv.Itoa(p.Pool.Processes), true
		case "OVERFLOW":
			return strconv.Itoa(p.Pool.Overflow), true
		}
		wanted, ok := timePlaceholders[name]
		if !ok {
			return "", false
		}
		timeout := wanted.Injected(p.Timeouts)
		if timeout == 0 {
			timeout, lacking = wanted.fallback, wanted.field
		}
		return wanted.Unit.Format(timeout), true
	})
	return filled, lacking
}
