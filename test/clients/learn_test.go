package clients

import (
	"cmp"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/poolbudget/poolbudget/internal/cli/recommend"
	"github.com/poolbudget/poolbudget/internal/observe/concurrency"
	"github.com/poolbudget/poolbudget/internal/observe/history"
	"github.com/poolbudget/poolbudget/internal/observe/usage"
	"github.com/poolbudget/poolbudget/internal/postgres"
	"github.com/poolbudget/poolbudget/internal/workload"
	"github.com/poolbudget/poolbudget/test/harness"
	"github.com/poolbudget/poolbudget/test/harness/pgtest"
)

// learner reads a server as the operator does. Each service is a workload of one pod, known by its role.
type learner struct {
	t       testing.TB
	conn    *postgres.Conn
	pods    []usage.Workload
	meter   concurrency.Meter
	history history.History
}

func newLearner(t testing.TB, server *pgtest.Postgres, services []*service) *learner {
	target, err := postgres.ParseSecret(map[string][]byte{"uri": []byte(server.URL(pgtest.Superuser))}, "uri")
	harness.Must(t, err)
	conn, err := postgres.Connect(t.Context(), target)
	harness.Must(t, err)
	t.Cleanup(func() { conn.Close(t.Context()) })
	l := &learner{t: t, conn: conn}
	for _, s := range services {
		l.pods = append(l.pods, usage.Workload{Ref: usage.Ref(s.ref()), Roles: []string{s.role}, Pods: make([]usage.Pod, 1)})
	}
	return l
}

func (s *service) ref() workload.Ref {
	return workload.Ref{Kind: "Deployment", Name: s.role}
}

func (l *learner) read() {
	sessions, err := l.conn.Sessions(l.t.Context(), false)
	harness.Must(l.t, err)
	backends, err := l.conn.Backends(l.t.Context())
	harness.Must(l.t, err)
	in := usage.Input{Sessions: sessions, Workloads: l.pods}
	l.history.Record(time.Now(), time.Second, l.meter.Read(in, usage.Attribute(in), backends))
}

// follow reads at an interval, and polls in between when the meter asks for that, until the load has been played.
func (l *learner) follow(interval time.Duration, played <-chan []outcome) []outcome {
	for nextReading := time.Now().Add(interval); ; {
		nextPoll := l.meter.NextPoll(time.Now(), nextReading)
		select {
		case outcomes := <-played:
			l.read()
			return outcomes
		case <-time.After(time.Until(cmp.Or(nextPoll, nextReading))):
		}
		if !nextPoll.IsZero() {
			l.poll()
		} else {
			l.read()
			nextReading = time.Now().Add(interval)
		}
	}
}

func (l *learner) poll() {
	backends, err := l.conn.Backends(l.t.Context())
	harness.Must(l.t, err)
	l.meter.Poll(backends)
}

func (l *learner) min(s *service, today int) int {
	return recommend.Min(l.history.Of(s.ref()), 100, today, 1)
}

func TestMinFollowsABurstAndNotThePoolsSize(t *testing.T) {
	t.Parallel()
	const size, burst = 16, 6
	const limit = 3*burst/2 + 1
	server := pgtest.Start(t, pgtest.Options{Settings: map[string]string{"max_connections": "150"}})
	services := startServices(t, server, time.Hour, func(kind) int { return size })
	learner := newLearner(t, server, services)
	oneAtATime := func(requests int) {
		for _, s := range services {
			for range requests {
				harness.Must(t, s.request("SELECT 0", 0))
			}
		}
		learner.read()
	}
	// A lock holds each burst together, however slow the machine.
	atOnce := func(meanwhile func()) {
		lock, err := pgx.Connect(t.Context(), server.URL(pgtest.App))
		harness.Must(t, err)
		_, err = lock.Exec(t.Context(), "SELECT pg_advisory_lock(1)")
		harness.Must(t, err)
		var requests sync.WaitGroup
		defer requests.Wait()
		defer lock.Close(t.Context())
		for _, s := range services {
			for range burst {
				requests.Go(func() {
					if err := s.request("SELECT pg_advisory_xact_lock_shared(1)", 0); err != nil {
						t.Error(err)
					}
				})
			}
		}
		harness.Eventually(t, func() error {
			return harness.Equal("requests at the lock", server.Count("SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND NOT granted"), burst*len(services))
		})
		meanwhile()
	}
	expect := func(when string, seen func(kind) bool, most int) {
		for _, s := range services {
			if proposed := learner.min(s, size); seen(s.kind) && proposed < burst || proposed > most {
				t.Errorf("%s, %s has min %d", when, s, proposed)
			}
		}
	}

	for _, requests := range []int{1, 3, 2 * size, 5} {
		oneAtATime(requests)
	}
	expect("before any burst", func(kind) bool { return false }, burst-1)

	atOnce(func() {})
	oneAtATime(1)
	// Where connections are open already and take turns, only a poll is sure to see the burst.
	expect("after a burst between two readings", func(k kind) bool { return k != kind{"SQLAlchemy", true} }, limit)

	atOnce(learner.read)
	oneAtATime(1)
	expect("after a reading in a burst", func(kind) bool { return true }, limit)
}
