package concurrency

import (
	"time"

	"github.com/poolbudget/poolbudget/internal/observe/history"
	"github.com/poolbudget/poolbudget/internal/observe/usage"
	"github.com/poolbudget/poolbudget/internal/postgres"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// It takes up to this many readings to find the pod at a new address. Until then, its connections are not taken for a role's.
const lookupReadings = 3

// client is a pod, or with no address all of a holder's connections that came from none of its pods.
type client struct {
	holder  usage.Ref
	address string
}

// Meter compares each reading with the one before. The zero value is ready.
type Meter struct {
	last  time.Time
	pools map[client]pool
	// nameless counts the readings in a row in which an address was known only by its role.
	nameless map[string]int
}

// Read says what each holder did since the last reading. The report is that of the input, which was read with the backends.
func (m *Meter) Read(in usage.Input, report usage.Report, backends []postgres.Backend) map[workload.Ref]history.Sample {
	since, earlier := m.last, m.pools
	m.pools = map[client]pool{}
	pods := map[usage.Ref]int{}
	for _, member := range in.Workloads {
		pods[member.Ref] = len(member.Pods)
	}
	samples := map[workload.Ref]history.Sample{}
	for c, own := range m.byClient(in, report, backends) {
		var did use
		m.pools[c], did = earlier[c].next(own, since)
		m.last = own[0].Read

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
		sample.Pods = max(sample.Pods, pods[usage.Ref(ref)])
		samples[ref] = sample
	}
	return samples
}

// byClient leaves out a connection that is newer than the report.
func (m *Meter) byClient(in usage.Input, report usage.Report, backends []postgres.Backend) map[client][]postgres.Backend {
	type origin struct{ address, role string }
	owners, clients := in.Owners(), map[origin]client{}
	earlier := m.nameless
	m.nameless = map[string]int{}
	for _, holder := range report.Holders() {
		for _, sessions := range holder.Sessions {
			if holder.Kind == usage.KindRole {
				if m.nameless[sessions.Address] = earlier[sessions.Address] + 1; earlier[sessions.Address] < lookupReadings {
					continue
				}
			}
			c := client{holder: holder.Ref}
			if owners(sessions.Address) == holder.Ref {
				c.address = sessions.Address
			}
			clients[origin{sessions.Address, sessions.Role}] = c
		}
	}
	grouped := map[client][]postgres.Backend{}
	for _, backend := range backends {
		if c, known := clients[origin{backend.Address, backend.Role}]; known {
			grouped[c] = append(grouped[c], backend)
		}
	}
	return grouped
}
