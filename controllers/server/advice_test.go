package server

import (
	"context"
	"fmt"
	"net/netip"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/observe/advice"
	"github.com/poolbudget/poolbudget/internal/observe/usage"
	"github.com/poolbudget/poolbudget/internal/pgbouncer"
	"github.com/poolbudget/poolbudget/internal/poolspec"
	"github.com/poolbudget/poolbudget/test/harness"
	"github.com/poolbudget/poolbudget/test/harness/pgtest"
)

// waitAdvice waits until the only advice has this code and text.
func (r *rig) waitAdvice(code, text string) {
	r.Helper()
	harness.Within(r, 30*time.Second, func() error {
		got := r.read().Advice
		if len(got) != 1 || got[0].Code != code || !strings.Contains(fmt.Sprint(got[0]), text) {
			return fmt.Errorf("the advice is %+v, want %s and %q", got, code, text)
		}
		return nil
	})
}

// waitNoAdvice waits until there is no advice, and none on its way.
func (r *rig) waitNoAdvice() {
	r.Helper()
	quietSince := time.Now()
	harness.Within(r, 30*time.Second, func() error {
		got := r.read().Advice
		if len(got) > 0 {
			quietSince = time.Now()
		}
		if time.Since(quietSince) < 2*r.options.Timing.Lasts {
			return fmt.Errorf("the advice is %+v, want none", got)
		}
		return r.monitor.failure
	})
}

func (r *rig) declare(pool poolspec.Pool, size int) {
	pool.Processes, pool.User = 1, pgtest.App
	ref := usage.Ref{Kind: "Deployment", Namespace: "shop", Name: "api"}
	r.pools = []advice.Pool{{Pool: pool, Workload: ref, Size: size, Pods: 2}}
}

func (r *rig) exec(conns clients, sql string) {
	r.Helper()
	for _, conn := range conns {
		harness.Must(r, conn.PgConn().Exec(r.Context(), sql).Close())
	}
}

// load repeats a statement on each connection until stop is called.
func (r *rig) load(conns clients, sql string) (stop func()) {
	done, cancel := context.WithTimeout(context.Background(), harness.Timeout)
	var running sync.WaitGroup
	for _, conn := range conns {
		running.Go(func() {
			for err := error(nil); err == nil && done.Err() == nil; {
				err = conn.PgConn().Exec(context.Background(), sql).Close()
			}
		})
	}
	stop = func() { cancel(); running.Wait() }
	r.Cleanup(stop)
	return stop
}

func duration(d time.Duration) *v1alpha1.Duration { return &v1alpha1.Duration{Duration: d} }

func TestAdviceOnTheServer(t *testing.T) {
	onEachVersion(t, func(r *rig) {
		r.budget.Spec.Server = &v1alpha1.Server{Cores: 1}
		r.addWorkload("api", "127.0.0.2", 6, pgtest.App)
		r.declare(poolspec.Pool{Driver: "hikari"}, 6)
		conns := r.connect(r.db.URL(pgtest.App), "127.0.0.2", 6)
		stop := r.load(conns[:2], "BEGIN; SELECT pg_sleep(0.01); COMMIT")
		r.waitNoAdvice()
		stop()

		r.exec(conns[:1], "BEGIN")
		r.waitAdvice(advice.IdleInTransaction, "Deployment shop/api 1 of its 6 connections")
		r.exec(conns[:1], "COMMIT")
		r.waitNoAdvice()

		stop = r.load(conns, "SELECT pg_sleep(0.2)")
		r.waitAdvice(advice.TooManyActive, "With work_mem 4MiB, one sort or hash on each of the 6 open connections takes 24MiB")
		stop()
		r.waitNoAdvice()

		r.db.Exec("ALTER ROLE app SET idle_in_transaction_session_timeout = 0")
		r.waitAdvice(advice.NoIdleInTransactionTimeout, `role "app"`)
		r.db.Exec("ALTER ROLE app RESET ALL; ALTER ROLE app SET idle_session_timeout = '20min'")
		r.waitAdvice(advice.LifetimeAboveIdleLimit, "is 30m unless the application sets its own, and the server's idle_session_timeout is 20m")
		r.budget.Spec.Timeouts = &v1alpha1.Timeouts{NetworkIdle: duration(15 * time.Minute)}
		r.waitNoAdvice()

		r.budget.Spec.Connection = nil
		r.budget.Spec.Timeouts.Request = duration(10 * time.Second)
		r.waitAdvice(advice.AcquireAboveRequest, "is 30s unless the application sets its own, and timeouts.request is 10s")
		r.budget.Spec.Timeouts.Acquire = duration(2 * time.Second)
		r.waitNoAdvice()
		r.declare(poolspec.Pool{Driver: "psycopg"}, 6)
		r.budget.Spec.Timeouts.Request = nil
		r.waitAdvice(advice.LifetimeAboveIdleLimit, "timeouts.networkIdle is 15m")
	})
}

// pooled is a rig with a PgBouncer whose user app has a share of 2.
type pooled struct {
	*rig
	bouncer *pgtest.PgBouncer
	version string
}

func onEachPooler(t *testing.T, test func(pooled)) {
	t.Parallel()
	for version, server := range map[string]int{"1.18": 15, "1.24": 18} {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			p := pooled{rig: newRig(t, server), version: version}
			settings := map[string]string{"default_pool_size": "2"}
			p.bouncer = pgtest.StartPgBouncer(t, p.db, pgtest.PgBouncerOptions{Version: version, Settings: settings})
			owner := p.addWorkload("pgbouncer", p.bouncer.Host, 2, pgtest.App)
			p.poolers = map[string]advice.Pooler{"main": {
				Pooler: v1alpha1.Pooler{Name: "main", Users: []v1alpha1.PoolerUser{{Name: pgtest.App}}},
				Owners: []usage.Ref{owner}, Shares: map[string]int{pgtest.App: 2}, Consoles: make([]pgbouncer.PodSnapshot, 1),
			}}
			console, err := pgbouncer.Dial(t.Context(), netip.MustParseAddrPort(fmt.Sprint(p.bouncer.Host, ":", p.bouncer.Port)),
				pgbouncer.Login{User: pgtest.ConsoleUser, Password: pgtest.ConsolePassword})
			harness.Must(t, err)
			defer console.Close(t.Context())
			p.beforeReading = func() {
				snapshot, err := console.Snapshot(t.Context())
				harness.Must(t, err)
				p.poolers["main"].Consoles[0] = pgbouncer.PodSnapshot{Snapshot: snapshot, Earlier: p.poolers["main"].Consoles[0].Stats}
			}
			test(p)
		})
	}
}

func (p pooled) command(command string) {
	p.Helper()
	console, err := pgconn.Connect(p.Context(), p.bouncer.ConsoleURL())
	harness.Must(p, err)
	defer console.Close(p.Context())
	harness.Must(p, console.Exec(p.Context(), command).Close())
}

func (p pooled) clients(count int) clients {
	return p.connect(p.bouncer.URL(pgtest.App, "postgres"), "127.0.0.2", count)
}

func TestAdviceOnQueues(t *testing.T) {
	onEachPooler(t, func(p pooled) {
		conns := p.clients(12)
		stop := p.load(conns[:2], "SELECT pg_sleep(0.02)")
		p.waitNoAdvice()
		stop()

		stop = p.load(conns, "SELECT pg_sleep(0.03)")
		p.waitAdvice(advice.QueueUnexplained, "Set spec.server.cores")
		p.budget.Spec.Server = &v1alpha1.Server{Cores: 1}
		p.waitAdvice(advice.QueueFromBusyServer, `pooler "main", user "app"`)
		p.budget.Spec.Server.Cores = 8
		p.waitAdvice(advice.QueueFromSmallShare, "Raise this user's share")
		p.command("SET default_pool_size = 12")
		p.waitNoAdvice()
		stop()

		p.command("SET default_pool_size = 2")
		p.command("RECONNECT")
		stop = p.load(conns[:5], "SELECT pg_sleep(0.4)")
		p.waitAdvice(advice.QueueFromHoldTime, "Shorten the transactions")
		stop()
		p.waitNoAdvice()
	})
}

func TestAdviceOnAPoolersSettings(t *testing.T) {
	onEachPooler(t, func(p pooled) {
		p.declare(poolspec.Pool{Via: "main"}, 11)
		p.waitAdvice(advice.TwoQueues, "add up to 22 connections at full scale, on a share of 2.")
		p.declare(poolspec.Pool{Via: "main"}, 10)
		p.waitNoAdvice()

		p.budget.Spec.Timeouts = &v1alpha1.Timeouts{Request: duration(30 * time.Second)}
		p.waitAdvice(advice.QueryWaitAboveRequest, "query_wait_timeout is 2m and timeouts.request is 30s")
		p.command("SET query_wait_timeout = 5")
		p.budget.Spec.Timeouts.NetworkIdle = duration(5 * time.Minute)
		p.waitAdvice(advice.LifetimeAboveIdleLimit, "Its server_idle_timeout is 10m and timeouts.networkIdle is 5m")
		p.command("SET server_idle_timeout = 120")
		p.waitNoAdvice()

		p.declare(poolspec.Pool{Via: "main", Driver: "grafana"}, 10)
		p.command("SET client_idle_timeout = 60")
		p.waitAdvice(advice.LifetimeAboveIdleLimit, "the pooler's client_idle_timeout is 1m")
		p.command("SET client_idle_timeout = 0")

		p.declare(poolspec.Pool{Via: "main", Driver: "pgxpool"}, 10)
		if p.version == "1.24" {
			p.waitNoAdvice()
			p.command("SET max_prepared_statements = 0")
		}
		p.waitAdvice(advice.PreparedStatements, "default_query_exec_mode=exec")
		var err error
		for _, conn := range p.clients(2) {
			_, err = conn.Exec(p.Context(), "SELECT $1::int", 1)
		}
		if !strings.Contains(fmt.Sprint(err), "42P05") {
			p.Errorf("the second client's prepared statement gave %v", err)
		}
		p.pools[0].Unprepared = true
		p.waitNoAdvice()
	})
}

func TestAdviceOnSessionFeatures(t *testing.T) {
	onEachPooler(t, func(p pooled) {
		p.db.Exec("CREATE TABLE orders (); ALTER TABLE orders OWNER TO app")
		conns := p.clients(1)
		p.exec(p.connect(p.db.URL(pgtest.App), "127.0.0.3", 1), "LISTEN direct")
		p.addWorkload("listener", "127.0.0.3", 1)
		for _, step := range []struct {
			code     string
			use, end string
		}{
			{advice.SearchPathLeak, "SET search_path TO tenant", "SET LOCAL search_path TO tenant; RESET search_path"},
			{advice.ListenThroughPooler, "listen orders", "UNLISTEN *"},
			{advice.AdvisoryLockThroughPooler, "SELECT pg_advisory_lock(1)", "SELECT pg_advisory_unlock(1), pg_advisory_xact_lock(2)"},
			{advice.MigrationThroughPooler, "ALTER TABLE orders ADD id int", "SELECT 1"},
		} {
			p.exec(conns, step.use)
			p.waitAdvice(step.code, `pooler "main", user "app"`)
			p.exec(conns, step.end)
			p.waitNoAdvice()
		}
		p.command("SET pool_mode = 'session'")
		p.exec(conns, "LISTEN orders")
		p.waitNoAdvice()
	})
}
