package server

import (
	"cmp"
	"context"
	"time"
)

// planPoll follows a reading or a poll.
func (b *budgetState) planPoll() {
	b.nextPoll = b.monitor.meter.NextPoll(b.Clock.Now(), b.nextReading)
}

func (b *budgetState) pollIsDue() bool {
	now := b.Clock.Now()
	return !b.nextPoll.IsZero() && !now.Before(b.nextPoll) && now.Before(b.nextReading)
}

func (b *budgetState) untilNext() time.Duration {
	return cmp.Or(b.nextPoll, b.nextReading).Sub(b.Clock.Now())
}

// poll reads only the connections, for the history. A failure ends the polls, and is the next reading's to report.
func (b *budgetState) poll(ctx context.Context) {
	b.nextPoll = time.Time{}
	if conn := b.monitor.connection.conn; conn != nil {
		if backends, err := conn.Backends(ctx); err == nil {
			b.monitor.meter.Poll(backends)
			b.planPoll()
		}
	}
}
