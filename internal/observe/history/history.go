// Package history keeps how each workload has used a server over the last two
// weeks, in a bounded space, and gives it the form in which it is stored. It does no I/O.
package history

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/poolbudget/poolbudget/internal/workload"
)

const (
	// Retention is the age at which a period is forgotten.
	Retention = 3 * periodLength
	// MaxWorkloads is the most that one budget's history holds.
	MaxWorkloads = 500

	periodLength = 5 * 24 * time.Hour
)

// Sample is what one workload did between two readings.
type Sample struct {
	Pods int
	// These are of the pod that had the most. InUse is an estimate between the two bounds.
	AtLeast, InUse, AtMost, Open int
	// Total is in use in all its pods.
	Total int
	// Reserved is the part of its open connections that the server's own reserves cover.
	Reserved int
	// Averaged is set where the server could not tell its pods apart.
	Averaged bool
	// Saturated is set while that advice stands on it.
	Saturated bool
}

// Use sums up samples, field by field.
type Use struct {
	Pods     Histogram `json:"pods"`
	InUse    Histogram `json:"inUse"`
	Total    Histogram `json:"total"`
	AtLeast  int       `json:"atLeast"`
	AtMost   int       `json:"atMost"`
	Open     int       `json:"open"`
	Reserved int       `json:"reserved,omitempty"`
	Averaged bool      `json:"averaged,omitempty"`
	// Saturated is InUse, of the saturated samples alone.
	Saturated Histogram `json:"saturated,omitzero"`
	// First and Last are the times of those samples.
	First time.Time `json:"first"`
	Last  time.Time `json:"last"`
}

// Seen is how long the workload had connections.
func (u Use) Seen() time.Duration { return u.Pods.Length() }

// SaturatedFor is how long a pool was saturated. It is 0 once a larger pool has shown that more is in use.
func (u Use) SaturatedFor() time.Duration {
	if u.Saturated.Peak < u.InUse.Peak {
		return 0
	}
	return u.Saturated.Length()
}

// History is one budget's. The zero value is empty.
type History struct {
	// Updated is the time of the last reading.
	Updated time.Time
	// Overflowed is when a workload last found no room.
	Overflowed time.Time

	// workloads holds each one's periods, the oldest first.
	workloads map[workload.Ref][]Use
}

// Record adds a reading that stands for so long a time. It reports whether that brought a new peak.
func (h *History) Record(now time.Time, length time.Duration, samples map[workload.Ref]Sample) (news bool) {
	h.Updated = now
	h.expire(now)
	h.makeRoom(now, samples)
	for _, ref := range slices.SortedFunc(maps.Keys(samples), workload.Ref.Compare) {
		periods, sample := h.workloads[ref], samples[ref]
		if len(periods) == 0 && len(h.workloads) >= MaxWorkloads {
			continue
		}
		if len(periods) == 0 || now.Sub(periods[len(periods)-1].First) >= periodLength {
			periods = append(periods, Use{First: now})
			h.workloads[ref] = periods
		}
		news = periods[len(periods)-1].add(now, length.Milliseconds(), sample) || news
	}
	return news
}

func (u *Use) add(now time.Time, milliseconds int64, s Sample) (news bool) {
	news = s.Pods > u.Pods.Peak || s.InUse > u.InUse.Peak || s.Total > u.Total.Peak || s.Open > u.Open
	if s.Saturated {
		news = news || s.InUse > u.Saturated.Peak
		u.Saturated.add(s.InUse, milliseconds)
	}
	u.Pods.add(s.Pods, milliseconds)
	u.InUse.add(s.InUse, milliseconds)
	u.Total.add(s.Total, milliseconds)
	u.AtLeast, u.AtMost, u.Open = max(u.AtLeast, s.AtLeast), max(u.AtMost, s.AtMost), max(u.Open, s.Open)
	u.Reserved, u.Averaged, u.Last = max(u.Reserved, s.Reserved), u.Averaged || s.Averaged, now
	return news
}

func (h *History) expire(now time.Time) {
	for ref, periods := range h.workloads {
		if h.workloads[ref] = slices.DeleteFunc(periods, func(p Use) bool { return now.Sub(p.First) >= Retention }); len(h.workloads[ref]) == 0 {
			delete(h.workloads, ref)
		}
	}
}

// makeRoom drops only those that have no connection now, the briefest first, so that a flood of Jobs displaces no service.
func (h *History) makeRoom(now time.Time, samples map[workload.Ref]Sample) {
	if h.workloads == nil {
		h.workloads = map[workload.Ref][]Use{}
	}
	excess := len(h.workloads) - MaxWorkloads
	for ref := range samples {
		if h.workloads[ref] == nil {
			excess++
		}
	}
	if excess <= 0 {
		return
	}
	const established = time.Hour
	h.Overflowed = now
	for _, ref := range h.briefestFirst() {
		if _, present := samples[ref]; !present && excess > 0 && h.Of(ref).Seen() < established {
			delete(h.workloads, ref)
			excess--
		}
	}
}

func (h *History) briefestFirst() []workload.Ref {
	refs, seen := h.Workloads(), map[workload.Ref]time.Duration{}
	for ref, periods := range h.workloads {
		for _, p := range periods {
			seen[ref] += p.Seen()
		}
	}
	slices.SortStableFunc(refs, func(a, b workload.Ref) int { return cmp.Compare(seen[a], seen[b]) })
	return refs
}

// Workloads lists those that it holds, in order.
func (h *History) Workloads() []workload.Ref {
	return slices.SortedFunc(maps.Keys(h.workloads), workload.Ref.Compare)
}

// Of sums up all that is known of some workloads, as if they were one.
func (h *History) Of(refs ...workload.Ref) (sum Use) {
	for _, ref := range refs {
		for _, p := range h.workloads[ref] {
			sum.Pods.merge(p.Pods)
			sum.InUse.merge(p.InUse)
			sum.Total.merge(p.Total)
			sum.Saturated.merge(p.Saturated)
			sum.AtLeast, sum.AtMost, sum.Open = max(sum.AtLeast, p.AtLeast), max(sum.AtMost, p.AtMost), max(sum.Open, p.Open)
			sum.Reserved, sum.Averaged = max(sum.Reserved, p.Reserved), sum.Averaged || p.Averaged
			if sum.First.IsZero() || p.First.Before(sum.First) {
				sum.First = p.First
			}
			if p.Last.After(sum.Last) {
				sum.Last = p.Last
			}
		}
	}
	return sum
}
