// Package concurrency estimates how many connections each pod had in use at
// once between two readings of the server. It does no I/O.
//
// The statements that overlap give a lower bound, and the connections that were
// used at all an upper one. The upper is exact for a pool that reuses the same
// connections, or that has just had to open one. In any other, it only counts turns.
package concurrency

import (
	"slices"
	"time"

	"github.com/poolbudget/poolbudget/internal/postgres"
)

const (
	// A pool that opens its connections ahead of need has done so after this many readings.
	startupReadings = 2
	// mostVotes is how many readings it takes to change a settled view of a pool's order.
	mostVotes = 8
)

// use is what one client did since the last reading: inUse is the estimate, between two bounds.
type use struct{ atLeast, inUse, atMost, open int }

// pool is what a client's connections were like at a reading.
type pool struct {
	readings, open, busy int
	// oldest and newest are the first and the last of the times at which the idle connections were last used.
	oldest, newest time.Time
	// reuses counts the readings that showed it reusing connections, less those that showed them taking turns.
	reuses int
}

func (before pool) next(backends []postgres.Backend, since time.Time) (pool, use) {
	var used []postgres.Backend
	var idle []time.Time
	for _, backend := range backends {
		if !backend.Busy {
			idle = append(idle, backend.Changed)
		}
		if backend.Busy || backend.Worked && !since.IsZero() && backend.Changed.After(since) {
			used = append(used, backend)
		}
	}
	now := pool{readings: before.readings + 1, open: len(backends), busy: len(backends) - len(idle), reuses: before.reuses}
	if len(idle) > 0 {
		now.oldest, now.newest = slices.MinFunc(idle, time.Time.Compare), slices.MaxFunc(idle, time.Time.Compare)
	}
	// Only a borrowing that left some connection alone shows the order. Turns would take the oldest first, and the newest last.
	if len(used) > before.busy && len(used) < now.open && !before.oldest.IsZero() {
		if now.oldest.Equal(before.oldest) || 2*len(used) <= now.open && !slices.ContainsFunc(idle, before.newest.Equal) {
			now.reuses = min(now.reuses+1, mostVotes)
		} else {
			now.reuses = max(now.reuses-1, -mostVotes)
		}
	}
	did := use{atLeast: overlap(used), inUse: len(used), atMost: len(used), open: now.open}
	if grew := before.readings >= startupReadings && now.open > before.open; !grew && now.reuses <= 0 {
		did.inUse = did.atLeast
	}
	return now, did
}

// overlap is the most of the connections' last statements that ran at once.
func overlap(backends []postgres.Backend) (most int) {
	var starts, ends []time.Time
	for _, backend := range backends {
		if starts = append(starts, backend.Began); !backend.Busy {
			ends = append(ends, backend.Changed)
		}
	}
	slices.SortFunc(starts, time.Time.Compare)
	slices.SortFunc(ends, time.Time.Compare)
	ended := 0
	for i, start := range starts {
		for ended < len(ends) && ends[ended].Before(start) {
			ended++
		}
		most = max(most, i+1-ended)
	}
	return most
}
