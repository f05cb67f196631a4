package concurrency

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/poolbudget/poolbudget/internal/postgres"
)

type request struct{ at, hold time.Duration }

// library is how an eager pool of 50 lends its connections.
type library struct {
	// list has it lend the first that is free, as HikariCP does, and not the last that came back.
	list bool
	// healthCheck is how often it reverses the free ones, as pgxpool does.
	healthCheck time.Duration
	// commits ends each request with a statement that takes no time.
	commits bool
	// idles has each request run only such a statement, at its start, and keep the connection.
	idles bool
}

// serve returns the most requests that were in flight at once, and the most that readings and polls made of them.
func (l library) serve(requests []request) (truth, estimate int) {
	type event struct {
		at time.Duration
		do func(now time.Time)
	}
	var events []event
	var state pool
	backends, free, end := make([]postgres.Backend, 50), []int{}, time.Duration(0)
	for pid := range backends {
		backends[pid], free = postgres.Backend{PID: pid, Changed: at(-1).Add(time.Duration(pid))}, append(free, pid)
	}
	for _, r := range requests {
		var b *postgres.Backend
		events = append(events, event{r.at, func(now time.Time) {
			if l.list {
				slices.SortFunc(free, func(a, b int) int { return b - a })
			}
			b, free = &backends[free[len(free)-1]], free[:len(free)-1]
			b.Busy, b.Worked, b.Began, b.Changed = !l.idles, true, now, now
			truth = max(truth, len(backends)-len(free))
		}}, event{r.at + r.hold, func(now time.Time) {
			if free = append(free, b.PID); !l.idles {
				b.Busy, b.Changed = false, now
			}
			if l.commits {
				b.Began = now
			}
		}})
		end = max(end, r.at+r.hold)
	}
	for t := time.Second; l.healthCheck > 0 && t < end; t += l.healthCheck {
		events = append(events, event{t, func(time.Time) { slices.Reverse(free) }})
	}
	for t := time.Duration(0); t < end+5*time.Second; t += shortestPause {
		events = append(events, event{t, func(now time.Time) {
			for i := range backends {
				backends[i].Read = now
			}
			if t%(5*time.Second) == 0 {
				estimate = max(estimate, state.read(backends).inUse)
			} else if state.polled {
				state.see(backends)
			}
		}})
	}
	slices.SortStableFunc(events, func(a, b event) int { return cmp.Compare(a.at, b.at) })
	for _, e := range events {
		e.do(at(0).Add(e.at))
	}
	return truth, estimate
}

func between(r *rand.Rand, least, most int) time.Duration {
	return time.Duration(least)*time.Millisecond + time.Duration(r.Int64N(int64(most-least)*int64(time.Millisecond)+1))
}

// arrivals are random, and keep so many connections in use on average.
func arrivals(r *rand.Rand, length time.Duration, mean float64, hold int) (all []request) {
	for t := time.Duration(0); t < length; t += time.Duration(r.ExpFloat64() * float64(hold) / mean * float64(time.Millisecond)) {
		all = append(all, request{t, between(r, hold/2, 3*hold/2)})
	}
	return all
}

func burst(r *rand.Rand, t time.Duration, size, spread, leastHold, mostHold int) (all []request) {
	for range size {
		all = append(all, request{t + between(r, 0, spread), between(r, leastHold, mostHold)})
	}
	return all
}

func bursts(r *rand.Rand, length time.Duration, size, leastGap, mostGap int) []request {
	all := arrivals(r, length, 0.5, 200)
	for t := 20 * time.Second; t < length; t += between(r, leastGap, mostGap) {
		all = append(all, burst(r, t, size, 20, 150, 250)...)
	}
	return all
}

// The history keeps the highest estimate, and min is a quarter above that.
func TestEstimatesOfSimulatedPools(t *testing.T) {
	const length = 3 * time.Minute
	// once adds bursts, a second apart, to a light load.
	once := func(r *rand.Rand, spread, leastHold, mostHold int, sizes ...int) []request {
		all, start := arrivals(r, 20*time.Second, 0.3, 200), between(r, 10000, 15000)
		for i, size := range sizes {
			all = append(all, burst(r, start+time.Duration(i)*time.Second, size, spread, leastHold, mostHold)...)
		}
		return all
	}
	loads := map[string]func(r *rand.Rand, size int) []request{
		"random arrivals":      func(r *rand.Rand, size int) []request { return arrivals(r, length, float64(size)/2, 200) },
		"frequent bursts":      func(r *rand.Rand, size int) []request { return bursts(r, length, size, 1000, 3000) },
		"rare bursts":          func(r *rand.Rand, size int) []request { return bursts(r, length, size, 1000, 15000) },
		"a burst in order":     func(r *rand.Rand, size int) []request { return once(r, 150, 200, 200, size) },
		"a slow one in order":  func(r *rand.Rand, size int) []request { return once(r, 800, 1000, 1000, size) },
		"a burst, and a small": func(r *rand.Rand, size int) []request { return once(r, 20, 150, 250, size, size/2) },
	}
	check := func(name string, l library, draw func(r *rand.Rand, size int) []request) {
		for seed := range uint64(3) {
			r := rand.New(rand.NewPCG(seed, 0))
			truth, estimate := l.serve(draw(r, 4+r.IntN(20)))
			if size := estimate + (estimate+3)/4; size < truth || 2*size > 3*truth+2 {
				t.Errorf("%s, %+v, seed %d: %d were in use, and the estimate is %d", name, l, seed, truth, estimate)
			}
		}
	}
	// The health check drifts, so that it falls anywhere between two readings.
	for _, l := range []library{{}, {list: true}, {healthCheck: 6013 * time.Millisecond}} {
		for name, draw := range loads {
			for _, l.commits = range []bool{false, true} {
				check(name, l, draw)
			}
		}
	}
	for _, l := range []library{{idles: true}, {idles: true, list: true}} {
		check("long holds", l, func(r *rand.Rand, size int) []request { return arrivals(r, length, float64(size)/2, 1500) })
	}
}
