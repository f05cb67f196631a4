// Package wakeup lets a decision that depends on the time say when it could turn out otherwise.
package wakeup

import "time"

// Clock is the time of one decision.
type Clock struct {
	Now time.Time
	// Next is the earliest time that the decision waited for; zero if none.
	Next time.Time
}

// Before reports whether a time is still to come, and then asks for another decision at it.
func (c *Clock) Before(at time.Time) bool {
	c.WakeAt(at)
	return c.Now.Before(at)
}

// WakeAt asks for another decision at a time, if that is still to come.
func (c *Clock) WakeAt(at time.Time) {
	if c.Now.Before(at) && (c.Next.IsZero() || at.Before(c.Next)) {
		c.Next = at
	}
}

// Delay is the time until Next; 0 if there is none.
func (c *Clock) Delay() time.Duration { return max(0, c.Next.Sub(c.Now)) }
