package server

import (
	"context"
	"time"

	"k8s.io/client-go/tools/record"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolbudget/poolbudget/internal/pgbouncer"
	"github.com/poolbudget/poolbudget/internal/postgres"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// Options are what the controller needs of the manager.
type Options struct {
	// Reader is uncached, so that no Secret is kept or watched.
	Reader client.Reader
	// Writer keeps each budget's history in Namespace, the operator's.
	Writer    client.Writer
	Namespace string
	// Namespaces are those whose Secrets may be read.
	Namespaces []string
	// Webhooks is a cache of the webhook configuration.
	Webhooks client.Reader
	Connect  func(context.Context, postgres.Target) (Conn, error)
	// Consoles returns the last reading of each of a pooler's pods.
	Consoles func(budget, pooler string) []pgbouncer.PodSnapshot
	Timing   Timing
	Clock    clock.PassiveClock

	events     record.EventRecorder
	workloadOf func(owner workload.Ref) workload.Ref
}

// Timing says how often a server is read, and how long findings must last.
type Timing struct {
	// Reading is the time between readings of a server.
	Reading time.Duration
	// Secret is the time between checks for a rotated Secret.
	Secret time.Duration
	// Lasts is how long an excess or a load must last to be reported, and a role's limit be too high to be lowered.
	Lasts time.Duration
	// Remembers is how long advice stands on a statement that was seen once.
	Remembers time.Duration
	// Checkpoint is the time between writes of a history, and NewPeak that after one has a new peak.
	Checkpoint, NewPeak time.Duration
}

// The usual and the least time between readings.
const (
	DefaultInterval  = 5 * time.Second
	ShortestInterval = 100 * time.Millisecond
)

// TimingFor scales every time to the time between readings.
func TimingFor(interval time.Duration) Timing {
	return Timing{
		Reading: interval, Secret: 3 * interval, Lasts: 4 * interval, Remembers: 120 * interval,
		Checkpoint: 60 * interval, NewPeak: 4 * interval,
	}
}
