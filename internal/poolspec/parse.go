package poolspec

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/poolbudget/poolbudget/internal/driver"
)

const poolsExample = `"- {driver: hikari, min: 4, max: 15}"`

// ParsePools reads the value of PoolsAnnotation. Its errors name the entry, the
// field and the likely fix; the caller adds the object and the annotation's name.
func ParsePools(annotation string) ([]Pool, error) {
	entries, err := poolEntries(annotation)
	if err != nil {
		return nil, err
	}
	pools := make([]Pool, len(entries))
	for i, entry := range entries {
		path, pool := fmt.Sprintf("pools[%d]", i), &pools[i]
		if err := pool.decode(path, entry); err != nil {
			return nil, err
		}
		if err := pool.checkFields(); err != nil {
			return nil, fmt.Errorf("%s.%w", path, err)
		}
		pool.applyDriver()
		if total := Largest(pools[:i+1]); total > MaxPodConnections {
			return nil, fmt.Errorf("%s: one pod could open %d connections (processes × (max + overflow) + overhead, "+
				"over its pools), above the limit of %d; lower max or processes", path, total, MaxPodConnections)
		}
	}
	return pools, nil
}

// ParseCount reads the value of MaxPodsAnnotation.
func ParseCount(annotation string) (int, error) {
	return wholeNumber(strings.TrimPrefix(annotation, "\ufeff"), 1, maxPods)
}

// poolEntries returns the items of the annotation's one list.
func poolEntries(annotation string) ([]*yaml.Node, error) {
	if len(annotation) > maxPoolsBytes {
		return nil, fmt.Errorf("is %d bytes long, above the limit of %d; shorten it", len(annotation), maxPoolsBytes)
	}
	var list *yaml.Node
	for decoder := yaml.NewDecoder(strings.NewReader(annotation)); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			break
		} else if err != nil && strings.ContainsRune(annotation, '\u00a0') {
			return nil, errors.New("is not valid YAML, and holds a no-break space (U+00A0), as pasted text often does; type its spaces again")
		} else if err != nil {
			return nil, fmt.Errorf("is not valid YAML (%s); write a list such as %s, indent with spaces, "+
				"and quote values that hold any of & ? * , { }", strings.TrimPrefix(err.Error(), "yaml: "), poolsExample)
		}
		switch root := document.Content[0]; {
		case isNull(root):
		case list != nil:
			return nil, errors.New(`holds several YAML documents; remove the "---" and write one list`)
		default:
			list = root
		}
	}
	switch {
	case list == nil:
		return nil, fmt.Errorf(`is empty; list at least one pool, such as %s, or write "[]" for pods that have none`, poolsExample)
	case list.Kind == yaml.MappingNode:
		return nil, fmt.Errorf(`is a mapping, not a list; start each pool with "- ", as in %s`, poolsExample)
	case list.Kind != yaml.SequenceNode:
		return nil, fmt.Errorf("is %s, not a list; write one such as %s", describe(list), poolsExample)
	case len(list.Content) > MaxPools:
		return nil, fmt.Errorf("lists %d pools, above the limit of %d; count equal pools with processes", len(list.Content), MaxPools)
	}
	return list.Content, nil
}

func (p *Pool) decode(path string, entry *yaml.Node) error {
	*p = Pool{Weight: 1}
	var size int
	var load Load
	var nested Nested
	_, err := decodeFields(path, entry,
		number("min", 1, MaxPodConnections, &p.Min),
		number("max", 1, MaxPodConnections, &p.Max),
		number("size", 1, MaxPodConnections, &size),
		scalar("driver", p.setDriver),
		field{"env", p.decodeEnv},
		text("variable", validation.IsEnvVarName, &p.Variable),
		text("separator", isSeparator, &p.Separator),
		text("container", validation.IsDNS1123Label, &p.Container),
		number("processes", 1, MaxPodConnections, &p.Processes),
		number("overflow", 0, MaxPodConnections, &p.Overflow),
		number("overhead", 0, MaxPodConnections, &p.Overhead),
		number("weight", 1, maxWeight, &p.Weight),
		text("budget", isBudgetName, &p.Budget),
		text("reserve", validation.IsDNS1123Label, &p.Reserve),
		text("user", isRoleName, &p.User),
		text("via", validation.IsDNS1123Label, &p.Via),
		pair("load", scalar("requestsPerSecond", load.setRate), scalar("holdTime", load.setHoldTime)),
		pair("nested", number("threads", 1, MaxPodConnections, &nested.Threads),
			number("connectionsPerThread", 1, maxConnectionsPerThread, &nested.ConnectionsPerThread)),
	)
	if load != (Load{}) {
		p.Load = &load
	}
	if nested != (Nested{}) {
		p.Nested = &nested
	}
	const clash = "%s.size: cannot be combined with %s; give either size, or min and max"
	switch {
	case err != nil || size == 0:
		return err
	case p.Min > 0:
		return fmt.Errorf(clash, path, "min")
	case p.Max > 0:
		return fmt.Errorf(clash, path, "max")
	}
	p.Min, p.Max, p.Fixed = size, size, true
	return nil
}

// applyDriver fills in what the driver knows of the pool. Min stays as written, and the floor's rules raise it.
func (p *Pool) applyDriver() {
	p.Processes = cmp.Or(p.Processes, driver.DefaultProcesses(p.Driver))
	if d, _ := driver.Lookup(p.Driver); d.RaisesMax {
		p.Max = max(p.Max, d.Smallest)
	}
}

func (p *Pool) setDriver(value string) error {
	p.Driver = strings.ToLower(strings.TrimSpace(value))
	return nil
}

func (l *Load) setRate(value string) (err error) {
	l.RequestsPerSecond, err = strconv.ParseFloat(strings.TrimSpace(value), 64)
	if err == nil && l.RequestsPerSecond > 0 && l.RequestsPerSecond <= maxRequestsPerSecond {
		return nil
	}
	return fmt.Errorf("%s is not a number above 0 and up to %d; write one such as 250 or 0.5", quote(value), maxRequestsPerSecond)
}

func (l *Load) setHoldTime(value string) (err error) {
	l.HoldTime, err = time.ParseDuration(strings.TrimSpace(value))
	if err == nil && l.HoldTime > 0 && l.HoldTime <= maxHoldTime {
		return nil
	}
	return fmt.Errorf("%s is not a time above 0 and up to %.0fh; write it with a unit, such as 20ms", quote(value), maxHoldTime.Hours())
}

// checkFields applies the rules that span fields. Its errors start with a field's name.
func (p *Pool) checkFields() error {
	switch {
	case p.Min == 0 && p.Max == 0:
		return errors.New("size: is missing; give the pool a fixed size, or a range with min and max")
	case p.Min == 0:
		return fmt.Errorf("min: is missing; add the smallest pool that works, or write size: %d for a fixed one", p.Max)
	case p.Max == 0:
		return fmt.Errorf("max: is missing; add the largest pool that is of use, or write size: %d for a fixed one", p.Min)
	case p.Min > p.Max:
		return fmt.Errorf("min: %d is above max %d; lower min or raise max", p.Min, p.Max)
	case p.Reserve != "" && p.Via != "":
		return errors.New("reserve: cannot be combined with via, since a reserve holds direct connections; remove one of them")
	case p.Via != "" && p.User == "":
		return fmt.Errorf("user: is missing, and via needs it; name the user of pooler %q that the pool logs in as", p.Via)
	}
	return nil
}

func (p *Pool) decodeEnv(path string, node *yaml.Node) error {
	if node.Kind != yaml.MappingNode {
		return fmt.Errorf("%s: is %s, not a mapping; write it as {DB_POOL: $(SIZE)}", path, describe(node))
	}
	if count := len(node.Content) / 2; count > maxPoolVariables {
		return fmt.Errorf("%s: sets %d variables, above the limit of %d; move the others to the container's env",
			path, count, maxPoolVariables)
	}
	p.Env = make(map[string]string, len(node.Content)/2)
	return eachEntry(path, node, func(name string, value *yaml.Node) error {
		switch problems := validation.IsEnvVarName(name); {
		case len(problems) > 0 || len(name) > validation.DNS1123SubdomainMaxLength:
			// The text after "=" or ":" may be a connection string.
			if end := strings.IndexAny(name, "=:"); end >= 0 {
				name = name[:end+1]
			}
			return fmt.Errorf(`%s: %s is not a variable's name; use letters, digits and "_", and write NAME: VALUE `+
				`with a space after the colon`, path, quote(name))
		case value.Kind != yaml.ScalarNode || isNull(value):
			return fmt.Errorf("%s.%s: is %s; give it a text, such as $(SIZE)", path, name, describe(value))
		case strings.ContainsRune(value.Value, 0):
			return fmt.Errorf("%s.%s: holds a NUL character, which no variable can; remove it", path, name)
		}
		p.Env[name] = value.Value
		return nil
	})
}
