package detect

import (
	"cmp"
	"slices"
)

// Solid Queue does not start unless its pool has room for a worker's threads, its poll and its heartbeat.
const (
	solidQueueThreads = 3
	solidQueueSpare   = 2
)

var solidQueue = &program{name: "solid_queue", commands: []string{"bin/jobs", "solid_queue:start"}, forks: true, supervises: true}

// runsSolidQueue takes any value of the variable for yes, as the puma.rb that Rails generates does.
func (c *container) runsSolidQueue() bool {
	_, inPuma := c.variables["SOLID_QUEUE_IN_PUMA"]
	only := c.onlyApplication()
	return slices.Contains(c.programs, solidQueue) || inPuma && (only == nil || only.web)
}

// addSolidQueue keeps the queue's pool, or else the first, at what Solid Queue needs.
func (c *container) addSolidQueue(pools []Pool) {
	if !c.runsSolidQueue() {
		return
	}
	threads := 0
	for _, s := range c.settings {
		if n, ok := s.count(); ok && threadsKey.MatchString(s.key) && jobKey.MatchString(keyOf(s.holder, s.key)) {
			threads = max(threads, n)
		}
	}
	for i := range pools {
		if pool := &pools[i]; !pool.Processes.Guessed() {
			pool.Processes.Basis = Unknown
			pool.Findings.Note(Unknown, "the number of Solid Queue's processes, each with its own pool")
		}
	}
	pool := &pools[nearest(pools, func(p Pool) int { return rank(p.Size.source.role() == "QUEUE" || p.Endpoint.source.role() == "QUEUE") })]
	pool.solidQueue = cmp.Or(threads, solidQueueThreads) + solidQueueSpare
	pool.Minimum = max(pool.Minimum, pool.solidQueue)
	if pool.Size.Basis == Read && pool.Size.Value < pool.solidQueue {
		pool.Size.Basis = Unknown
		pool.Findings.Note(Unknown, "whether that is the pool's size, since Solid Queue does not start below %d", pool.solidQueue)
	}
}
