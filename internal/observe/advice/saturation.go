package advice

import (
	"slices"
	"time"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/observe/usage"
)

// A pool is saturated once it was full in fullReadings of the last keptReadings.
const fullReadings, keptReadings = 5, 6

// Saturation follows pools over readings, since one reading says little about a pool.
type Saturation struct {
	// Interval is the usual time between readings. Those out of turn are not counted.
	Interval time.Duration

	counted time.Time
	pools   map[poolKey][]sample
	found   []v1alpha1.Advice
}

// sample is one reading of a pool, with the whole server's load.
type sample struct {
	poolUse
	wasFull         bool
	active, working int
}

// saturated is a pool as it last was when full, with the readings in which it was.
type saturated struct {
	poolKey
	sample
	samples []sample
}

// Observe takes a reading, and returns one finding for each workload with a saturated pool.
func (s *Saturation) Observe(now time.Time, in Input) []v1alpha1.Advice {
	if in.Server == nil || !in.Server.SeesActivity {
		*s = Saturation{Interval: s.Interval}
		return nil
	}
	if now.Sub(s.counted) < s.Interval {
		return s.found
	}
	holders, working := map[usage.Ref]usage.Holder{}, 0
	for _, holder := range in.Server.Usage.Holders() {
		holders[holder.Ref] = holder
		for _, sessions := range holder.Sessions {
			working += sessions.Working
		}
	}
	earlier := s.pools
	s.counted, s.pools, s.found = now, map[poolKey][]sample{}, nil
	for _, running := range in.Running {
		var pools []saturated
		for key, use := range running.uses(holders[running.Workload]) {
			samples, openBefore := earlier[key], use.open
			if len(samples) > 0 {
				openBefore = samples[len(samples)-1].open
			}
			samples = append(samples[max(0, len(samples)+1-keptReadings):], sample{*use, use.full(openBefore), int(in.Server.Usage.Active), working})
			full := slices.DeleteFunc(slices.Clone(samples), func(s sample) bool { return !s.wasFull })
			if len(full) > 0 { // so that idle pools take no memory
				s.pools[key] = samples
			}
			if len(full) >= fullReadings {
				pools = append(pools, saturated{key, full[len(full)-1], full})
			}
		}
		if len(pools) > 0 {
			s.found = append(s.found, in.adviseSaturated(running, pools))
		}
	}
	return s.found
}
