package poolspec

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/util/validation"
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
	var total int64
	for i, entry := range entries {
		path := fmt.Sprintf("pools[%d]", i)
		pool := &pools[i]
		*pool = Pool{Processes: 1, Weight: 1}
		if err := decodeFields(path, entry, pool, poolFields); err != nil {
			return nil, err
		}
		if err := pool.checkFields(); err != nil {
			return nil, fmt.Errorf("%s.%w", path, err)
		}
		total += int64(pool.Processes)*int64(pool.Max+pool.Overflow) + int64(pool.Overhead)
		if total > MaxPodConnections {
			return nil, fmt.Errorf("%s: one pod could open %d connections (processes × (max + overflow) + overhead, "+
				"over its pools), above the limit of %d; lower max or processes", path, total, MaxPodConnections)
		}
	}
	return pools, nil
}

// ParseMaxPods reads the value of MaxPodsAnnotation.
func ParseMaxPods(annotation string) (int, error) {
	return wholeNumber(strings.TrimPrefix(annotation, "\ufeff"), 1, MaxPods)
}

// poolEntries returns the items of the annotation's one list.
func poolEntries(annotation string) ([]*yaml.Node, error) {
	if len(annotation) > MaxPoolsBytes {
		return nil, fmt.Errorf("is %d bytes long, above the limit of %d; shorten it", len(annotation), MaxPoolsBytes)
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
	case list == nil, list.Kind == yaml.SequenceNode && len(list.Content) == 0:
		return nil, fmt.Errorf("is empty; list at least one pool, such as %s", poolsExample)
	case list.Kind == yaml.MappingNode:
		return nil, fmt.Errorf(`is a mapping, not a list; start each pool with "- ", as in %s`, poolsExample)
	case list.Kind != yaml.SequenceNode:
		return nil, fmt.Errorf("is %s, not a list; write one such as %s", describe(list), poolsExample)
	case len(list.Content) > MaxPools:
		return nil, fmt.Errorf("lists %d pools, above the limit of %d; count equal pools with processes", len(list.Content), MaxPools)
	}
	return list.Content, nil
}

var poolFields = []field[Pool]{
	number("min", 1, MaxPodConnections, func(p *Pool) *int { return &p.Min }),
	number("max", 1, MaxPodConnections, func(p *Pool) *int { return &p.Max }),
	scalar("size", func(p *Pool, value string) (err error) {
		p.Min, err = wholeNumber(value, 1, MaxPodConnections)
		p.Max, p.Fixed = p.Min, true
		return err
	}).excluding("min", "max"),
	scalar("driver", func(p *Pool, value string) error {
		p.Driver = strings.ToLower(strings.TrimSpace(value))
		return nil
	}),
	{name: "env", decode: decodeEnv},
	text("variable", validation.IsEnvVarName, func(p *Pool) *string { return &p.Variable }),
	text("separator", isSeparator, func(p *Pool) *string { return &p.Separator }),
	text("container", validation.IsDNS1123Label, func(p *Pool) *string { return &p.Container }),
	number("processes", 1, MaxPodConnections, func(p *Pool) *int { return &p.Processes }),
	number("overflow", 0, MaxPodConnections, func(p *Pool) *int { return &p.Overflow }),
	number("overhead", 0, MaxPodConnections, func(p *Pool) *int { return &p.Overhead }),
	number("weight", 1, MaxWeight, func(p *Pool) *int { return &p.Weight }),
	text("budget", isBudgetName, func(p *Pool) *string { return &p.Budget }),
	text("reserve", validation.IsDNS1123Label, func(p *Pool) *string { return &p.Reserve }),
	text("user", isRoleName, func(p *Pool) *string { return &p.User }),
	text("via", validation.IsDNS1123Label, func(p *Pool) *string { return &p.Via }),
	{name: "load", decode: func(path string, node *yaml.Node, p *Pool) error {
		p.Load = &Load{}
		return decodeFields(path, node, p.Load, loadFields)
	}},
	{name: "nested", decode: func(path string, node *yaml.Node, p *Pool) error {
		p.Nested = &Nested{}
		return decodeFields(path, node, p.Nested, nestedFields)
	}},
}

var loadFields = []field[Load]{
	scalar("requestsPerSecond", func(l *Load, value string) (err error) {
		l.RequestsPerSecond, err = positiveNumber(value, MaxRequestsPerSecond)
		return err
	}).required(),
	scalar("holdTime", func(l *Load, value string) (err error) {
		l.HoldTime, err = time.ParseDuration(strings.TrimSpace(value))
		if err != nil || l.HoldTime <= 0 || l.HoldTime > MaxHoldTime {
			return fmt.Errorf("%s is not a time above 0 and up to %.0fh; write it with a unit, such as 20ms",
				quote(value), MaxHoldTime.Hours())
		}
		return nil
	}).required(),
}

var nestedFields = []field[Nested]{
	number("threads", 1, MaxPodConnections, func(n *Nested) *int { return &n.Threads }).required(),
	number("connectionsPerThread", 1, MaxConnectionsPerThread, func(n *Nested) *int { return &n.ConnectionsPerThread }).required(),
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

func decodeEnv(path string, node *yaml.Node, p *Pool) error {
	if node.Kind != yaml.MappingNode {
		return fmt.Errorf("%s: is %s, not a mapping; write it as {DB_POOL: $(SIZE)}", path, describe(node))
	}
	if count := len(node.Content) / 2; count > MaxPoolVariables {
		return fmt.Errorf("%s: sets %d variables, above the limit of %d; move the others to the container's env",
			path, count, MaxPoolVariables)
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
