package inject

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/driver"
)

func (c *podCheck) warn(format string, args ...any) {
	c.warnings = append(c.warnings, fmt.Sprintf("pools[%d]: %s", c.Index, fmt.Sprintf(format, args...)))
}

func (c *podCheck) findWarnings() {
	for _, container := range c.containers {
		c.warnOfRivals(container)
		c.warnOfOptionalSources(container)
	}
	if least := c.driver.Smallest; c.Pool.Min < least {
		c.warn("%s needs a pool of at least %d, and gets that in place of %d; write %[2]d", c.driver.Title, least, c.Pool.Min)
	}
	c.warnOfSharedString()
	c.warnOfListener()
	// With no timeouts at all, the caller may not know the budget yet.
	if c.Timeouts != nil {
		c.warnOfTimeouts()
	}
}

// warnOfRivals finds arguments and variables that beat the injected size.
func (c *podCheck) warnOfRivals(container *environment) {
	look := func(subject, text string) {
		for _, rival := range c.driver.Rivals {
			if rival.Pattern.MatchString(text) && !c.passesSizeOn(text) {
				c.warn("in container %q, %s %s", container.Name, subject, rival.Effect)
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
}

// passesSizeOn reports whether the text reads the injected size, through the kubelet or a shell.
func (c *podCheck) passesSizeOn(text string) bool {
	carriers := append(sizedVariables(c.Pool), SizeVariable(c.Index))
	if size, ok := c.driver.Setting(driver.Size); ok {
		carriers = append(carriers, size.Key)
	}
	return slices.ContainsFunc(carriers, func(name string) bool {
		return refersTo(text, name) || strings.Contains(text, "$"+name) || strings.Contains(text, "${"+name)
	})
}

// warnOfOptionalSources finds extended variables that may be absent, which the kubelet then does not expand.
func (c *podCheck) warnOfOptionalSources(container *environment) {
	for _, name := range c.variablesSet() {
		extended := refersTo(c.Pool.Env[name], name) || c.inString() && name == c.variable()
		if i := container.original(name); extended && i >= 0 && isOptional(container.Env[i].ValueFrom) {
			c.warn("in container %q, %s is optional, and holds an unexpanded reference if its key is absent; remove optional: true", container.Name, name)
		}
	}
}

func isOptional(source *corev1.EnvVarSource) bool {
	if source != nil && source.SecretKeyRef != nil {
		return ptr.Deref(source.SecretKeyRef.Optional, false)
	}
	return source != nil && source.ConfigMapKeyRef != nil && ptr.Deref(source.ConfigMapKeyRef.Optional, false)
}

func (c *podCheck) warnOfSharedString() {
	var names []string
	for _, container := range c.holders() {
		names = append(names, container.Name)
	}
	if len(names) > 1 {
		c.warn("%s gets %s's settings in containers %s, and other clients such as psql refuse them; set container unless all of them use %s",
			c.variable(), c.driver.Title, strings.Join(names, ", "), c.driver.Title)
	}
}

func (c *podCheck) warnOfListener() {
	turnedOff := func(e *environment) bool {
		return strings.EqualFold(c.own(e, driver.Setting{Key: c.driver.Listener}), "false")
	}
	if c.driver.Listener != "" && c.Pool.Overhead == 0 && !slices.ContainsFunc(c.containers, turnedOff) {
		c.warn("%s holds one connection outside its pool; add overhead: 1, or set %s=false", c.driver.Title, c.driver.Listener)
	}
}

// warnOfTimeouts says where the budget's timeouts cannot be kept.
func (c *podCheck) warnOfTimeouts() {
	for _, name := range envNames(c.Pool) {
		if _, lacking := c.fill(c.Pool.Env[name]); lacking != "" && refersTo(c.Pool.Env[name], sizePlaceholder) {
			c.warn("env.%s gets a default time, since the budget has no timeouts.%s", name, lacking)
		} else if lacking != "" {
			c.warn("env.%s is not set, since the budget has no timeouts.%s", name, lacking)
		}
	}
	keepBelow := func(purpose driver.Purpose, what string, limit *v1alpha1.Duration, field string) {
		if s, ok := c.driver.Setting(purpose); ok && limit != nil && s.Injected(c.Timeouts) >= limit.Duration {
			c.warn("%s takes no %s below %s, which is not below the budget's timeouts.%s", c.driver.Title, what, s.Injected(c.Timeouts), field)
		}
	}
	keepBelow(driver.Acquire, "acquire timeout", c.Timeouts.Request, "request")
	keepBelow(driver.Lifetime, "lifetime", c.Timeouts.NetworkIdle, "networkIdle")
}
