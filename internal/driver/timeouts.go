package driver

import (
	"strconv"
	"strings"
	"time"

	"k8s.io/utils/ptr"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
)

// A long networkIdle is no reason to keep connections for longer than pools usually do.
const (
	longestLifetime   = 30 * time.Minute
	longestKeepalive  = 2 * time.Minute
	longestValidation = 5 * time.Second
)

// asked is the time that the budget asks for for this purpose; 0 if it asks for none.
func asked(purpose Purpose, timeouts *v1alpha1.Timeouts) time.Duration {
	if timeouts == nil {
		return 0
	}
	of := func(d *v1alpha1.Duration) time.Duration { return ptr.Deref(d, v1alpha1.Duration{}).Duration }
	switch purpose {
	case Acquire:
		return of(timeouts.Acquire)
	case Validation:
		return min(of(timeouts.Acquire)/2, longestValidation)
	case Lifetime:
		return min(of(timeouts.NetworkIdle)*2/3, longestLifetime)
	case Keepalive:
		return min(of(timeouts.NetworkIdle)*2/15, longestKeepalive)
	case LeakDetection:
		return of(timeouts.LeakDetection)
	default:
		return 0
	}
}

// Injected is the time that the setting is given, within its legal range; 0 if none.
func (s Setting) Injected(timeouts *v1alpha1.Timeouts) time.Duration {
	wanted := asked(s.Purpose, timeouts)
	if wanted <= 0 {
		return 0
	}
	if s.Most > 0 {
		wanted = min(wanted, s.Most)
	}
	return max(wanted.Truncate(s.Unit.step), s.Least, s.Unit.step)
}

// Effective is the Acquire or Lifetime of a pool whose container sets none:
// the injected one, or else the library's own. 0 is no limit.
func (d Driver) Effective(purpose Purpose, timeouts *v1alpha1.Timeouts) time.Duration {
	if s, ok := d.Setting(purpose); ok && s.Injected(timeouts) > 0 {
		return s.Injected(timeouts)
	}
	if purpose == Acquire {
		return d.DefaultAcquire
	}
	return d.DefaultLifetime
}

// Unit is how a library writes a time.
type Unit struct {
	// step is what a bare number counts.
	step   time.Duration
	suffix string
}

// The units. Two seconds are written as 2000, 2, 2000ms and 2s.
var (
	Milliseconds         = Unit{time.Millisecond, ""}
	Seconds              = Unit{time.Second, ""}
	suffixedMilliseconds = Unit{time.Millisecond, "ms"}
	suffixedSeconds      = Unit{time.Second, "s"}
)

// Format writes a time in this unit.
func (u Unit) Format(d time.Duration) string {
	return strconv.FormatInt(int64(d/u.step), 10) + u.suffix
}

// Parse reads a time that a user wrote: a bare number, 30s, or Java's PT30S.
func (u Unit) Parse(text string) (time.Duration, bool) {
	text = strings.ToLower(strings.TrimSpace(text))
	if n, err := strconv.ParseInt(text, 10, 32); err == nil {
		return time.Duration(n) * u.step, true
	}
	d, err := time.ParseDuration(strings.TrimPrefix(text, "pt"))
	return d, err == nil
}
