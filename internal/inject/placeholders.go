package inject

import (
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/poolbudget/poolbudget/internal/driver"
)

const sizePlaceholder = "SIZE"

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
		"ACQUIRE_TIMEOUT": {driver.Setting{Purpose: driver.Acquire}, "acquire", 30 * time.Second},
		"MAX_LIFETIME":    {driver.Setting{Purpose: driver.Lifetime}, "networkIdle", 30 * time.Minute},
		"KEEPALIVE":       {driver.Setting{Purpose: driver.Keepalive}, "networkIdle", 2 * time.Minute},
		"LEAK_DETECTION":  {driver.Setting{Purpose: driver.LeakDetection}, "leakDetection", 0},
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
