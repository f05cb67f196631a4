package inject

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/poolbudget/poolbudget/internal/driver"
	"github.com/poolbudget/poolbudget/internal/poolspec"
	"github.com/poolbudget/poolbudget/internal/spelling"
)

// CheckPod is the error of CheckTargets, for pools whose budgets are not known.
func CheckPod(pools []poolspec.Pool, spec *corev1.PodSpec) error {
	targets := make([]Target, len(pools))
	for i, pool := range pools {
		targets[i] = Target{Index: i, Pool: pool}
	}
	_, err := CheckTargets(targets, spec)
	return err
}

// CheckTargets reports why pools that passed CheckPools could not be injected into
// this pod, and warns of what may defeat them. No message quotes a variable's
// value or an argument, since those can hold passwords.
func CheckTargets(targets []Target, spec *corev1.PodSpec) (warnings []string, err error) {
	all := slices.Concat(spec.Containers, spec.InitContainers)
	for _, target := range targets {
		c := &podCheck{pool: poolOf(target)}
		for i := range all {
			if reaches(target.Pool, &all[i]) {
				c.containers = append(c.containers, environmentOf(&all[i]))
			}
		}
		if len(c.containers) == 0 && target.Pool.Container != "" {
			return nil, fmt.Errorf("pools[%d].container: %w", target.Index, unknownContainer(target.Pool.Container, all))
		}
		if err := cmp.Or(c.checkConnectionString(), c.checkReferences(), c.checkOrder(), c.checkAcquire()); err != nil {
			return nil, fmt.Errorf("pools[%d].%w", target.Index, err)
		}
		c.findWarnings()
		warnings = append(warnings, c.warnings...)
	}
	return warnings, nil
}

// EnvFromError says that a pool can be sized, but that a further container's
// envFrom might hold its connection string too. That is for a template's author
// to settle; on a pod, the container may be a sidecar that another webhook added.
type EnvFromError struct{ error }

// podCheck checks one pool against the containers that it reaches. Its errors start with a field's name.
type podCheck struct {
	pool
	containers []*environment
	warnings   []string
}

func unknownContainer(name string, containers []corev1.Container) error {
	names := make([]string, len(containers))
	for i := range containers {
		names[i] = containers[i].Name
	}
	if meant := spelling.Closest(name, names); meant != "" {
		return fmt.Errorf("the pod has no container %q; did you mean %q?", name, meant)
	}
	return fmt.Errorf("the pod has no container %q; name one of %s, or remove the field", name, strings.Join(names, ", "))
}

// where names the containers in a message that says what none of them has.
func (c *podCheck) where() string {
	if len(c.containers) == 1 {
		return fmt.Sprintf("container %q does not have", c.containers[0].Name)
	}
	return "no container has"
}

// holders are the containers whose connection string is extended.
func (c *podCheck) holders() []*environment {
	return slices.DeleteFunc(slices.Clone(c.containers), func(e *environment) bool { return !c.inString() || !e.hasConnectionString(c.variable()) })
}

func (c *podCheck) checkConnectionString() error {
	if !c.inString() {
		return nil
	}
	name, holders := c.variable(), c.holders()
	if len(holders) == 0 {
		return fmt.Errorf("variable: %s a connection string in %s, through which %s is sized; "+
			"add it to env or envFrom, or set variable to the one that holds it", c.where(), name, c.driver.Title)
	}
	unknown := slices.DeleteFunc(slices.Clone(holders), func(container *environment) bool {
		return container.connectionString(name).separator(c.driver.Syntax, c.Pool.Separator) != ""
	})
	if len(unknown) == 0 {
		return nil
	}
	fix := `add separator: "?" if it is a URL with no parameters, or "&" if it has some`
	if c.driver.Syntax == driver.URLOrKeywords {
		fix += `, or " " if it is a list of key=value`
	}
	if len(holders) > 1 {
		fix += "; or name the pool's container"
	}
	err := fmt.Errorf("separator: is missing, and the template does not show how %s ends in container %q; %s", name, unknown[0].Name, fix)
	namesIt := func(container *environment) bool { return container.original(name) >= 0 }
	if len(unknown) < len(holders) && !slices.ContainsFunc(unknown, namesIt) {
		return EnvFromError{err}
	}
	return err
}

func (c *podCheck) checkReferences() error {
	for _, name := range envNames(c.Pool) {
		value := c.Pool.Env[name]
		supplied, missing := false, ""
		for _, container := range c.containers {
			if lacks := container.unsupplied(value); lacks != "" {
				missing = lacks
				continue
			}
			supplied = true
			if err := checkJoin(value, container); err != nil {
				return fmt.Errorf("env.%s: %w", name, err)
			}
		}
		if !supplied && missing != "" {
			return fmt.Errorf("env.%s: refers to %.60q, which is no placeholder and which %s in env or envFrom; "+
				"add it there, or use $(SIZE), $(PROCESSES) or $(OVERFLOW), or write $$( for a literal $(", name, reference(missing), c.where())
		}
	}
	return nil
}

var continuedReference = regexp.MustCompile(`^\$\(([^)]*)\)([?&])`)

// checkJoin catches a value that adds a parameter to a visible URL with the wrong separator.
func checkJoin(value string, container *environment) error {
	match := continuedReference.FindStringSubmatch(value)
	if match == nil {
		return nil
	}
	name, used := match[1], match[2]
	url := container.connectionString(name)
	if needed := url.separator(driver.URL, used); url.isURL() && needed != used {
		return fmt.Errorf("the URL in %s of container %q must be continued with %q, not %q; write $(%s)%s",
			name, container.Name, needed, used, name, needed)
	}
	return nil
}

// checkOrder catches a variable that had to move below one that reads it.
func (c *podCheck) checkOrder() error {
	for _, container := range c.containers {
		injected, _ := Env(container.Container, []Target{c.Target})
		for _, name := range envNames(c.Pool) {
			before, after := container.last(name), lastIndex(injected, name)
			if before < 0 {
				continue
			}
			for _, reader := range container.Env[before+1:] {
				if refersTo(reader.Value, name) && lastIndex(injected, reader.Name) < after {
					return fmt.Errorf("env.%s: in container %q, %s reads it before the variables that it needs are defined; "+
						"move %s to the end of env", name, container.Name, reader.Name, reader.Name)
				}
			}
		}
	}
	return nil
}

// own returns what a container itself says for one of the driver's settings.
func (c *podCheck) own(container *environment, s driver.Setting) (value string) {
	names := envNames(c.Pool)
	if i := slices.IndexFunc(names, s.Matches); i >= 0 && !c.inString() {
		value, _ = c.fill(c.Pool.Env[names[i]])
	} else {
		value, _ = c.ownSettings(container)(s)
	}
	return value
}

func (c *podCheck) checkAcquire() error {
	s, ok := c.driver.Setting(driver.Acquire)
	if !ok || c.Timeouts == nil || c.Timeouts.Request == nil {
		return nil
	}
	request := c.Timeouts.Request.Duration
	for _, container := range c.containers {
		acquire, readable := s.Unit.Parse(c.own(container, s))
		if !readable || acquire > 0 && acquire < request {
			continue
		}
		wait := acquire.String()
		if acquire <= 0 {
			wait = "no limit"
		}
		return fmt.Errorf("driver: container %q sets the acquire timeout %s to %s, which is not below the budget's timeouts.request of %s, "+
			"so callers give up before the pool reports that it is exhausted; lower it, or remove it to get the budget's",
			container.Name, s.Key, wait, request)
	}
	return nil
}
