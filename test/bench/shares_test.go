package bench

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/test/harness"
	"github.com/poolbudget/poolbudget/test/harness/kube"
	"github.com/poolbudget/poolbudget/test/harness/node"
	"github.com/poolbudget/poolbudget/test/harness/pgtest"
)

const (
	transaction = "SELECT pg_sleep(0.02)"
	hotClients  = 30
)

// fourUsers are on two pods of the chart's PgBouncer, which are planned at 20 connections each.
type fourUsers struct {
	*kube.Scope
	db   *pgtest.Postgres
	spec string
	// quiet counts the users whose latency has been taken.
	quiet int
}

// BenchmarkShares runs on the real node.
func BenchmarkShares(b *testing.B) {
	cluster, err := node.Connect()
	harness.Must(b, err)
	harness.Must(b, cluster.InstallChart())
	results := newTable(b, "Four users on 40 connections", "The hot user, from its 10th second", "To even shares (target ≥ 3×)", "A quiet user's median", "To an idle pooler (target ≤ 1.2×)", "Refused connections")
	var even float64
	arm := func(name, sizes, mode string, then func(*fourUsers, *testing.B), flags ...string) {
		b.Run(name, func(b *testing.B) {
			p := startFourUsers(b, cluster, sizes, mode, flags)
			idle := p.quietLatency(2 * time.Second)
			served, began := p.heat("a"), time.Now()
			time.Sleep(time.Until(began.Add(9 * time.Second)))
			from, since := served.Load(), time.Now()
			quiet := p.quietLatency(5 * time.Second)
			rate := float64(served.Load()-from) / time.Since(since).Seconds()
			if even == 0 {
				even = rate
			}
			if then != nil {
				then(p, b)
			}
			results.row(name, fmt.Sprintf("%.0f/s", rate), ratio(rate, even), fmt.Sprintf("%.1f ms", quiet), ratio(quiet, idle), fmt.Sprint(p.db.Refusals()))
		})
	}
	arm("Even shares", "size: 5", "Enforce", nil)
	arm("First come", "size: 5", "Observe", nil, "--set=settings.max_db_connections=20")
	arm("Following demand", "min: 2, max: 40", "Enforce", (*fourUsers).timeMoves)
}

func startFourUsers(b *testing.B, cluster *node.Node, sizes, mode string, flags []string) *fourUsers {
	p := &fourUsers{Scope: cluster.DatabaseScope(b), db: pgtest.Start(b, pgtest.Options{Settings: map[string]string{"max_connections": "103"}})}
	p.db.Exec("CREATE DATABASE orders")
	var users []string
	for _, user := range []string{"a", "b", "c", "d"} {
		p.db.Exec("CREATE ROLE " + user + " LOGIN")
		users, flags = append(users, "{name: "+user+", "+sizes+"}"), append(flags, "--set=users."+user+"="+user+"-password")
	}
	p.spec = fmt.Sprintf(`
mode: %s
poolers:
- {name: main, namespace: $SCOPE, version: "1.24", configMap: pgbouncer-limits, consoleSecretRef: {name: pgbouncer}, maxClientConnections: 200, users: [%s]}`,
		mode, strings.Join(users, ", "))
	p.ApplyBudget("maxConnections: 63" + p.spec)
	p.InstallPgBouncer(p.db, flags...)
	p.WaitPoolers(v1alpha1.ReasonInSync)
	return p
}

// heat gives a user busy clients on each pod until the benchmark ends, and counts their transactions.
func (p *fourUsers) heat(user string) *atomic.Int64 {
	var served atomic.Int64
	var clients sync.WaitGroup
	p.T.Cleanup(clients.Wait)
	ctx := p.T.Context()
	for _, pod := range slices.Repeat(p.Pods("pgbouncer"), hotClients) {
		connection, err := pgconn.Connect(ctx, kube.PoolerURL(pod, user))
		harness.Must(p.T, err)
		clients.Go(func() {
			var err error
			for ; err == nil; served.Add(1) {
				err = connection.Exec(ctx, transaction).Close()
			}
			if ctx.Err() == nil {
				p.T.Errorf("a transaction of %s failed: %v", user, err)
			}
		})
	}
	return &served
}

// quietLatency is the median in milliseconds of a client that has just connected. What is not answered by the end counts for as long as it has waited.
func (p *fourUsers) quietLatency(period time.Duration) float64 {
	ctx, cancel := context.WithTimeout(p.T.Context(), period)
	defer cancel()
	// Each use is another user's, so that none finds a connection that the last has left.
	p.quiet++
	began := time.Now()
	connection, err := pgconn.Connect(ctx, kube.PoolerURL(p.Pods("pgbouncer")[0], string(rune('b'+p.quiet))))
	var took []float64
	for err == nil {
		if err = connection.Exec(ctx, transaction).Close(); err == nil {
			took = append(took, time.Since(began).Seconds()*1000)
			time.Sleep(50 * time.Millisecond)
			began = time.Now()
		}
	}
	if len(took) == 0 {
		return period.Seconds() * 1000
	}
	return median(took)
}

// timeMoves starts with user a hot.
func (p *fourUsers) timeMoves(b *testing.B) {
	results := newTable(b, "Move", "Result", "Target")
	timed := func(name, target string, done func() error) {
		began := time.Now()
		harness.Eventually(b, done)
		results.row(name, fmt.Sprintf("%.1f s", time.Since(began).Seconds()), target)
	}
	p.heat("b")
	timed("A second hot user has as much as the first", "≤ 15 s", func() error {
		first, second := p.db.Connections("a"), p.db.Connections("b")
		return harness.Equal(fmt.Sprint(first, " and ", second, " are even"), second > 10 && first >= second-2 && first <= second+2, true)
	})
	version := func() string {
		return p.Kubectl("get", "configmap/pgbouncer-limits", "--output=jsonpath={.metadata.resourceVersion}")
	}
	before := version()
	time.Sleep(35 * time.Second)
	results.row("The file changes in 35 s of steady load", fmt.Sprint(version() != before), "false")

	lender := p.Recreating(kube.App{Name: "lender", Pools: kube.Pool(40, 40), URL: p.db.URL(pgtest.App)})
	lender.Spec.Template.Annotations[v1alpha1.MaxPodsAnnotation] = "1"
	p.ApplyBudget("maxConnections: 103" + p.spec)
	p.Apply(lender)
	p.WaitHeld(40+60/2, 0)
	harness.Eventually(b, func() error {
		return harness.Equal("the loan is in use", p.db.Connections("a")+p.db.Connections("b") > 60, true)
	})
	_, err := p.Scale("lender", 1)
	harness.Must(b, err)
	timed("A guaranteed pod of 40 leaves the gate, with 30 on loan and 30 unheld", "≤ 5 s", func() error {
		return harness.Equal("pods, and gated ones", [2]int{len(p.Pods("lender")), len(p.GatedPods("lender"))}, [2]int{1, 0})
	})
	p.WaitRollout("lender")
}
