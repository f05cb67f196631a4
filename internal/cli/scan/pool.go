package scan

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/poolbudget/poolbudget/internal/driver"
)

// Basis says how far a number can be trusted.
type Basis string

// The bases.
const (
	Read           Basis = "read"
	LibraryDefault Basis = "default"
	Unknown        Basis = "unknown"
)

// Pool is one pool that a container seems to have.
type Pool struct {
	Container string `json:"container"`
	// Size is 0 when Basis is Unknown.
	Size      int   `json:"size"`
	Basis     Basis `json:"basis"`
	Overflow  int   `json:"overflow"`
	Processes int   `json:"processes"`
	// Driver, or else SizeVariable, is how a size can be injected. With neither, the pool can only be counted.
	Driver       string `json:"driver,omitempty"`
	SizeVariable string `json:"sizeVariable,omitempty"`
	// ConnectionVariable holds the connection string, for a driver that is sized through it.
	ConnectionVariable string `json:"connectionVariable,omitempty"`
	// ProposedMin is the min to declare.
	ProposedMin int `json:"proposedMin"`
	// Findings say where each number came from.
	Findings []Finding `json:"findings"`

	Library driver.Driver `json:"-"`
}

// Finding is one statement about a pool. It quotes no value but a number.
type Finding struct {
	Basis Basis  `json:"basis"`
	Text  string `json:"text"`
}

func (p *Pool) note(basis Basis, format string, args ...any) {
	p.Findings = append(p.Findings, Finding{basis, fmt.Sprintf(format, args...)})
}

// unknown notes why the pool's size cannot be told.
func (p *Pool) unknown(format string, args ...any) {
	p.Size, p.Basis = 0, Unknown
	p.note(Unknown, format, args...)
}

// Connections is what one pod's copies of the pool may open.
func (p Pool) Connections() int64 {
	if p.Basis == Unknown {
		return 0
	}
	return int64(p.Processes) * int64(p.Size+p.Overflow)
}

// pools returns at least one pool, from the strongest source of a size that the container has.
func (e environment) pools() []Pool {
	library, sign := e.library()
	sources := [][]Pool{e.overriddenPools(library), e.connectionStringPools(), e.variablePools(library), {e.defaultPool(library, sign)}}
	pools := sources[slices.IndexFunc(sources, func(pools []Pool) bool { return len(pools) > 0 })]
	for i := range pools {
		e.addOverflow(&pools[i], library)
		e.addProcesses(&pools[i])
	}
	return pools
}

// count reads a small whole number. Anything longer could be a PIN.
func count(text string) (int, bool) {
	n, err := strconv.Atoi(strings.TrimSpace(text))
	return n, err == nil && n >= 0 && n < 10_000
}

func (p Pool) sized(text string, v variable, where string) Pool {
	switch size, ok := count(text); {
	case v.hidden:
		p.unknown("the size is %s, which scan cannot see", where)
	case !ok || size == 0:
		p.unknown("%s is no size from 1 to 9999; it may mean unlimited", where)
	default:
		p.Size, p.Basis = size, Read
		p.note(Read, "size %d from %s", size, where)
	}
	return p
}

var assignedNumber = regexp.MustCompile(`^["':= ]{0,4}(\d+)`)

// overriddenPools finds a size that beats the driver's variable, such as a -D property.
func (e environment) overriddenPools(library driver.Driver) []Pool {
	for _, rival := range library.Rivals {
		for _, v := range e.variables {
			match := rival.Pattern.FindStringIndex(v.value)
			if match == nil {
				continue
			}
			if number := assignedNumber.FindStringSubmatch(v.value[match[1]:]); number != nil {
				return []Pool{Pool{Library: library}.sized(number[1], v, "a setting in "+v.String()+", which beats any variable")}
			}
		}
	}
	return nil
}

var stringSetting = regexp.MustCompile(`([A-Za-z][\w ]*?)\s*=\s*(\d+)\b`)

func (e environment) connectionStringPools() []Pool {
	var pools []Pool
	for _, v := range e.variables {
		if v.name == commandLine || !postgresValue.MatchString(v.value) && !connectionName.MatchString(v.name) {
			continue
		}
		for _, setting := range stringSetting.FindAllStringSubmatch(v.value, -1) {
			// In libpq's form, the value before a key is matched along with it.
			words := strings.Fields(setting[1])
			for _, library := range driver.All() {
				size, ok := library.Setting(driver.Size)
				if ok && library.Syntax != driver.Variables && (size.Matches(setting[1]) || size.Matches(words[len(words)-1])) {
					pool := Pool{Driver: library.Name, ConnectionVariable: v.name, Library: library}
					pools = append(pools, pool.sized(setting[2], v, size.Key+" in "+v.String()))
				}
			}
		}
	}
	return pools
}

func (e environment) variablePools(library driver.Driver) []Pool {
	var own, others []Pool
	for _, v := range e.variables {
		switch {
		case readsSizeFrom(library, v.name):
			// Of two spellings of one setting, the driver's own wins.
			if size, _ := library.Setting(driver.Size); len(own) == 0 || v.name == size.Key {
				own = []Pool{Pool{Driver: library.Name, Library: library}.sized(v.value, v, v.String())}
			}
		case isSizeName(v.name):
			others = append(others, Pool{SizeVariable: v.name, Library: library}.sized(v.value, v, v.String()))
		}
	}
	// RAILS_MAX_THREADS is only the fallback of an application that has a variable for its pool.
	if library.Name == "rails" && len(others) > 0 {
		return others
	}
	return slices.Concat(own, others)
}

func (e environment) defaultPool(library driver.Driver, sign string) Pool {
	pool := Pool{Size: library.DefaultSize, Basis: LibraryDefault, Library: library}
	if library.Manual == nil {
		pool.Driver = library.Name
	}
	if v, ok := e.find(func(v variable) bool {
		return connectionName.MatchString(v.name) && !otherEngine.MatchString(v.name+v.value)
	}); ok && library.Syntax != driver.Variables {
		pool.ConnectionVariable = v.name
	}
	switch {
	case library.Name == "":
		pool.unknown("no size is stated, and nothing shows the library")
	case library.DefaultSize == 0:
		pool.unknown("no size is stated, and %s (guessed from %s) has no limit by default", library.Title, sign)
	default:
		pool.note(LibraryDefault, "size %d is the default of %s (guessed from %s); code or a file may set another", pool.Size, library.Title, sign)
	}
	return pool
}

var overflowName = regexp.MustCompile(`(?i)(MAX|DB|POOL)_OVERFLOW$`)

func (e environment) addOverflow(pool *Pool, library driver.Driver) {
	v, stated := e.find(func(v variable) bool { return overflowName.MatchString(v.name) })
	switch overflow, ok := count(v.value); {
	case stated && ok:
		pool.Overflow = overflow
		pool.note(Read, "overflow %d from %s", overflow, v)
	case stated:
		pool.unknown("the overflow in %s is hidden or unlimited", v)
	case library.DefaultOverflow > 0:
		pool.Overflow = library.DefaultOverflow
		pool.note(LibraryDefault, "overflow %d is the default of %s", pool.Overflow, library.Title)
	}
}

var (
	workersName = regexp.MustCompile(`^(WEB_CONCURRENCY|((GUNICORN|UVICORN|PUMA|UNICORN|WEB|NUM)_)?WORKERS|UWSGI_(PROCESSES|WORKERS)|CELERYD?_(WORKER_)?CONCURRENCY)$`)
	workersFlag = regexp.MustCompile(`\b(?:(?:gunicorn|uvicorn|hypercorn|granian|puma|uwsgi)\b.*\s(?:--workers|--processes|-w)|celery\b.*\s(?:--concurrency|-c))[= ]?(\S+)`)
)

func (e environment) addProcesses(pool *Pool) {
	pool.Processes = 1
	v, stated := e.find(func(v variable) bool { return v.name == commandLine && workersFlag.MatchString(v.value) })
	if stated {
		v.value = workersFlag.FindStringSubmatch(v.value)[1]
	} else if v, stated = e.find(func(v variable) bool { return workersName.MatchString(v.name) }); !stated {
		return
	}
	if workers, ok := count(v.value); ok {
		pool.Processes = max(workers, 1)
		pool.note(Read, "workers %d from %s, each with its own pool", pool.Processes, v)
	} else {
		pool.note(Unknown, "the number of workers in %s is not a plain number; 1 is counted", v)
	}
}
