package postgres_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/poolbudget/poolbudget/internal/postgres"
	"github.com/poolbudget/poolbudget/test/harness"
	"github.com/poolbudget/poolbudget/test/harness/pgtest"
)

func onEachVersion(t *testing.T, test func(t *testing.T, version int)) {
	t.Parallel()
	for _, version := range []int{15, 18} {
		t.Run(fmt.Sprint(version), func(t *testing.T) {
			t.Parallel()
			test(t, version)
		})
	}
}

func dial(t *testing.T, uri string, certificates map[string][]byte) (*postgres.Conn, error) {
	t.Helper()
	data := map[string][]byte{"uri": []byte(uri)}
	maps.Copy(data, certificates)
	target, err := postgres.ParseSecret(data, "uri")
	if err != nil {
		return nil, err
	}
	conn, err := postgres.Connect(t.Context(), target)
	if err == nil {
		t.Cleanup(func() { conn.Close(context.Background()) })
	}
	return conn, err
}

func monitor(t *testing.T, db *pgtest.Postgres) *postgres.Conn {
	t.Helper()
	db.Exec("CREATE ROLE monitor LOGIN CREATEROLE")
	conn, err := dial(t, db.URL("monitor"), nil)
	harness.Must(t, err)
	return conn
}

func TestServer(t *testing.T) {
	onEachVersion(t, func(t *testing.T, version int) {
		settings := map[string]string{
			"max_connections": "80", "superuser_reserved_connections": "4", "rds.rds_reserved_connections": "5",
			"work_mem": "64MB", "idle_in_transaction_session_timeout": "1500", "idle_session_timeout": "1d",
		}
		want := postgres.Server{Version: version, MaxConnections: 80, Reserved: 9, WorkMem: 64 << 20,
			Timeouts: postgres.Timeouts{IdleInTransaction: 1500 * time.Millisecond, IdleSession: 24 * time.Hour}}
		if version == 18 {
			settings["reserved_connections"], settings["transaction_timeout"] = "2", "5min"
			want.Reserved, want.Transaction = 11, 5*time.Minute
		}
		db := pgtest.Start(t, pgtest.Options{Version: version, Settings: settings})
		conn := monitor(t, db)
		got, err := conn.Server(t.Context())
		harness.Must(t, errors.Join(err, harness.Equal("settings", got, want)))

		db.Exec("GRANT pg_monitor TO monitor")
		got, err = conn.Server(t.Context())
		harness.Must(t, errors.Join(err, harness.Equal("sees activity", got.SeesActivity, true)))

		db.Exec(`ALTER ROLE app SET idle_session_timeout = '1.5 h'; ALTER ROLE app SET idle_in_transaction_session_timeout = '9s';
			ALTER ROLE app IN DATABASE postgres SET idle_in_transaction_session_timeout = 0`)
		roles, err := conn.Roles(t.Context(), []string{"app"})
		harness.Must(t, errors.Join(err, harness.Equal("the role's timeouts", roles["app"].Timeouts(got.Timeouts),
			postgres.Timeouts{IdleSession: 90 * time.Minute, Transaction: want.Transaction})))
	})
}

func TestSessionsLeaveOutParallelWorkersAndWALSenders(t *testing.T) {
	onEachVersion(t, func(t *testing.T, version int) {
		db := pgtest.Start(t, pgtest.Options{Version: version})
		conn := monitor(t, db)
		db.Exec("GRANT pg_monitor TO monitor; ALTER ROLE app REPLICATION")
		client := func(options, sql string) {
			c, err := pgconn.Connect(t.Context(), db.URL(pgtest.App)+options)
			harness.Must(t, err)
			t.Cleanup(func() { _ = c.Conn().Close() })
			c.Exec(context.Background(), sql)
		}
		client("", "SELECT 1")
		client("", "BEGIN")
		client("&replication=database", "IDENTIFY_SYSTEM")
		client(map[int]string{15: "&force_parallel_mode=on", 18: "&debug_parallel_query=on"}[version], "SELECT pg_sleep(120)")

		harness.Eventually(t, func() error {
			return harness.Equal("workers and senders", db.Count(
				"SELECT count(*) FROM pg_stat_activity WHERE usename = 'app' AND backend_type IN ('parallel worker', 'walsender')"), 2)
		})
		harness.Eventually(t, func() error {
			sessions, err := conn.Sessions(t.Context(), true)
			var got []string
			for _, s := range sessions {
				got = append(got, fmt.Sprint(s.Count, " ", s.Role, "@", s.Address, " ", s.State))
			}
			return errors.Join(err, harness.Equal("sessions", strings.Join(got, ", "),
				"1 app@127.0.0.1 active, 1 app@127.0.0.1 idle, 1 app@127.0.0.1 idle_in_transaction"))
		})
	})
}

func TestSetLimits(t *testing.T) {
	onEachVersion(t, func(t *testing.T, version int) {
		const odd = `o'Neil "x"; DROP ROLE app; -- $1 \`
		db := pgtest.Start(t, pgtest.Options{Version: version})
		conn := monitor(t, db)
		db.Exec("CREATE ROLE locked CONNECTION LIMIT 0; CREATE ROLE " + pgx.Identifier{odd}.Sanitize())
		role := func(name string) postgres.Role {
			roles, err := conn.Roles(t.Context(), []string{name, "no\x00such"})
			harness.Must(t, errors.Join(err, harness.Equal("roles found", len(roles), 1)))
			return roles[name]
		}
		limits := postgres.RoleLimits{Connections: 7, IdleInTransaction: postgres.FormatTimeout(time.Minute)}
		if version == 18 {
			if err := conn.SetLimits(t.Context(), role(odd), limits, nil); !errors.Is(err, postgres.ErrDenied) {
				t.Errorf("without the ADMIN option: got %v", err)
			}
			db.Exec("GRANT " + pgx.Identifier{odd}.Sanitize() + " TO monitor WITH ADMIN TRUE, INHERIT FALSE, SET FALSE")
		}
		note := &postgres.Note{Budget: odd, Connections: postgres.NoLimit, IdleInTransaction: new("")}
		harness.Must(t, conn.SetLimits(t.Context(), role(odd), limits, note))
		noted, err := conn.NotedRoles(t.Context(), odd)
		if got := role(odd); err != nil || got.Limits() != limits || !reflect.DeepEqual(got.Note(), note) || fmt.Sprint(noted) != "["+odd+"]" {
			t.Errorf("the role is %+v, and those with a note are %q: %v", got, noted, err)
		}
		none := postgres.RoleLimits{Connections: postgres.NoLimit}
		harness.Must(t, conn.SetLimits(t.Context(), role(odd), none, nil))
		harness.Must(t, errors.Join(harness.Equal("limits", role(odd).Limits(), none), harness.Equal("comment", role(odd).Comment, "")))

		for _, bad := range []postgres.RoleLimits{{Connections: 0}, {Connections: 5, IdleInTransaction: "1'; DROP ROLE app; --"}} {
			if err := conn.SetLimits(t.Context(), role(odd), bad, nil); err == nil || role(odd).Limit != postgres.NoLimit {
				t.Errorf("%+v: got %v and %+v", bad, err, role(odd))
			}
		}
		harness.Must(t, harness.Equal("the neighbour's limit", role(pgtest.App).Limit, postgres.NoLimit))
		for name, want := range map[string]error{pgtest.Superuser: postgres.ErrSuperuser, "monitor": postgres.ErrOwnRole, "locked": postgres.ErrLockedOut} {
			if err := conn.SetLimits(t.Context(), role(name), limits, nil); !errors.Is(err, want) {
				t.Errorf("%s: got %v, want %v", name, err, want)
			}
		}
	})
}
