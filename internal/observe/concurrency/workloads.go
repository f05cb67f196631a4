package concurrency

import (
	"cmp"
	"time"

	"github.com/poolbudget/poolbudget/internal/observe/history"
	"github.com/poolbudget/poolbudget/internal/observe/usage"
	"github.com/poolbudget/poolbudget/internal/postgres"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// It takes up to this many readings to find the pod at a new address. Until then, its connections are not taken for a role's.
const lookupReadings = 3

// Polls come at most 4 times a second, and read at most 2,000 connections in it.
const (
	shortestPause      = 250 * time.Millisecond
	pausePerConnection = 500 * time.Microsecond
)

type origin struct{ address, role string }

// client is a pod, or with no address all of a holder's connections that came from none of its pods.
type client struct {
	holder  usage.Ref
	address string
}

// Meter compares each reading with the one before. The zero value is ready.
type Meter struct {
	last    time.Time
	clients map[origin]client
	pools   map[client]*pool
	pause   time.Duration
	// nameless counts the readings in a row in which an address was known only by its role.
	nameless map[string]int
}

// Read says what each holder did since the last reading. The report is that of the input, which was read with the backends.
func (m *Meter) Read(in usage.Input, report usage.Report, backends []postgres.Backend) map[workload.Ref]history.Sample {
	since, earlier := m.last, m.pools
	m.pools, m.pause = map[client]*pool{}, 0
	m.identify(in, report)
	pods, reserved := map[usage.Ref]int{}, map[usage.Ref]int{}
	for _, holder := range report.Undeclared {
		reserved[holder.Ref] = holder.Reserved
	}
	for _, member := range in.Workloads {
		pods[member.Ref] = len(member.Pods)
	}
	samples := map[workload.Ref]history.Sample{}
	for c, own := range m.byClient(backends) {
		p := cmp.Or(earlier[c], &pool{seen: since})
		did := p.read(own)
		m.pools[c], m.last = p, p.seen
		if p.polled {
			m.pause = max(shortestPause, time.Duration(len(backends))*pausePerConnection)
		}

		sample, among := samples[workload.Ref(c.holder)], 1
		if c.address == "" {
			sample.Averaged, among = true, max(1, pods[c.holder])
		} else {
			sample.Pods++
		}
		each := func(count int) int { return (count + among - 1) / among }
		sample.InUse, sample.Open = max(sample.InUse, each(did.inUse)), max(sample.Open, each(did.open))
		sample.AtLeast, sample.AtMost = max(sample.AtLeast, each(did.atLeast)), max(sample.AtMost, each(did.atMost))
		sample.Total += did.inUse
		samples[workload.Ref(c.holder)] = sample
	}
	// A member's pods are known even while they have no connection.
	for ref, sample := range samples {
		sample.Pods, sample.Reserved = max(sample.Pods, pods[usage.Ref(ref)]), reserved[usage.Ref(ref)]
		samples[ref] = sample
	}
	return samples
}

// NextPoll says when to call Poll, after a reading or a poll that has just ended. It is zero if the next reading comes first.
func (m *Meter) NextPoll(now, nextReading time.Time) time.Time {
	if next := now.Add(m.pause); m.pause > 0 && next.Before(nextReading) {
		return next
	}
	return time.Time{}
}

// Poll follows some pools between two readings. The next Read has their peaks.
func (m *Meter) Poll(backends []postgres.Backend) {
	for c, own := range m.byClient(backends) {
		if p := m.pools[c]; p != nil && p.polled {
			p.see(own)
		}
	}
}

func (m *Meter) identify(in usage.Input, report usage.Report) {
	owners, earlier := in.Owners(), m.nameless
	m.clients, m.nameless = map[origin]client{}, map[string]int{}
	for _, holder := range report.Holders() {
		for _, sessions := range holder.Sessions {
			if holder.Kind == usage.KindRole {
				m.nameless[sessions.Address] = earlier[sessions.Address] + 1
				if earlier[sessions.Address] < lookupReadings {
					continue
				}
			}
			c := client{holder: holder.Ref}
			if owners(sessions.Address) == holder.Ref {
				c.address = sessions.Address
			}
			m.clients[origin{sessions.Address, sessions.Role}] = c
		}
	}
}

// byClient leaves out a connection whose origin is newer than the last report.
func (m *Meter) byClient(backends []postgres.Backend) map[client][]postgres.Backend {
	grouped := map[client][]postgres.Backend{}
	for _, backend := range backends {
		if c, known := m.clients[origin{backend.Address, backend.Role}]; known {
			grouped[c] = append(grouped[c], backend)
		}
	}
	return grouped
}
