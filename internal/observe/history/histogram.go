package history

import (
	"maps"
	"math/bits"
	"slices"
	"time"
)

// A value keeps this many leading bits: it is exact up to 32, and then within 7%.
const significantBits = 5

// Histogram says for how long a count had each value.
type Histogram struct {
	// Peak is exact.
	Peak int `json:"peak"`
	// Milliseconds is keyed by the least value of each bucket.
	Milliseconds map[int]int64 `json:"ms,omitempty"`
}

func (h *Histogram) add(value int, milliseconds int64) {
	if h.Milliseconds == nil {
		h.Milliseconds = map[int]int64{}
	}
	dropped := max(0, bits.Len(uint(value))-significantBits)
	h.Peak = max(h.Peak, value)
	h.Milliseconds[value>>dropped<<dropped] += milliseconds
}

func (h *Histogram) merge(other Histogram) {
	for value, milliseconds := range other.Milliseconds {
		h.add(value, milliseconds)
	}
	h.Peak = max(h.Peak, other.Peak)
}

// Above is how long the count was above a value.
func (h Histogram) Above(value int) (total time.Duration) {
	for bucket, milliseconds := range h.Milliseconds {
		if bucket > value {
			total += time.Duration(milliseconds) * time.Millisecond
		}
	}
	return total
}

// Length is how long the count was followed.
func (h Histogram) Length() time.Duration { return h.Above(-1) }

// Percentile is the value that the count kept to for so much of the time. At 100 it is the peak.
func (h Histogram) Percentile(percent float64) int {
	values := slices.Sorted(maps.Keys(h.Milliseconds))
	left := float64(h.Length().Milliseconds()) * percent / 100
	for _, value := range values[:max(0, len(values)-1)] {
		if left -= float64(h.Milliseconds[value]); left <= 0 && percent < 100 {
			return value
		}
	}
	return h.Peak
}

// Usual is the median.
func (h Histogram) Usual() int { return h.Percentile(50) }
