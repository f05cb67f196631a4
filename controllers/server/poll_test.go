package server

import (
	"testing"
	"time"

	clocktesting "k8s.io/utils/clock/testing"

	"github.com/poolbudget/poolbudget/internal/leader/leadertest"
	"github.com/poolbudget/poolbudget/internal/observe/usage"
	"github.com/poolbudget/poolbudget/internal/snapshot"
	"github.com/poolbudget/poolbudget/internal/workload"
	"github.com/poolbudget/poolbudget/test/harness"
	"github.com/poolbudget/poolbudget/test/harness/pgtest"
)

func TestPollsSeeABurstBetweenReadingsAndEndWithTheLoad(t *testing.T) {
	t.Parallel()
	r := newRig(t, 18)
	clock := clocktesting.NewFakeClock(time.Now())
	r.options.Clock, r.options.Timing = clock, TimingFor(DefaultInterval)
	c := leadertest.New(t, "maxConnections: 100")
	c.SetBudget(c.Edited("shop", "maxConnections: 100, connection: {secretRef: {namespace: db, name: monitor}}"))
	g := &fixedGate{snapshots: map[string]*snapshot.Snapshot{"shop": c.Leader.Snapshot("shop")}, reasons: map[string]string{}}
	servers := &Reconciler{Options: *r.options, gate: g}
	defer servers.disconnect(t.Context())
	var pause time.Duration
	step := func() {
		clock.Step(pause)
		result, err := servers.Reconcile(t.Context(), "shop")
		harness.Must(t, err)
		pause = result.RequeueAfter
	}
	toNextReading := func() (steps int) {
		for last := servers.Reading("shop").began; servers.Reading("shop").began.Equal(last); steps++ {
			step()
		}
		return steps
	}
	pool := r.connect(r.db.URL(pgtest.App), "127.0.0.2", 6)
	run := func(statement string, conns clients) {
		for _, conn := range conns {
			_, err := conn.Exec(t.Context(), statement)
			harness.Must(t, err)
		}
	}
	for range 5 {
		harness.Must(t, harness.Equal("calls for an idle pool", toNextReading(), 1))
	}

	run("SELECT 0", pool[:1])
	toNextReading()
	run("BEGIN", pool[1:5])
	step()
	run("COMMIT", pool[1:5])
	harness.Must(t, harness.Equal("further calls for a pool that takes turns", toNextReading(), 19))
	b, _ := servers.budgets.Load("shop")
	use := b.(*budgetState).recorder.history.Of(workload.Ref(usage.Role(pgtest.App)))
	harness.Must(t, harness.Equal("the peak", use.InUse.Peak, 4))

	toNextReading()
	harness.Must(t, harness.Equal("calls once it is idle again", toNextReading(), 1))
}
