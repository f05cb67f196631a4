package advice

import (
	"strings"
	"time"
)

// brief writes 2m rather than 2m0s, and keeps three digits of a measured time.
func brief(d time.Duration) string {
	step := time.Microsecond
	for d >= 1000*step && step < time.Second {
		step *= 10
	}
	text := d.Round(step).String()
	if strings.HasSuffix(text, "m0s") {
		text = strings.TrimSuffix(text, "0s")
	}
	if strings.HasSuffix(text, "h0m") {
		text = strings.TrimSuffix(text, "0m")
	}
	return text
}

// limit is brief for a timeout, of which 0 is none.
func limit(d time.Duration) string {
	if d == 0 {
		return "unlimited"
	}
	return brief(d)
}

// reaches reports whether an inner timeout, of which 0 is none, fails to end before an outer one that is set.
func reaches(inner, outer time.Duration) bool { return outer > 0 && (inner == 0 || inner >= outer) }
