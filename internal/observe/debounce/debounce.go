// Package debounce tells conditions that last from those that flicker.
package debounce

import "time"

// Never, as a Policy's Refresh, keeps the value that a condition was raised with.
const Never = time.Duration(1<<63 - 1)

// Policy says how long a condition must last. The zero Policy follows every reading.
type Policy struct {
	// Raise is how long it must be in every reading before it is raised.
	Raise time.Duration
	// Clear is how long it must then be in none before it is cleared.
	Clear time.Duration
	// Refresh is the least time between changes of its value.
	Refresh time.Duration
}

// Raised is a condition that has lasted.
type Raised[V any] struct {
	Value V
	Since time.Time
}

type entry[V any] struct {
	Raised[V]
	policy                 Policy
	first, last, refreshed time.Time
}

// Set follows conditions by key. Its zero value is empty and ready.
type Set[K comparable, V any] struct {
	entries map[K]*entry[V]
}

// See records that the condition is in the reading taken at now.
func (s *Set[K, V]) See(now time.Time, key K, value V, policy Policy) {
	e := s.entry(now, key)
	e.last, e.policy = now, policy
	switch {
	case e.Since.IsZero() && now.Sub(e.first) >= policy.Raise:
		e.Value, e.Since, e.refreshed = value, now, now
	case !e.Since.IsZero() && now.Sub(e.refreshed) >= policy.Refresh:
		e.Value, e.refreshed = value, now
	}
}

// Restore takes over a condition that was raised earlier, as if last seen at now.
func (s *Set[K, V]) Restore(now time.Time, key K, raised Raised[V], policy Policy) {
	e := s.entry(now, key)
	e.Raised, e.policy, e.last, e.refreshed = raised, policy, now, now
}

// Settle ends the reading taken at now, and returns the conditions that are raised.
func (s *Set[K, V]) Settle(now time.Time) map[K]Raised[V] {
	raised := map[K]Raised[V]{}
	for key, e := range s.entries {
		switch absent := e.last.Before(now); {
		case absent && (e.Since.IsZero() || now.Sub(e.last) >= e.policy.Clear):
			delete(s.entries, key)
		case !e.Since.IsZero():
			raised[key] = e.Raised
		}
	}
	return raised
}

// Value is that of a raised condition, and else zero.
func (s *Set[K, V]) Value(key K) (value V) {
	if e := s.entries[key]; e != nil {
		value = e.Value
	}
	return value
}

// Pending reports whether a condition has been seen, but has not yet lasted.
func (s *Set[K, V]) Pending() bool {
	for _, e := range s.entries {
		if e.Since.IsZero() {
			return true
		}
	}
	return false
}

func (s *Set[K, V]) entry(now time.Time, key K) *entry[V] {
	if s.entries == nil {
		s.entries = map[K]*entry[V]{}
	}
	if s.entries[key] == nil {
		s.entries[key] = &entry[V]{first: now}
	}
	return s.entries[key]
}
