package pgbouncer

import (
	"context"
	"errors"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/test/harness"
	"github.com/poolbudget/poolbudget/test/harness/pgtest"
)

const briefly = 50 * time.Millisecond

// limited is a PgBouncer that includes a File, in front of a server of its own.
type limited struct {
	*pgtest.PgBouncer
	t       *testing.T
	server  *pgtest.Postgres
	console *Console
	file    File
}

func startLimited(t *testing.T, server *pgtest.Postgres, options pgtest.PgBouncerOptions, limits ...Limit) *limited {
	t.Helper()
	version, err := ParseVersion(options.Version)
	harness.Must(t, err)
	l := &limited{t: t, server: server, file: File{}.Next(version, limits)}
	options.Ini, options.Files = "%include limits.ini", map[string][]byte{"limits.ini": []byte(l.file.Render())}
	l.PgBouncer = pgtest.StartPgBouncer(t, server, options)
	l.console = dial(t, l.PgBouncer)
	return l
}

func (l *limited) load(limits ...Limit) {
	l.t.Helper()
	l.file = l.file.Next(l.file.Version, limits)
	harness.Must(l.t, os.WriteFile(filepath.Join(l.Folder, "limits.ini"), []byte(l.file.Render()), 0o600))
	before := snapshot(l.t, l.console)
	harness.Must(l.t, l.console.Reload(l.t.Context(), before))
	harness.Must(l.t, harness.Equal("loaded before and after", [2]bool{before.Loaded(l.file), snapshot(l.t, l.console).Loaded(l.file)}, [2]bool{false, true}))
}

func (l *limited) shrink() error {
	_, err := l.console.Shrink(l.t.Context(), snapshot(l.t, l.console), l.file)
	return err
}

// settlesAt waits until the server has this many of the role's connections, and keeps them.
func (l *limited) settlesAt(role string, want int) {
	l.t.Helper()
	check := func() error { return harness.Equal("connections of "+role, l.server.Connections(role), want) }
	harness.Eventually(l.t, check)
	harness.Consistently(l.t, 700*time.Millisecond, check)
}

func app(size int) Limit { return Limit{User: pgtest.App, PoolSize: size, Databases: 1} }

func TestABusyPoolShrinksWithoutFailingAClient(t *testing.T) {
	t.Parallel()
	server := pgtest.Start(t, pgtest.Options{})
	const database = `odd"; SHUTDOWN; name`
	server.Exec(`CREATE DATABASE "odd""; SHUTDOWN; name"`)
	l := startLimited(t, server, pgtest.PgBouncerOptions{Version: "1.24"}, app(8))
	load := server.StartLoad(t, l.URL(pgtest.App, database), 12, briefly)
	l.settlesAt(pgtest.App, 8)

	l.load(app(2))
	l.settlesAt(pgtest.App, 8) // RELOAD alone does nothing for a busy pool.
	harness.Eventually(t, l.shrink)
	l.settlesAt(pgtest.App, 2)
	harness.Must(t, harness.Equal("server_login_retry", snapshot(t, l.console).Config["server_login_retry"], "15"))

	l.load(app(5))
	l.settlesAt(pgtest.App, 5)
	load.Finish()
}

func TestLongTransactionsAreLeftToFinish(t *testing.T) {
	t.Parallel()
	server := pgtest.Start(t, pgtest.Options{})
	l := startLimited(t, server, pgtest.PgBouncerOptions{Version: "1.24"}, app(3))
	server.StartLoad(t, l.URL(pgtest.App, "postgres"), 3, time.Minute)
	l.settlesAt(pgtest.App, 3)
	l.load(app(1))
	harness.Must(t, l.shrink())
	harness.Must(t, harness.Equal("RECONNECTs", strings.Count(l.Log(), "RECONNECT"), 1))
	l.settlesAt(pgtest.App, 3)
	holds, _ := Holds(v1alpha1.Pooler{}, l.file, snapshot(t, l.console))
	harness.Must(t, harness.Equal("holds", holds, 3))
}

func TestALoginUnderWayIsNotAborted(t *testing.T) {
	t.Parallel()
	server := pgtest.Start(t, pgtest.Options{})
	server.Exec("CREATE ROLE late LOGIN")
	l := startLimited(t, server, pgtest.PgBouncerOptions{Version: "1.24", Users: map[string]string{"late": ""}}, app(3))
	load := server.StartLoad(t, l.URL(pgtest.App, "postgres"), 6, briefly)
	l.settlesAt(pgtest.App, 3)
	l.load(app(1))

	server.Exec("ALTER SYSTEM SET pre_auth_delay = 1")
	server.Exec("SELECT pg_reload_conf()")
	logins := make(chan error)
	loginUnderWay := func() {
		go func() { logins <- query(t.Context(), l.URL("late", "postgres"), "SELECT 1") }()
		harness.Eventually(t, func() error {
			for _, pool := range snapshot(t, l.console).Pools {
				if pool.User == "late" && pool.ServersLoggingIn > 0 {
					return nil
				}
			}
			return errors.New("no login is under way")
		})
	}
	loginUnderWay()
	harness.Eventually(t, l.shrink)
	harness.Must(t, <-logins)
	if strings.Contains(l.Log(), "connect string changed") {
		t.Fatal("a login was aborted")
	}
	load.Finish()

	// A login that slips in all the same is tried again at once, not after server_login_retry.
	harness.Must(t, l.console.exec(t.Context(), "SET server_login_retry = 3600"))
	loginUnderWay()
	harness.Must(t, l.console.recycle(t.Context(), []string{"RECONNECT postgres"}, func(Pool) bool { return false }))
	harness.Must(t, <-logins)
	harness.Must(t, harness.Equal("aborted logins", strings.Contains(l.Log(), "connect string changed"), true))
}

func TestARemovedUserLosesItsLimit(t *testing.T) {
	t.Parallel()
	server := pgtest.Start(t, pgtest.Options{})
	l := startLimited(t, server, pgtest.PgBouncerOptions{Version: "1.24", Settings: map[string]string{"default_pool_size": "4"}}, app(1))
	load := server.StartLoad(t, l.URL(pgtest.App, "postgres"), 6, briefly)
	l.settlesAt(pgtest.App, 1)
	l.load(Limit{User: "other", PoolSize: 1, Databases: 1})
	l.settlesAt(pgtest.App, 4)

	load.Finish()
	harness.Eventually(t, func() error {
		return errors.Join(l.shrink(), harness.Equal("idle connections", server.Connections(pgtest.App), 0))
	})
}

func TestAnAuthQueryUserOnTwoDatabases(t *testing.T) {
	t.Parallel()
	server := pgtest.Start(t, pgtest.Options{HBA: []string{"host all hidden all scram-sha-256"}})
	server.Exec("CREATE ROLE hidden LOGIN PASSWORD 'secret'; CREATE ROLE lookup LOGIN SUPERUSER")
	server.Exec("CREATE DATABASE second")
	hidden, lookup := Limit{User: "hidden", PoolSize: 3, Databases: 2}, Limit{User: "lookup", PoolSize: 1, Databases: 2}
	l := startLimited(t, server, pgtest.PgBouncerOptions{
		Version: "1.24", Users: map[string]string{"lookup": ""},
		Settings: map[string]string{"auth_type": "scram-sha-256", "auth_user": "lookup", "reserve_pool_size": "5", "reserve_pool_timeout": "5"},
	}, hidden, lookup)
	var loads []*pgtest.Load
	for _, database := range []string{"postgres", "second"} {
		address, err := url.Parse(l.URL("hidden", database))
		harness.Must(t, err)
		address.User = url.UserPassword("hidden", "secret")
		loads = append(loads, server.StartLoad(t, address.String(), 6, briefly))
	}
	onSecond := func() int {
		return server.Count("SELECT count(*) FROM pg_stat_activity WHERE usename = 'hidden' AND datname = 'second'")
	}
	l.settlesAt("hidden", 6)
	harness.Must(t, harness.Equal("on the second database", onSecond(), 3))

	hidden.PoolSize = 1
	l.load(hidden, lookup)
	harness.Eventually(t, l.shrink)
	l.settlesAt("hidden", 2)
	harness.Must(t, harness.Equal("on the second database", onSecond(), 1))
	for _, load := range loads {
		load.Finish()
	}
}

func TestTheTimeoutEndsOnlyThatUsersIdleTransactions(t *testing.T) {
	t.Parallel()
	server := pgtest.Start(t, pgtest.Options{})
	server.Exec("CREATE ROLE batch LOGIN")
	l := startLimited(t, server, pgtest.PgBouncerOptions{Version: "1.24", Users: map[string]string{"batch": ""}},
		Limit{User: pgtest.App, PoolSize: 2, Databases: 1, IdleTransactionSeconds: 1}, Limit{User: "batch", PoolSize: 1, Databases: 1})
	begin := func(user string) *pgconn.PgConn {
		client, err := pgconn.Connect(t.Context(), l.URL(user, "postgres"))
		harness.Must(t, err)
		t.Cleanup(func() { _ = client.Close(context.Background()) })
		harness.Must(t, client.Exec(t.Context(), "BEGIN").Close())
		return client
	}
	patient, idle := begin("batch"), begin(pgtest.App)
	harness.Must(t, query(t.Context(), l.URL(pgtest.App, "postgres"), "SELECT pg_sleep(2)"))
	harness.Eventually(t, func() error {
		return harness.Equal("timeouts", strings.Contains(l.Log(), "idle transaction timeout"), true)
	})
	if idle.Exec(t.Context(), "COMMIT").Close() == nil {
		t.Error("the idle transaction went on")
	}
	harness.Must(t, patient.Exec(t.Context(), "COMMIT").Close())
}

func TestAnOldVersionStartsOnItsFile(t *testing.T) {
	t.Parallel()
	server := pgtest.Start(t, pgtest.Options{})
	l := startLimited(t, server, pgtest.PgBouncerOptions{Version: "1.18"},
		Limit{User: pgtest.App, PoolSize: 2, Databases: 1, PoolMode: ModeTransaction, IdleTransactionSeconds: 30},
		Limit{User: "svc@project", PoolSize: 1, Databases: 1})
	load := server.StartLoad(t, l.URL(pgtest.App, "postgres"), 5, briefly)
	l.settlesAt(pgtest.App, 2)
	load.Finish()
}

// 1.18 stands for the versions up to 1.23, whose RELOAD replaces every connection under server TLS.
func TestAReloadThatReplacesConnectionsFailsNoClient(t *testing.T) {
	t.Parallel()
	server := pgtest.Start(t, pgtest.Options{})
	l := startLimited(t, server, pgtest.PgBouncerOptions{Version: "1.18", Settings: map[string]string{"server_tls_sslmode": "prefer"}}, app(4))
	load := server.StartLoad(t, l.URL(pgtest.App, "postgres"), 8, briefly)
	l.settlesAt(pgtest.App, 4)
	for range 3 {
		harness.Eventually(t, func() error { return l.console.Reload(t.Context(), snapshot(t, l.console)) })
	}
	load.Finish()
	harness.Must(t, harness.Equal("replaced", strings.Contains(l.Log(), "close_needed"), true))
}

func query(ctx context.Context, url, sql string) error {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	client, err := pgconn.Connect(ctx, url)
	if err != nil {
		return err
	}
	defer client.Close(ctx)
	return client.Exec(ctx, sql).Close()
}
