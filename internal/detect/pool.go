package detect

import (
	"slices"
	"strings"

	"github.com/poolbudget/poolbudget/internal/driver"
)

// Pool is one pool that a container seems to have.
type Pool struct {
	Container string `json:"container"`
	Size      Number `json:"size"`
	Overflow  Number `json:"overflow"`
	Processes Number `json:"processes"`
	// Threads share the pool in each process.
	Threads Number `json:"threads"`
	// Minimum is the least size that the program starts with, such as what the pool keeps open.
	Minimum int `json:"minimum,omitempty"`
	// Listeners are each pod's connections outside the pool.
	Listeners int `json:"listeners,omitempty"`
	// Driver, or else SizeVariable, is how a size can be injected. With neither, the pool can only be counted.
	Driver       string `json:"driver,omitempty"`
	SizeVariable string `json:"sizeVariable,omitempty"`
	// ConnectionVariable holds the connection string, for a driver that is sized through it.
	ConnectionVariable string `json:"connectionVariable,omitempty"`
	// Separator continues that string, where the template does not show it.
	Separator string `json:"separator,omitempty"`
	// Doubtful is set where the size may be that of something else.
	Doubtful bool `json:"doubtful,omitempty"`
	// Sidecar is set for that of a pooler in the client's own pod.
	Sidecar bool `json:"sidecar,omitempty"`
	// Findings say where each number came from.
	Findings Findings `json:"findings"`

	Endpoint Endpoint      `json:"-"`
	Library  driver.Driver `json:"-"`

	// solidQueue is the size that Solid Queue needs to start; zero where it does not run.
	solidQueue int
	// beforeStart is set where Size is what an init container's pool has beyond the others, and whole is then all of it.
	beforeStart bool
	whole       int
}

// Connections is what one pod's copies of the pool may open, as far as there are numbers.
func (p Pool) Connections() int64 {
	return int64(p.Processes.Value)*int64(p.Size.Value+p.Overflow.Value) + int64(p.Listeners)
}

// ReadConnections is the part of Connections that rests on no guess.
func (p Pool) ReadConnections() int64 {
	if p.Size.Guessed() || p.Doubtful {
		return 0
	}
	if p.Overflow.Guessed() {
		p.Overflow.Value = 0
	}
	if p.Processes.Guessed() {
		p.Processes.Value, p.Listeners = 1, min(1, p.Listeners)
	}
	return p.Connections()
}

// pools returns at least one pool: one for each size, and one for each connection that has none.
func (c *container) pools() []Pool {
	library, sign, configured := c.library()
	endpoints := c.endpoints()
	var pools []Pool
	taken := map[int]bool{}
	for _, s := range c.sizes(library) {
		pool := c.sizedPool(s, library)
		// A replica's size says nothing of the primary's, nor the other way round.
		apart := func(e Endpoint) bool { return replicaKey.MatchString(e.source.key) != replicaKey.MatchString(s.key) }
		if i := nearest(endpoints, func(e Endpoint) int { return likeness(e.source, s) - 1000*rank(apart(e)) }); i >= 0 && !apart(endpoints[i]) {
			pool.Endpoint, taken[i] = endpoints[i], true
		}
		pools = append(pools, pool)
	}
	if len(pools) == 0 {
		pools, taken[0] = []Pool{defaultPool(library, sign, configured)}, true
		if len(endpoints) > 0 {
			pools[0].Endpoint = endpoints[0]
		}
	}
	for i, endpoint := range endpoints {
		if !taken[i] {
			pool := Pool{Size: Number{Basis: Unknown}, Endpoint: endpoint}
			pool.Findings.Note(Unknown, "%s is a further connection, with no size", endpoint.source)
			pools = append(pools, pool)
		}
	}
	c.addOverflow(pools, library)
	c.addBounds(pools)
	running := c.concurrency(pools[0].Library)
	for i := range pools {
		pool := &pools[i]
		pool.Container, pool.Processes, pool.Threads = c.Name, running.processes, running.threads
		pool.Findings = append(pool.Findings, running.Findings...)
		if pool.Endpoint.several {
			pool.Processes.Basis = Unknown
			pool.Findings.Note(Unknown, "how many servers or databases %s stands for; each may have a pool of its own", pool.Endpoint.source)
		}
	}
	c.addListener(&pools[0], library)
	c.addSolidQueue(pools)
	return pools
}

// addOverflow gives each overflow to the pool whose name is most like its own.
func (c *container) addOverflow(pools []Pool, library driver.Driver) {
	stated := false
	for _, s := range c.few(func(s setting) bool { return overflowKey.MatchString(s.key) && !s.isSwitch() && !s.isOthers() }) {
		pool := &pools[nearest(pools, func(p Pool) int { return likeness(p.Size.source, s) - 1000*rank(p.Overflow.Basis != "") })]
		switch overflow, ok := s.count(); {
		case pool.Overflow.Basis != "":
		case ok:
			pool.Overflow = numberIn(s, overflow)
			pool.Findings.Note(Read, "overflow %d from %s", overflow, s)
		default:
			pool.Overflow.Basis = Unknown
			pool.Findings.Note(Unknown, "the overflow in %s is hidden or unlimited", s)
		}
		stated = true
	}
	for i := range pools {
		pool := &pools[i]
		if library.DefaultOverflow > 0 && pool.Overflow.Basis == "" && (i == 0 && !stated || sqlAlchemyKey.MatchString(pool.Size.source.key)) {
			pool.Overflow = Number{Value: library.DefaultOverflow, Basis: Default}
			pool.Findings.Note(Default, "overflow %d is the default of %s", library.DefaultOverflow, library.Title)
		}
	}
}

// addBounds finds the settings that keep a pool from being smaller, or that turn it off.
func (c *container) addBounds(pools []Pool) {
	for _, s := range c.few(func(s setting) bool {
		return (s.turnsPoolOff() || minimumKey.MatchString(s.key) || idleKey.MatchString(s.key) && c.aboutDatabase(s)) && !s.isOthers()
	}) {
		pool := &pools[nearest(pools, func(p Pool) int { return likeness(p.Size.source, s) })]
		if s.turnsPoolOff() {
			pool.Size.Basis = Unknown
			pool.Findings.Note(Unknown, "how many it opens, since %s turns the pool off", s)
		} else if n, _ := s.count(); pool.Driver == "" || minimumKey.MatchString(s.key) {
			pool.Minimum = max(pool.Minimum, min(n, pool.Size.Value))
		}
	}
}

func (s setting) turnsPoolOff() bool {
	return strings.EqualFold(s.value, "false") && poolingKey.MatchString(s.key) || strings.HasSuffix(s.value, "NullPool")
}

func (c *container) addListener(pool *Pool, library driver.Driver) {
	if s, stated := c.variables[library.Listener]; library.Listener != "" && (!stated || !s.isOff()) {
		pool.Listeners = pool.Processes.Value
		pool.Findings.Note(Read, "%s holds a listener outside its pool", library.Title)
	} else if i := slices.IndexFunc(c.programs, func(p *program) bool { return p.listens }); i >= 0 {
		pool.Listeners = pool.Processes.Value
		pool.Findings.Note(Unknown, "how many connections %s holds outside its pool; a listener is counted", c.programs[i].name)
	} else if s, found := c.find(func(s setting) bool {
		return (listenerKey.MatchString(s.key) && (strings.Contains(s.key, "LISTEN_NOTIFY") || c.aboutDatabase(s) || postgresWord.MatchString(s.value)) ||
			strings.HasSuffix(s.key, "_LISTEN") && c.aboutDatabase(s) || s.key == "GOOD_JOB_EXECUTION_MODE" && strings.HasPrefix(s.value, "async")) && !s.isOff() && !connectionKey.MatchString(s.key)
	}); found {
		pool.Listeners = pool.Processes.Value
		pool.Findings.Note(Unknown, "how many connections %s holds outside the pool; a listener is counted", s)
	}
}
