package concurrency

import (
	"maps"
	"slices"
	"time"

	"github.com/poolbudget/poolbudget/internal/postgres"
)

// Any connection may still be borrowed for idleHold after its last statement.
const idleHold = 250 * time.Millisecond

// spans follows a pool that reuses its connections. Such a pool takes a further one only when all the others
// are borrowed, or when it has moved on from them, and then they are not seen at work again. The zero value is ready.
type spans struct {
	// byPID holds each as if one statement had run from its first use to its last.
	byPID map[int]postgres.Backend
	// grew is the start of the newest span.
	grew time.Time
	// cameBack is set once a connection that was passed over has worked again, so it had only been borrowed and idle.
	cameBack bool
}

// extend adds the connections that were used since a reading or a poll.
func (s *spans) extend(used []postgres.Backend, since time.Time) {
	if s.byPID == nil {
		s.byPID = map[int]postgres.Backend{}
	}
	grew := s.grew
	for _, backend := range used {
		if span, known := s.byPID[backend.PID]; known {
			backend.Began, s.cameBack = span.Began, s.cameBack || !span.Busy && span.Changed.Before(grew)
		} else {
			s.grew = since.Add(-idleHold)
			backend.Began = s.grew
		}
		s.byPID[backend.PID] = backend
	}
}

// inUse is all of them, unless polls have shown that some made way for others.
func (s *spans) inUse() int {
	if s.cameBack {
		return len(s.byPID)
	}
	return overlap(slices.Collect(maps.Values(s.byPID)))
}
