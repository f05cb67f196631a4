package detect

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/poolbudget/poolbudget/internal/driver"
	"github.com/poolbudget/poolbudget/internal/spelling"
)

// Basis says how far a number can be trusted. Only what was read supports a conclusion.
type Basis string

// The bases.
const (
	Read    Basis = "read"
	Default Basis = "default"
	Unknown Basis = "unknown"
)

// Number is a count, and how it is known. Its JSON is the count.
type Number struct {
	Value int
	// Basis is empty where nothing suggests that there is such a number.
	Basis Basis

	source setting
}

func numberIn(s setting, n int) Number { return Number{n, Read, s} }

// Variable names the variable whose whole value the number is, or "".
func (n Number) Variable() string { return n.source.variable }

// Guessed reports whether there is such a number, and it was not read.
func (n Number) Guessed() bool { return n.Basis == Default || n.Basis == Unknown }

// MarshalJSON implements json.Marshaler.
func (n Number) MarshalJSON() ([]byte, error) { return []byte(strconv.Itoa(n.Value)), nil }

// Finding is one statement about a pool. It quotes no value but a number.
type Finding struct {
	Basis Basis  `json:"basis"`
	Text  string `json:"text"`
}

type findings []Finding

func (f *findings) note(basis Basis, format string, args ...any) {
	*f = append(*f, Finding{basis, fmt.Sprintf(format, args...)})
}

// Pool is one pool that a container seems to have.
type Pool struct {
	Container string `json:"container"`
	Size      Number `json:"size"`
	Overflow  Number `json:"overflow"`
	Processes Number `json:"processes"`
	// Threads share the pool in each process.
	Threads Number `json:"threads"`
	// Minimum is the least that it keeps open. Libraries refuse a size below that.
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
	// Findings say where each number came from.
	Findings findings `json:"findings"`

	Endpoint Endpoint      `json:"-"`
	Library  driver.Driver `json:"-"`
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
	return p.Connections()
}

// Doubts are the findings that were not read.
func (p Pool) Doubts() []Finding {
	return slices.DeleteFunc(slices.Clone(p.Findings), func(f Finding) bool { return f.Basis == Read })
}

// isSwitch reports whether the value is empty, or turns something on or off.
func (s setting) isSwitch() bool {
	return !s.hidden && slices.Contains([]string{"", "true", "false", "yes", "no", "on", "off"}, strings.ToLower(s.value))
}

func (s setting) isSize(ofDatabase bool) bool {
	if !sizeKey.MatchString(s.key) {
		// Such a key may also name a kind of pool, or list connections.
		_, err := strconv.Atoi(strings.TrimSpace(s.value))
		if !ofDatabase || err != nil && !s.hidden && !strings.HasSuffix(s.key, "DB_POOL") || !databaseSizeKey.MatchString(s.key) {
			return false
		}
	}
	return !s.isSwitch() && !notSizeKey.MatchString(s.key)
}

// library tells the container's client library. configured is set where the template sets up its pool.
func (c *container) library() (library driver.Driver, sign setting, configured bool) {
	for _, mark := range marks {
		if s, found := c.named(mark.key); found {
			library, _ = driver.Lookup(mark.driver)
			return library, s, mark.configures
		}
	}
	if s, found := c.find(func(s setting) bool { return strings.HasPrefix(s.value, "postgresql+") }); found {
		library, _ = driver.Lookup("sqlalchemy")
		return library, s, false
	}
	return driver.Driver{}, setting{}, false
}

func sizesDriver(library driver.Driver, name string) bool {
	size, ok := library.Setting(driver.Size)
	return ok && size.Matches(name)
}

// sizes lists the settings that size a pool, each once.
func (c *container) sizes(library driver.Driver) (sizes []setting) {
	sizes = c.few(func(s setting) bool {
		return s.isSize(true) && (c.aboutDatabase(s) || (s.origin != inFile || s.section == "" && plainSizeKey.MatchString(s.key)) && !otherKey.MatchString(s.key) && s.isSize(false))
	})
	// RAILS_MAX_THREADS sizes the pool of an application that has no other setting for it.
	if threads, found := c.find(func(s setting) bool { return s.name == "RAILS_MAX_THREADS" }); found && library.Name == "rails" && !slices.ContainsFunc(sizes, c.aboutDatabase) {
		sizes = append([]setting{threads}, sizes...)
	}
	own, _ := library.Setting(driver.Size)
	precedence := func(s setting) origin {
		if _, inVariable := c.variables[s.holder]; inVariable && s.origin == inFile {
			return inArgument // as SPRING_APPLICATION_JSON beats single variables
		}
		return s.origin
	}
	slices.SortStableFunc(sizes, func(a, b setting) int {
		return cmp.Or(cmp.Compare(precedence(a), precedence(b)), cmp.Compare(rank(a.name != own.Key), rank(b.name != own.Key)))
	})
	var distinct []setting
	for _, s := range sizes {
		i := slices.IndexFunc(distinct, func(earlier setting) bool {
			a, b := spelling.Fold(s.key), spelling.Fold(earlier.key)
			return a == b || s.variable != "" && s.variable == earlier.variable || s.origin != earlier.origin && (strings.HasSuffix(a, b) || strings.HasSuffix(b, a))
		})
		if i < 0 {
			distinct = append(distinct, s)
		} else if earlier := distinct[i]; s.origin == inFile && earlier.origin == inFile && precedence(s) == precedence(earlier) {
			// Which of two profiles or files wins cannot be seen, so the larger counts.
			kept, _ := earlier.count()
			if n, _ := s.count(); n > kept && !earlier.hidden {
				distinct[i] = s
			}
		}
	}
	return distinct
}

func rank(later bool) int {
	if later {
		return 1
	}
	return 0
}

// pools returns at least one pool: one for each size, and one for each connection that has none.
func (c *container) pools() []Pool {
	library, sign, configured := c.library()
	endpoints := c.endpoints()
	var pools []Pool
	taken := map[int]bool{}
	for _, s := range c.sizes(library) {
		pool := c.sizedPool(s, library)
		if i := nearest(endpoints, func(e Endpoint) int { return likeness(e.source, s) }); i >= 0 {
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
			pool.Findings.note(Unknown, "%s is a further connection, with no size", endpoint.source)
			pools = append(pools, pool)
		}
	}
	c.addOverflow(pools, library)
	c.addBounds(pools)
	running := c.concurrency(pools[0].Library)
	for i := range pools {
		pools[i].Container, pools[i].Processes, pools[i].Threads = c.Name, running.processes, running.threads
		pools[i].Findings = append(pools[i].Findings, running.findings...)
	}
	c.addListener(&pools[0], library)
	return pools
}

// nearest is the index of the first item with the highest score, or -1.
func nearest[T any](items []T, score func(T) int) int {
	best := -1
	for i, item := range items {
		if best < 0 || score(item) > score(items[best]) {
			best = i
		}
	}
	return best
}

func (c *container) sizedPool(s setting, library driver.Driver) Pool {
	pool := Pool{Library: library, Size: Number{Basis: Unknown, source: s}}
	switch size, ok := s.count(); {
	case s.hidden:
		pool.Findings.note(Unknown, "the size is %s, which cannot be seen", s)
	case !ok || size == 0:
		pool.Findings.note(Unknown, "%s is no size from 1 to 9999; it may mean unlimited", s)
	default:
		pool.Size = numberIn(s, size)
		pool.Findings.note(Read, "size %d from %s", size, s)
	}
	switch {
	case library.Name == "rails" && sizesDriver(library, s.name) && c.runs(func(p *program) bool { return p.threaded && !p.web }):
		pool.Size.Basis, pool.Findings = Unknown, nil
		pool.Findings.note(Unknown, "whether %s sizes a job runner's pool too; database.yml may follow the runner's own threads", s)
	case s.origin == inVariable && library.Syntax == driver.Variables && sizesDriver(library, s.name):
		pool.Driver = library.Name
	case !c.aboutDatabase(s) && !plainSizeKey.MatchString(s.key):
		pool.Doubtful = true
		pool.Findings.note(Unknown, "whether %s is for PostgreSQL: its name does not say", s)
	case s.variable != "":
		pool.SizeVariable = s.variable
	case s.origin == inString:
		c.sizeThroughString(&pool, s)
	}
	return pool
}

// sizeThroughString finds the driver whose key the size is, if it is in a whole connection string.
func (c *container) sizeThroughString(pool *Pool, s setting) {
	whole, isVariable := c.variables[s.holder]
	isURL := connectionURL.MatchString(strings.TrimSpace(whole.value))
	for _, library := range driver.All() {
		separator := ""
		switch {
		case !isVariable || s.entry != whole.entry || !sizesDriver(library, s.name):
		case library.Syntax == driver.Semicolons && strings.Contains(whole.value, ";") && !scheme.MatchString(whole.value):
			separator = ";"
		case isURL && (library.Syntax == driver.URL || library.Syntax == driver.URLOrKeywords):
			separator = "&"
		case library.Syntax == driver.URLOrKeywords && strings.Contains(whole.value, "host="):
			separator = " "
		}
		if separator == "" {
			continue
		}
		pool.Library, pool.Driver, pool.ConnectionVariable = library, library.Name, s.holder
		if whole.from != (Store{}) && separator != ";" {
			pool.Separator = separator
		}
	}
}

func defaultPool(library driver.Driver, sign setting, configured bool) Pool {
	pool := Pool{Size: Number{Basis: Unknown}, Library: library}
	if configured {
		pool.Driver = library.Name
	}
	switch {
	case library.Name == "":
		pool.Findings.note(Unknown, "no size is stated, and nothing shows the library")
	case library.DefaultSize == 0:
		pool.Findings.note(Unknown, "no size is stated, and %s (guessed from %s) has no limit by default", library.Title, sign)
	default:
		pool.Size = Number{Value: library.DefaultSize, Basis: Default}
		pool.Findings.note(Default, "size %d is the default of %s (guessed from %s); code or a file may set another", library.DefaultSize, library.Title, sign)
	}
	return pool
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
			pool.Findings.note(Read, "overflow %d from %s", overflow, s)
		default:
			pool.Overflow.Basis = Unknown
			pool.Findings.note(Unknown, "the overflow in %s is hidden or unlimited", s)
		}
		stated = true
	}
	for i := range pools {
		pool := &pools[i]
		if library.DefaultOverflow > 0 && pool.Overflow.Basis == "" && (i == 0 && !stated || sqlAlchemyKey.MatchString(pool.Size.source.key)) {
			pool.Overflow = Number{Value: library.DefaultOverflow, Basis: Default}
			pool.Findings.note(Default, "overflow %d is the default of %s", library.DefaultOverflow, library.Title)
		}
	}
}

// addBounds finds the settings that keep a pool from being smaller, or that turn it off.
func (c *container) addBounds(pools []Pool) {
	for _, s := range c.few(func(s setting) bool {
		off := poolingKey.MatchString(s.key) && strings.EqualFold(s.value, "false") || strings.HasSuffix(s.value, "NullPool")
		return (off || minimumKey.MatchString(s.key)) && !s.isOthers()
	}) {
		pool := &pools[nearest(pools, func(p Pool) int { return likeness(p.Size.source, s) })]
		if minimumKey.MatchString(s.key) {
			n, _ := s.count()
			pool.Minimum = max(pool.Minimum, min(n, pool.Size.Value))
		} else {
			pool.Size.Basis = Unknown
			pool.Findings.note(Unknown, "how many it opens, since %s turns the pool off", s)
		}
	}
}

func (c *container) addListener(pool *Pool, library driver.Driver) {
	off := func(s setting) bool {
		return s.value == "0" || s.isSwitch() && !slices.Contains([]string{"true", "yes", "on"}, strings.ToLower(s.value))
	}
	if s, stated := c.variables[library.Listener]; library.Listener != "" && (!stated || !off(s)) {
		pool.Listeners = pool.Processes.Value
		pool.Findings.note(Read, "%s holds a listener outside its pool", library.Title)
	} else if i := slices.IndexFunc(c.programs, func(p *program) bool { return p.listens }); i >= 0 {
		pool.Listeners = pool.Processes.Value
		pool.Findings.note(Unknown, "how many connections %s holds outside its pool; a listener is counted", c.programs[i].name)
	} else if s, found := c.find(func(s setting) bool {
		return (listenerKey.MatchString(s.key) && (strings.Contains(s.key, "LISTEN_NOTIFY") || c.aboutDatabase(s) || postgresWord.MatchString(s.value)) ||
			strings.HasSuffix(s.key, "_LISTEN") && c.aboutDatabase(s)) && !off(s) && !connectionKey.MatchString(s.key)
	}); found {
		pool.Listeners = pool.Processes.Value
		pool.Findings.note(Unknown, "how many connections %s holds outside the pool; a listener is counted", s)
	}
}
