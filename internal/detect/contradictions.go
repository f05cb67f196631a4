package detect

import (
	"fmt"
	"slices"
	"strings"

	"github.com/poolbudget/poolbudget/internal/demand"
	"github.com/poolbudget/poolbudget/internal/driver"
	"github.com/poolbudget/poolbudget/internal/inject"
	"github.com/poolbudget/poolbudget/internal/poolspec"
)

// Contradictions lists what the pod says against its declared pools. injects
// reports whether a pool's budget sets its variables. Only what was read counts.
func (p Pod) Contradictions(declared []poolspec.Pool, injects func(poolspec.Pool) bool) (found []string) {
	pools := slices.DeleteFunc(slices.Clone(p.Pools), func(pool Pool) bool { return pool.beforeStart || pool.Doubtful && len(p.Pools) > 1 })
	// A container may show its workers, and no sign of its database.
	for _, c := range p.containers {
		if len(p.Pools) == 0 && (c == p.containers[0] || slices.ContainsFunc(declared, func(d poolspec.Pool) bool { return d.Container == c.Name })) {
			pools = append(pools, c.pools()...)
		}
	}
	covered := coveredTogether(pools, declared)
	for at, i := range match(pools, declared) {
		pool := pools[at]
		if i < 0 {
			if pool.Size.Basis == Read && !pool.Doubtful && !covered {
				found = append(found, fmt.Sprintf("pools: in container %q, %s sets a pool of %d that no entry sizes or counts; add an entry for it",
					pool.Container, pool.Size.source, pool.Size.Value))
			}
			continue
		}
		c := comparison{pool, declared[i], injects(declared[i]), len(p.Unseen) > 0}
		texts := []string{c.threads(), c.queue()}
		if !covered {
			texts = append([]string{c.size(), c.overflow(), c.workers()}, texts...)
		}
		for _, text := range texts {
			if text != "" {
				found = append(found, fmt.Sprintf("pools[%d]: in container %q, %s", i, pool.Container, text))
			}
		}
	}
	return append(found, p.initContradictions(declared, injects)...)
}

// comparison is a pool and its entry. Each method says how they differ, or returns "".
type comparison struct {
	Pool
	entry            poolspec.Pool
	injected, unseen bool
}

// keeps reports whether pods run with a number that was read.
func (c comparison) keeps(n Number) bool {
	return n.Basis == Read && (!c.injected || !replaces(c.entry, n))
}

func (c comparison) size() string {
	switch d, size := c.entry, c.Size; {
	case !c.keeps(size) || c.Doubtful:
	case replaces(d, size):
		if size.Value > d.Max {
			return fmt.Sprintf("%s sets the size to %d, which pods keep in Observe, but %d is counted; make them agree", size.source, size.Value, d.Max)
		}
	case size.source.name == "RAILS_MAX_THREADS" && c.unseen: // the pool may have a variable of its own there
	case !inject.Sizes(d) && size.Value != d.Max:
		return fmt.Sprintf("%s sets the size to %d, but size is %d; set size: %[2]d, or have it injected with driver or env", size.source, size.Value, d.Max)
	case inject.Sizes(d) && size.Value > d.Min && !isRival(d, size):
		return fmt.Sprintf("%s sets the size to %d, and the entry does not replace it; inject that setting, or remove it", size.source, size.Value)
	}
	return ""
}

func (c comparison) overflow() string {
	if n := c.Overflow; c.keeps(n) && n.Value > c.entry.Overflow {
		return fmt.Sprintf("%s allows %d more, but overflow is %d; set overflow: %[2]d", n.source, n.Value, c.entry.Overflow)
	}
	return ""
}

func (c comparison) workers() string {
	switch d, n := c.entry, c.Processes; {
	case n.source.holder == "" || n.source.hidden || c.injected && replaces(d, n):
	case n.unreadable && !replaces(d, n):
		return fmt.Sprintf("%s is no plain number of workers, and may mean one for each processor, but processes is %d; give both the same number", n.source, d.Processes)
	case n.Value > d.Processes:
		return fmt.Sprintf("%s starts %d workers, but processes is %d; if each has its own pool, set processes: %[2]d", n.source, n.Value, d.Processes)
	}
	return ""
}

func (c comparison) threads() string {
	switch d, n, floor := c.entry, c.Threads, demand.SmallestSize(c.entry); {
	case replaces(d, n) || d.Nested != nil:
	case n.Value > floor+d.Overflow:
		return fmt.Sprintf("%s starts %d threads, but the pool may be as small as %d; if each holds a connection, raise it to %d", n.source, n.Value, floor, n.Value-d.Overflow)
	case n.unreadable && floor < d.Max:
		return fmt.Sprintf("%s names a file that may set Sidekiq's threads, which then do not follow a pool as small as %d; give their number with -c", n.source, floor)
	}
	return ""
}

func (c comparison) queue() string {
	if floor := demand.SmallestSize(c.entry); floor < c.solidQueue {
		return fmt.Sprintf("Solid Queue does not start with a pool below %d, its threads + %d, but the pool may be as small as %d; raise it to %[1]d", c.solidQueue, solidQueueSpare, floor)
	}
	return ""
}

// replaces reports whether an entry replaces the variable, or the key of a connection string, that a number is in.
func replaces(d poolspec.Pool, n Number) bool {
	s := n.source
	library, _ := driver.Lookup(d.Driver)
	_, byEnv := d.Env[s.variable]
	extended, inHolder := d.Env[s.holder]
	return byEnv || inHolder && (strings.Contains(extended, s.name) || !strings.Contains(extended, "$("+s.holder+")")) ||
		sizesDriver(library, s.variable) || s.origin == inString && sizesDriver(library, s.name)
}

// isRival reports whether the driver's variable beats the setting, or injection warns of it by itself.
func isRival(d poolspec.Pool, n Number) bool {
	library, _ := driver.Lookup(d.Driver)
	return n.source.origin == inFile && d.Driver != "" ||
		n.source.origin != inVariable && n.source.from == (Store{}) && slices.ContainsFunc(library.Rivals, func(r driver.Rival) bool {
			return r.Pattern.MatchString(n.source.name) || r.Pattern.MatchString("postgres://?"+n.source.name+"=")
		})
}

// match gives each pool the entry that stands for it, or -1. The surer matches are made first.
func match(pools []Pool, declared []poolspec.Pool) []int {
	entries, taken := slices.Repeat([]int{-1}, len(pools)), map[int]bool{}
	for pass, fits := range []func(Pool, poolspec.Pool) bool{
		func(p Pool, d poolspec.Pool) bool { return replaces(d, p.Size) },
		func(p Pool, d poolspec.Pool) bool {
			return !inject.Sizes(d) && d.Max == p.Size.Value && d.Processes == p.Processes.Value
		},
		func(p Pool, d poolspec.Pool) bool { return !inject.Sizes(d) && p.Size.Basis == Read },
		func(Pool, poolspec.Pool) bool { return true },
	} {
		for at, pool := range pools {
			for i, d := range declared {
				// One entry may set the variable in several containers.
				if entries[at] < 0 && (!taken[i] || pass == 0) && (d.Container == "" || d.Container == pool.Container) && fits(pool, d) {
					entries[at], taken[i] = i, true
				}
			}
		}
	}
	return entries
}

// coveredTogether reports whether the entries only count, and add up to just what the pools do.
func coveredTogether(pools []Pool, declared []poolspec.Pool) bool {
	var difference int64
	for _, pool := range pools {
		if pool.Processes.Guessed() {
			return false
		}
		difference += pool.Connections() - int64(pool.Listeners)
	}
	for _, d := range declared {
		difference -= int64(d.Processes * (d.Max + d.Overflow))
	}
	return difference == 0 && !slices.ContainsFunc(declared, inject.Sizes)
}
