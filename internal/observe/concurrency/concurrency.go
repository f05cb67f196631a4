// Package concurrency estimates how many connections each pod had in use at
// once between two readings of the server. It does no I/O.
//
// The statements that overlap give a lower bound, and the connections that were
// used at all an upper one. The upper is exact for a pool that reuses the same
// connections, or that has just had to open one. In any other, it only counts
// turns, so such a pool is also polled between readings. So is one with
// connections to spare: it may move on to those, as pgxpool does at each health
// check, and one reading cannot tell that from a burst twice the size.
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
	// Connections whose statements ended within returnDelay may have reached their pool in either order.
	returnDelay = 20 * time.Millisecond
)

// use is what one client did since the last reading: inUse is the estimate, between two bounds.
type use struct{ atLeast, inUse, atMost, open int }

// pool is what a client's connections were like when they were last seen.
type pool struct {
	seen           time.Time
	readings, open int
	// idle is in the order of their last use, the oldest first.
	idle []postgres.Backend
	// spans are since the last reading, and kept only while it reuses connections.
	spans spans
	// reuses counts the times that it was seen reusing connections, less those that they were seen taking turns.
	reuses int
	// peak is the most since the last reading, and highest the most in use in any.
	peak    use
	highest int
	// polled is set while it is to be seen between readings too.
	polled bool
}

// read takes in a reading, and returns the peak since the one before.
func (p *pool) read(backends []postgres.Backend) use {
	p.see(backends)
	did := p.peak
	p.readings, p.peak, p.spans, p.highest = p.readings+1, use{}, spans{}, max(p.highest, did.inUse)
	// Polls tell nothing more of a pool that is unused, was seen full, or has needed all that it reuses.
	p.polled = (p.reuses <= 0 || p.open > p.highest) && 0 < did.atLeast && did.atLeast < did.open
	return did
}

// see takes in a reading or a poll.
func (p *pool) see(backends []postgres.Backend) {
	before := *p
	var used []postgres.Backend
	p.seen, p.open, p.idle = backends[0].Read, len(backends), nil
	for _, backend := range backends {
		if !backend.Busy {
			p.idle = append(p.idle, backend)
		}
		if backend.Busy || backend.Worked && !before.seen.IsZero() && backend.Changed.After(before.seen) {
			used = append(used, backend)
		}
	}
	slices.SortFunc(p.idle, func(a, b postgres.Backend) int { return a.Changed.Compare(b.Changed) })
	p.reuses = max(-mostVotes, min(p.reuses+p.vote(before, len(used)), mostVotes))
	if before.reuses < 0 {
		backdate(used, before.idle)
	}
	atLeast := overlap(used)
	inUse := atLeast
	if before.readings >= startupReadings && p.open > before.open {
		inUse = len(used)
	}
	if p.reuses > 0 {
		p.spans.extend(used, before.seen)
		inUse = max(inUse, p.spans.inUse())
	} else {
		p.spans = spans{}
	}
	p.peak = use{max(p.peak.atLeast, atLeast), max(p.peak.inUse, inUse), max(p.peak.atMost, len(used), len(p.spans.byPID)), max(p.peak.open, p.open)}
}

// vote is 1 if the pool has reused connections, and -1 if they took turns: the oldest first, and the newest last.
func (p *pool) vote(before pool, used int) int {
	// Only a borrowing that left some connection alone shows the order.
	if used <= before.open-len(before.idle) || used == p.open || len(before.idle) == 0 {
		return 0
	}
	oldest, newest := before.idle[0], before.idle[len(before.idle)-1]
	untouched := func(b postgres.Backend) bool {
		return slices.ContainsFunc(p.idle, func(now postgres.Backend) bool { return now.Changed.Equal(b.Changed) })
	}
	if untouched(oldest) || 2*used <= p.open && !untouched(newest) {
		return 1
	}
	return -1
}

// backdate recovers the starts that a COMMIT has overwritten. Connections that take turns are
// borrowed in the order of their queue, so each began no later than those behind it.
// That holds only if the front of the queue was used, and the turn has not come round.
func backdate(used, queue []postgres.Backend) {
	byPID := map[int]*postgres.Backend{}
	for i := range used {
		byPID[used[i].PID] = &used[i]
	}
	wasUsed := func(b postgres.Backend) bool { return byPID[b.PID] != nil }
	front := slices.IndexFunc(queue, func(b postgres.Backend) bool { return !wasUsed(b) })
	if front < 0 || slices.ContainsFunc(queue[front:], wasUsed) {
		return
	}
	var earliest time.Time
	for i, behind := front-1, front-1; i >= 0; i-- {
		for ; queue[behind].Changed.Sub(queue[i].Changed) > returnDelay; behind-- {
			if began := byPID[queue[behind].PID].Began; earliest.IsZero() || began.Before(earliest) {
				earliest = began
			}
		}
		if ahead := byPID[queue[i].PID]; !earliest.IsZero() && earliest.Before(ahead.Began) {
			ahead.Began = earliest
		}
	}
}

// overlap is the most of the connections' last statements that ran at once.
func overlap(backends []postgres.Backend) (most int) {
	var starts, ends []time.Time
	for _, backend := range backends {
		end := backend.Changed
		if backend.Busy {
			end = backend.Read // The server looks at one connection after another, so it may have ended since.
		}
		starts, ends = append(starts, backend.Began), append(ends, end)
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
