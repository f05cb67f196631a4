package bench

import (
	"context"
	"fmt"
	"sort"
	"strconv"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/poolbudget/poolbudget/test/harness"
	"github.com/poolbudget/poolbudget/test/harness/kube"
	"github.com/poolbudget/poolbudget/test/harness/node"
	"github.com/poolbudget/poolbudget/test/harness/pgtest"
)

const (
	replicas    = 10
	drain       = 15 * time.Second
	usableSlots = 97
	// usualSize is what (replicas + surge) × pool ≤ slots gives.
	usualSize = usableSlots / 13
)

// rollouts is what PostgreSQL saw of three rollouts in a row.
type rollouts struct {
	size, refusals int
	seconds        float64
	samples        []sample
}

// sample is the application's connections, and the refusals so far, some seconds after the first rollout began.
type sample struct {
	seconds               float64
	connections, refusals int
}

// BenchmarkRollouts runs on the real node.
func BenchmarkRollouts(b *testing.B) {
	cluster, err := node.Connect()
	harness.Must(b, err)
	harness.Must(b, cluster.InstallChart())
	results := newTable(b, "Sizing", "Usable slots", "Pool", "Refused connections", "Three rollouts")
	run := func(sizing string, slots, handSize int) rollouts {
		r := rollOut(b, cluster, slots, handSize)
		results.row(sizing, strconv.Itoa(slots), strconv.Itoa(r.size), strconv.Itoa(r.refusals), fmt.Sprintf("%.1f s", r.seconds))
		return r
	}

	usual := run("By hand: (replicas + surge) × pool fits", usableSlots, usualSize)
	safeSize := sort.Search(usualSize-1, func(i int) bool { return run("By hand", usableSlots, i+1).refusals > 0 })
	gated := run("poolbudget, min 4, max 15", usableSlots, 0)
	results.row("Its pool, to the largest by hand with no refusal (target ≥ 3×)", "", ratio(float64(gated.size), float64(safeSize)), "", "")
	save(b, "rollouts.svg", chart(usual, gated))

	const roomySlots, largestSize = 700, 15
	plain := run("By hand, with room to spare", roomySlots, largestSize)
	roomy := run("poolbudget, with room to spare", roomySlots, 0)
	results.row("Its time, to that by hand (target ≤ 1.1×)", "", "", "", ratio(roomy.seconds, plain.seconds))
}

// rollOut leaves the size to the operator when handSize is 0.
func rollOut(b *testing.B, cluster *node.Node, slots, handSize int) rollouts {
	// Three slots are the superusers', and the sampler takes one.
	db := pgtest.Start(b, pgtest.Options{Settings: map[string]string{"max_connections": strconv.Itoa(slots + 4)}})
	defer db.Shutdown()
	s := cluster.Scope(b)
	app := kube.App{Name: "api", Replicas: replicas, URL: db.URL(pgtest.App), Drain: drain, Env: map[string]string{"POOL_SIZE": strconv.Itoa(handSize)}}
	if handSize == 0 {
		s.ApplyBudget(fmt.Sprint("maxConnections: ", slots+3))
		app.Pools = kube.Pool(4, 15)
	}
	s.Deploy(app)
	r := rollouts{size: db.Connections(pgtest.App) / replicas}

	stop := sampleConnections(b, db)
	began := time.Now()
	for range 3 {
		s.Restart(app.Name)
		s.WaitRollout(app.Name)
	}
	r.seconds, r.samples, r.refusals = time.Since(began).Seconds(), stop(), db.Refusals()

	s.Kubectl("delete", "deployment", app.Name, "--cascade=orphan")
	s.Kubectl("delete", "replicasets", "--all", "--cascade=orphan")
	s.Kubectl("delete", "pods", "--all", "--grace-period=1")
	return r
}

func sampleConnections(b *testing.B, db *pgtest.Postgres) (stop func() []sample) {
	conn, err := pgx.Connect(b.Context(), db.URL(pgtest.Superuser))
	harness.Must(b, err)
	ctx, cancel := context.WithCancel(b.Context())
	done := make(chan []sample)
	go func() {
		var samples []sample
		began := time.Now()
		for range time.Tick(200 * time.Millisecond) {
			next := sample{seconds: time.Since(began).Seconds(), refusals: db.Refusals()}
			if conn.QueryRow(ctx, "SELECT count(*) FROM pg_stat_activity WHERE usename = $1", pgtest.App).Scan(&next.connections) != nil {
				break
			}
			samples = append(samples, next)
		}
		done <- samples
	}()
	return func() []sample {
		harness.Must(b, harness.Equal("the sampler has lost its connection", conn.IsClosed(), false))
		cancel()
		return <-done
	}
}
