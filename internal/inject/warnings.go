package inject

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/poolbudget/poolbudget/internal/driver"
)

// workersVariable sets the worker count of Puma, Gunicorn and Uvicorn.
const workersVariable = "WEB_CONCURRENCY"

func (c podCheck) warnings() []string {
	var warnings []string
	for _, container := range c.containers {
		for _, warning := range slices.Concat(c.rivals(container), c.workers(container), c.optionalSources(container)) {
			warnings = append(warnings, fmt.Sprintf("in container %q, %s", container.Name, warning))
		}
	}
	return slices.Concat(warnings, c.sharedConnectionString(), c.listener(), c.timeoutWarnings())
}

// rivals finds arguments and variables that beat the injected size.
func (c podCheck) rivals(container checkedContainer) []string {
	var warnings []string
	look := func(subject, text string) {
		if c.passesSizeOn(text) {
			return
		}
		for _, rival := range c.driver.Rivals {
			if rival.Pattern.MatchString(text) {
				warnings = append(warnings, subject+" "+rival.Effect)
			}
		}
	}
	for i, text := range container.Command {
		look(fmt.Sprintf("command[%d]", i), text)
	}
	for i, text := range container.Args {
		look(fmt.Sprintf("args[%d]", i), text)
	}
	for _, v := range container.Env {
		if value, replaced := c.Pool.Env[v.Name]; !replaced || refersTo(value, v.Name) {
			look(v.Name, v.Value)
		}
	}
	return warnings
}

// passesSizeOn reports whether the text reads the injected size, through the kubelet or a shell.
func (c podCheck) passesSizeOn(text string) bool {
	carriers := append(sizedVariables(c.Pool), SizeVariable(c.Index))
	if size, ok := c.driver.Setting(driver.Size); ok {
		carriers = append(carriers, size.Key)
	}
	return slices.ContainsFunc(carriers, func(name string) bool {
		return refersTo(text, name) || strings.Contains(text, "$"+name) || strings.Contains(text, "${"+name)
	})
}

func (c podCheck) workers(container checkedContainer) []string {
	i := container.env.last(workersVariable)
	if _, replaced := c.Pool.Env[workersVariable]; i < 0 || replaced {
		return nil
	}
	if workers, err := strconv.Atoi(container.env.visible(i)); err == nil && workers > c.Pool.Processes {
		return []string{fmt.Sprintf("%s starts %d workers, but processes is %d; if each has its own pool, set processes: %d",
			workersVariable, workers, c.Pool.Processes, workers)}
	}
	return nil
}

// optionalSources finds extended variables that may be absent, which the kubelet then does not expand.
func (c podCheck) optionalSources(container checkedContainer) []string {
	var warnings []string
	for _, name := range variablesSet(c.Pool) {
		extended := refersTo(c.Pool.Env[name], name) || c.driver.Syntax != driver.Variables && name == driverVariable(c.Pool)
		if i := container.env.original(name); extended && i >= 0 && isOptional(container.Env[i].ValueFrom) {
			warnings = append(warnings, name+" is optional, and holds an unexpanded reference if its key is absent; remove optional: true")
		}
	}
	return warnings
}

func isOptional(source *corev1.EnvVarSource) bool {
	var optional *bool
	switch {
	case source == nil:
	case source.SecretKeyRef != nil:
		optional = source.SecretKeyRef.Optional
	case source.ConfigMapKeyRef != nil:
		optional = source.ConfigMapKeyRef.Optional
	}
	return optional != nil && *optional
}

func (c podCheck) sharedConnectionString() []string {
	holders := c.holders()
	if len(holders) < 2 {
		return nil
	}
	names := make([]string, len(holders))
	for i, container := range holders {
		names[i] = container.Name
	}
	return []string{fmt.Sprintf("%s gets %s's settings in containers %s, and other clients such as psql refuse them; "+
		"set container unless all of them use %s", driverVariable(c.Pool), c.driver.Title, strings.Join(names, ", "), c.driver.Title)}
}

func (c podCheck) listener() []string {
	turnedOff := func(container checkedContainer) bool {
		value, _ := c.own(container)(driver.Setting{Key: c.driver.Listener})
		return strings.EqualFold(value, "false")
	}
	if c.driver.Listener == "" || c.Pool.Overhead > 0 || slices.ContainsFunc(c.containers, turnedOff) {
		return nil
	}
	return []string{fmt.Sprintf("%s holds one connection outside its pool; add overhead: 1, or set %s=false", c.driver.Title, c.driver.Listener)}
}

// timeoutWarnings says where the budget's timeouts cannot be kept.
func (c podCheck) timeoutWarnings() []string {
	var warnings []string
	for _, name := range envNames(c.Pool) {
		// With no timeouts at all, the caller may not know the budget yet.
		if _, lacking := c.fill(c.Pool.Env[name]); lacking != "" && c.Timeouts != nil {
			effect := "is not set"
			if refersTo(c.Pool.Env[name], sizePlaceholder) {
				effect = "gets a default time"
			}
			warnings = append(warnings, fmt.Sprintf("env.%s %s, since the budget has no timeouts.%s", name, effect, lacking))
		}
	}
	if c.Timeouts == nil {
		return warnings
	}
	if s, ok := c.driver.Setting(driver.Acquire); ok && c.Timeouts.Request != nil {
		if acquire := s.Injected(c.Timeouts); acquire >= c.Timeouts.Request.Duration {
			warnings = append(warnings, fmt.Sprintf("%s takes no acquire timeout below %s, which is not below the budget's timeouts.request",
				c.driver.Title, acquire))
		}
	}
	if s, ok := c.driver.Setting(driver.Lifetime); ok && c.Timeouts.NetworkIdle != nil {
		if lifetime := s.Injected(c.Timeouts); lifetime >= c.Timeouts.NetworkIdle.Duration {
			warnings = append(warnings, fmt.Sprintf("%s takes no lifetime below %s, which is not below the budget's timeouts.networkIdle",
				c.driver.Title, lifetime))
		}
	}
	return warnings
}
