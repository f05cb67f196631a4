package pgtest_test

import (
	"context"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/poolbudget/poolbudget/test/harness"
	"github.com/poolbudget/poolbudget/test/harness/pgtest"
)

// Every "no refusals" in the other tests rests on this count.
func TestEachKindOfRefusalIsCounted(t *testing.T) {
	for version, pgbouncer := range map[int]string{15: "1.18", 18: "1.24"} {
		t.Run(pgbouncer, func(t *testing.T) {
			t.Parallel()
			server := pgtest.Start(t, pgtest.Options{Version: version, Settings: map[string]string{"max_connections": "6"}})
			server.Exec("CREATE ROLE limited LOGIN CONNECTION LIMIT 0")
			bouncer := pgtest.StartPgBouncer(t, server, pgtest.PgBouncerOptions{Version: pgbouncer})
			harness.Must(t, connect(t, bouncer.URL(pgtest.App, "postgres")))
			harness.Must(t, harness.Equal("refusals at the start", server.Refusals(), 0))

			for i, step := range []struct{ role, refusal string }{
				{"limited", "too many connections for role"},
				{pgtest.App, "remaining connection slots"},
				{pgtest.Superuser, "too many clients"},
			} {
				var err error
				for range 7 {
					if err = connect(t, server.URL(step.role)); err != nil {
						break
					}
				}
				if err == nil || !strings.Contains(err.Error(), step.refusal) {
					t.Fatalf("as %s: got %v, want %q", step.role, err, step.refusal)
				}
				harness.Eventually(t, func() error { return harness.Equal("refusals", server.Refusals(), i+1) })
			}
			harness.Must(t, harness.Equal("connections of a full server", server.Connections(pgtest.App), 3))
		})
	}
}

func connect(t *testing.T, url string) error {
	t.Helper()
	connection, err := pgconn.Connect(t.Context(), url)
	if err == nil {
		t.Cleanup(func() { _ = connection.Close(context.Background()) })
	}
	return err
}
