package inject

import (
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/poolbudget/poolbudget/internal/driver"
)

// ownSetting looks up what the template itself says for a setting. The value is
// empty when it is set but cannot be read.
type ownSetting func(driver.Setting) (value string, set bool)

// ownSettings reads the driver's settings where a container has them.
func (p pool) ownSettings(e *environment) ownSetting {
	if p.inString() {
		return e.connectionString(p.variable()).setting(p.driver.Syntax)
	}
	return e.setting
}

// setting is the ownSetting of a driver that reads variables.
func (e *environment) setting(s driver.Setting) (string, bool) {
	i := e.last(s.Key)
	for j := len(e.vars) - 1; i < 0 && j >= 0; j-- {
		if s.Matches(e.vars[j].Name) {
			i = j
		}
	}
	if i < 0 {
		return "", false
	}
	return e.visible(i), true
}

// settings decides which of the driver's settings are injected, and with what. It leaves out those that are taken.
func (p pool) settings(own ownSetting, taken []string) (injected []corev1.EnvVar) {
	lifetime := p.lifetime(own)
	for _, s := range p.driver.Settings {
		switch value, set := own(s); {
		case slices.ContainsFunc(taken, s.Matches):
		case s.Purpose == driver.Size, s.Purpose == driver.Minimum && p.minimumFollowsSize(s, value, set):
			injected = append(injected, corev1.EnvVar{Name: s.Key, Value: p.size()})
		case !set:
			if timeout := withinLifetime(s, s.Injected(p.Timeouts), lifetime); timeout > 0 {
				injected = append(injected, corev1.EnvVar{Name: s.Key, Value: s.Unit.Format(timeout)})
			}
		}
	}
	return injected
}

// minimumFollowsSize keeps a minimum of the template's that no size can fall
// below, and makes the pool a fixed one when the budget has timeouts.
func (p pool) minimumFollowsSize(s driver.Setting, value string, set bool) bool {
	if !set {
		return s.Always || p.Timeouts != nil
	}
	own, err := strconv.Atoi(strings.TrimSpace(value))
	if s.Always {
		// The library would not start, and a pod can get less than a min that was just raised.
		return err != nil || own > driver.SmallestSize(p.driver.Name)
	}
	return err == nil && own > p.Pool.Min
}

// lifetime is the one that the pool will run with; 0 is no limit.
func (p pool) lifetime(own ownSetting) time.Duration {
	if s, ok := p.driver.Setting(driver.Lifetime); ok {
		value, _ := own(s)
		if timeout, ok := s.Unit.Parse(value); ok {
			return timeout
		}
	}
	return p.driver.Effective(driver.Lifetime, p.Timeouts)
}

// withinLifetime adjusts the times that pools switch off when they pass a connection's lifetime.
func withinLifetime(s driver.Setting, timeout, lifetime time.Duration) time.Duration {
	switch {
	case lifetime <= 0 || timeout < lifetime:
		return timeout
	case s.Purpose == driver.Keepalive:
		return 0
	case s.Purpose == driver.LeakDetection:
		return max(lifetime, s.Least, time.Second)
	}
	return timeout
}
