package bench

import (
	"context"
	"fmt"
	"slices"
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
	b.Run("Full", func(b *testing.B) { onAFullBudget(b, cluster) })
	b.Run("Roomy", func(b *testing.B) { withRoomToSpare(b, cluster) })
	b.Run("Idle", func(b *testing.B) { withIdleNeighbours(b, cluster) })
}

func onAFullBudget(b *testing.B, cluster *node.Node) {
	results := newTable(b, "Sizing", "Pool", "Refused connections", "Three rollouts")
	run := func(sizing string, handSize int) rollouts {
		r := rollOut(b, cluster, usableSlots, handSize)
		results.row(sizing, strconv.Itoa(r.size), strconv.Itoa(r.refusals), fmt.Sprintf("%.1f s", r.seconds))
		return r
	}
	usual := run("By hand: (replicas + surge) × pool fits", usualSize)
	safeSize := sort.Search(usualSize-1, func(i int) bool { return run("By hand", i+1).refusals > 0 })
	gated := run("poolbudget, min 4, max 15", 0)
	results.row("Its pool, to the largest by hand with no refusal (target ≥ 3×)", ratio(float64(gated.size), float64(safeSize)), "", "")
	save(b, "rollouts.svg", chart(usual, gated))
}

// withRoomToSpare takes medians, since readiness probes move a rollout's end by whole seconds.
func withRoomToSpare(b *testing.B, cluster *node.Node) {
	const slots, largestSize = 700, 15
	var plain, gated []float64
	for range rounds {
		plain, gated = append(plain, rollOut(b, cluster, slots, largestSize).seconds), append(gated, rollOut(b, cluster, slots, 0).seconds)
	}
	show := func(seconds []float64) string {
		return fmt.Sprintf("%.1f s (%.1f to %.1f)", median(seconds), slices.Min(seconds), slices.Max(seconds))
	}
	newTable(b, "Work", "By hand", "poolbudget", "Ratio", "Target").
		row("Three rollouts with room to spare", show(plain), show(gated), ratio(median(gated), median(plain)), "≤ 1.1×")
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
