package inject

import (
	"strconv"
	"strings"
	"time"

	"github.com/poolbudget/poolbudget/internal/driver"
)

// ownSetting looks up what the template itself says for a setting. The value is
// empty when it is set but cannot be read.
type ownSetting func(driver.Setting) (value string, set bool)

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

type injectedSetting struct {
	driver.Setting
	value string
}

// settings decides which of a driver's settings are injected, and with what.
func (t Target) settings(d driver.Driver, own ownSetting) []injectedSetting {
	var injected []injectedSetting
	lifetime := t.effective(d, driver.Lifetime, own)
	for _, s := range d.Settings {
		value, set := own(s)
		switch {
		case s.Role == driver.Size, s.Role == driver.Minimum && t.minimumFollowsSize(s, value, set):
			injected = append(injected, injectedSetting{s, t.size()})
		case !set:
			if timeout := withinLifetime(s, s.Injected(t.Timeouts), lifetime); timeout > 0 {
				injected = append(injected, injectedSetting{s, s.Unit.Format(timeout)})
			}
		}
	}
	return injected
}

// minimumFollowsSize keeps a minimum of the template's that no size can fall
// below, and makes the pool a fixed one when the budget has timeouts.
func (t Target) minimumFollowsSize(s driver.Setting, value string, set bool) bool {
	if !set {
		return s.Always || t.Timeouts != nil
	}
	if own, err := strconv.Atoi(strings.TrimSpace(value)); err == nil {
		return own > t.Pool.Min
	}
	return s.Always
}

// effective is the Acquire or Lifetime that the pool will run with; 0 is no limit.
func (t Target) effective(d driver.Driver, role driver.Role, own ownSetting) time.Duration {
	if s, ok := d.Setting(role); ok {
		value, _ := own(s)
		if timeout, ok := s.Unit.Parse(value); ok {
			return timeout
		}
	}
	return d.Effective(role, t.Timeouts)
}

// withinLifetime adjusts the times that pools switch off when they pass a connection's lifetime.
func withinLifetime(s driver.Setting, timeout, lifetime time.Duration) time.Duration {
	switch {
	case lifetime <= 0 || timeout < lifetime:
		return timeout
	case s.Role == driver.Keepalive:
		return 0
	case s.Role == driver.LeakDetection:
		return max(lifetime, s.Least, time.Second)
	}
	return timeout
}
