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
	warn := func(i int, pool Pool, format string, args ...any) {
		if text := fmt.Sprintf("pools[%d]: in container %q, ", i, pool.Container) + fmt.Sprintf(format, args...); !slices.Contains(found, text) {
			found = append(found, text)
		}
	}
	pools := slices.DeleteFunc(slices.Clone(p.Pools), func(pool Pool) bool { return pool.Doubtful && len(p.Pools) > 1 })
	// A container may show its workers, and no sign of its database.
	for _, c := range p.containers {
		if len(p.Pools) == 0 && (c == p.containers[0] || slices.ContainsFunc(declared, func(d poolspec.Pool) bool { return d.Container == c.Name })) {
			pools = append(pools, c.pools()...)
		}
	}
	entries := match(pools, declared)
	for at, pool := range pools {
		i := entries[at]
		if i < 0 {
			if pool.Size.Basis == Read && !pool.Doubtful && !coveredTogether(pools, declared) {
				found = append(found, fmt.Sprintf("pools: in container %q, %s sets a pool of %d that no entry sizes or counts; add an entry for it",
					pool.Container, pool.Size.source, pool.Size.Value))
			}
			continue
		}
		d := declared[i]
		own := func(n Number) bool { return n.Basis == Read && (!replaces(d, n) || !injects(d)) }
		switch size := pool.Size; {
		case !own(size) || pool.Doubtful:
		case size.source.name == "RAILS_MAX_THREADS" && len(p.Unseen) > 0 && !replaces(d, size): // the pool's own variable may be there
		case replaces(d, size) && size.Value > d.Max:
			warn(i, pool, "%s sets the size to %d, which pods keep in Observe, but %d is counted; make them agree", size.source, size.Value, d.Max)
		case !replaces(d, size) && !inject.Sizes(d) && size.Value != d.Max && !coveredTogether(pools, declared):
			warn(i, pool, "%s sets the size to %d, but size is %d; set size: %d, or have it injected with driver or env", size.source, size.Value, d.Max, size.Value)
		case !replaces(d, size) && inject.Sizes(d) && size.Value > d.Min && !isRival(d, size):
			warn(i, pool, "%s sets the size to %d, and the entry does not replace it; inject that setting, or remove it", size.source, size.Value)
		}
		if n := pool.Overflow; own(n) && n.Value > d.Overflow && !coveredTogether(pools, declared) {
			warn(i, pool, "%s allows %d more, but overflow is %d; set overflow: %d", n.source, n.Value, d.Overflow, n.Value)
		}
		if n := pool.Processes; own(n) && n.Value > d.Processes && n.source.holder != "" && !coveredTogether(pools, declared) {
			warn(i, pool, "%s starts %d workers, but processes is %d; if each has its own pool, set processes: %d", n.source, n.Value, d.Processes, n.Value)
		} else if n.Basis == Unknown && n.source.holder != "" && !n.source.hidden && !replaces(d, n) && d.Processes == 1 {
			warn(i, pool, "%s is no plain number of workers, but processes is 1; give both the same number", n.source)
		}
		if n, floor := pool.Threads, demand.SmallestSize(d); n.Basis == Read && !replaces(d, n) && d.Nested == nil && n.Value > floor+d.Overflow {
			warn(i, pool, "%s starts %d threads, but the pool may be as small as %d; if each holds a connection, raise it to %d", n.source, n.Value, floor, n.Value-d.Overflow)
		}
	}
	return found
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

// isRival reports whether injection warns of the setting by itself.
func isRival(d poolspec.Pool, n Number) bool {
	library, _ := driver.Lookup(d.Driver)
	return n.source.origin == inFile && inject.Sizes(d) && d.Driver != "" ||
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
		difference += pool.Connections() - int64(pool.Listeners)
	}
	for _, d := range declared {
		difference -= int64(d.Processes * (d.Max + d.Overflow))
	}
	return difference == 0 && !slices.ContainsFunc(declared, inject.Sizes)
}
