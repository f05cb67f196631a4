package pgbouncer

import (
	"crypto/tls"
	"crypto/x509"
	"net/netip"
	"strings"
	"syscall"
	"testing"
	"time"

	"k8s.io/client-go/util/cert"

	"github.com/poolbudget/poolbudget/test/harness"
	"github.com/poolbudget/poolbudget/test/harness/pgtest"
)

var admin = Login{User: pgtest.ConsoleUser, Password: pgtest.ConsolePassword}

func address(b *pgtest.PgBouncer) netip.AddrPort {
	return netip.AddrPortFrom(netip.MustParseAddr(b.Host), uint16(b.Port))
}

func dial(t *testing.T, b *pgtest.PgBouncer) *Console {
	t.Helper()
	console, err := Dial(t.Context(), address(b), admin)
	harness.Must(t, err)
	t.Cleanup(func() { console.Close(t.Context()) })
	return console
}

func snapshot(t *testing.T, console *Console) Snapshot {
	t.Helper()
	now, err := console.Snapshot(t.Context())
	harness.Must(t, err)
	return now
}

func TestSnapshotOfABusyPooler(t *testing.T) {
	t.Parallel()
	server := pgtest.Start(t, pgtest.Options{})
	for _, version := range []string{"1.18", "1.24"} {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			bouncer := pgtest.StartPgBouncer(t, server, pgtest.PgBouncerOptions{Version: version, Settings: map[string]string{
				"default_pool_size": "2", "reserve_pool_size": "3", "max_user_connections": "2", "query_wait_timeout": "90.5",
			}})
			server.StartLoad(t, bouncer.URL(pgtest.App, "postgres"), 5, 50*time.Millisecond)
			console := dial(t, bouncer)
			var now Snapshot
			harness.Eventually(t, func() error {
				if now = snapshot(t, console); len(now.Pools) != 1 || len(now.Stats) != 1 {
					return harness.Equal("pools and stats", [2]int{len(now.Pools), len(now.Stats)}, [2]int{1, 1})
				}
				pool, stats := now.Pools[0], now.Stats["postgres"]
				if err := harness.Equal("times are counted", pool.MaxWait > 0 && stats.Transactions > 30 && stats.WaitTime > 0, true); err != nil {
					return err
				}
				pool.MaxWait = 0
				return harness.Equal("pool", pool, Pool{
					Database: "postgres", User: pgtest.App, Mode: ModeTransaction, ClientsActive: 2, ClientsWaiting: 3, Servers: 2, ServersActive: 2,
				})
			})
			harness.Must(t, harness.Equal("version", now.Version.String(), version))
			harness.Must(t, harness.Equal("query_wait_timeout", now.Config.Duration("query_wait_timeout"), 90500*time.Millisecond))
			harness.Must(t, harness.Equal("user", now.Users[pgtest.App], User{MaxConnections: 2}))
			harness.Must(t, harness.Equal("reserve pool", now.ReservePools["postgres"], 3))
			stats := now.Stats["postgres"]
			if hold := stats.TransactionTime / time.Duration(stats.Transactions); hold < 25*time.Millisecond || hold > 50*time.Second {
				t.Errorf("a transaction of 50 ms is reported as %s", hold)
			}
		})
	}
}

func TestLogin(t *testing.T) {
	t.Parallel()
	server := pgtest.Start(t, pgtest.Options{})
	certificate, key, err := cert.GenerateSelfSignedCertKey("pooler.example", nil, nil)
	harness.Must(t, err)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(certificate)
	checked := &tls.Config{RootCAs: roots, ServerName: "pooler.example"}

	for name, test := range map[string]struct {
		version, auth, sslmode, password string
		tls                              *tls.Config
		refusal                          string
	}{
		"SCRAM":                    {auth: "scram-sha-256", sslmode: "disable"},
		"MD5 on 1.18":              {version: "1.18", auth: "md5", sslmode: "disable"},
		"unchecked TLS":            {auth: "scram-sha-256", sslmode: "require"},
		"checked TLS":              {auth: "scram-sha-256", sslmode: "require", tls: checked},
		"checked TLS on 1.18":      {version: "1.18", auth: "scram-sha-256", sslmode: "require", tls: checked},
		"clear text, checked":      {auth: "plain", sslmode: "require", tls: checked},
		"clear text, unchecked":    {auth: "plain", sslmode: "allow", refusal: "server requested password authentication"},
		"wrong password":           {auth: "scram-sha-256", sslmode: "disable", password: "not-the-password", refusal: "authentication failed"},
		"wrong password under TLS": {auth: "scram-sha-256", sslmode: "require", password: "not-the-password", refusal: "authentication failed"},
		"password like the reply":  {auth: "md5", sslmode: "disable", password: "authentication", refusal: "*** failed"},
		"no TLS on offer":          {auth: "scram-sha-256", sslmode: "disable", tls: checked, refusal: "refused TLS"},
		"another name": {
			auth: "scram-sha-256", sslmode: "require", tls: &tls.Config{RootCAs: roots, ServerName: "other.example"}, refusal: "not other.example",
		},
		"another authority": {
			auth: "scram-sha-256", sslmode: "require", tls: &tls.Config{RootCAs: x509.NewCertPool(), ServerName: "pooler.example"}, refusal: "unknown authority",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			bouncer := pgtest.StartPgBouncer(t, server, pgtest.PgBouncerOptions{
				Version: test.version, Files: map[string][]byte{"tls.crt": certificate, "tls.key": key},
				Settings: map[string]string{
					"auth_type": test.auth, "client_tls_sslmode": test.sslmode, "client_tls_cert_file": "tls.crt", "client_tls_key_file": "tls.key",
				},
			})
			login := admin
			if login.TLS = test.tls; test.password != "" {
				login.Password = test.password
			}
			console, err := Dial(t.Context(), address(bouncer), login)
			if test.refusal == "" {
				harness.Must(t, err)
				defer console.Close(t.Context())
				harness.Must(t, harness.Equal("auth_type", snapshot(t, console).Config["auth_type"], test.auth))
			} else if err == nil || !strings.Contains(err.Error(), test.refusal) || strings.Contains(err.Error(), login.Password) {
				t.Fatalf("got %v, want %q and no password", err, test.refusal)
			}
		})
	}
}

func TestTheEnvironmentIsIgnored(t *testing.T) {
	bouncer := pgtest.StartPgBouncer(t, pgtest.Start(t, pgtest.Options{}), pgtest.PgBouncerOptions{})
	for name, value := range map[string]string{
		"PGDATABASE": "postgres", "PGSSLMODE": "verify-full", "PGSSLROOTCERT": "missing.crt", "PGSSLCERT": "missing.crt",
		"PGOPTIONS": "-c work_mem=1", "PGTARGETSESSIONATTRS": "standby", "PGREQUIREAUTH": "gss", "PGCHANNELBINDING": "require",
	} {
		t.Setenv(name, value)
	}
	harness.Must(t, harness.Equal("version", snapshot(t, dial(t, bouncer)).Version, Version{1, 24}))
}

func TestAHungConsoleTimesOut(t *testing.T) {
	t.Parallel()
	bouncer := pgtest.StartPgBouncer(t, pgtest.Start(t, pgtest.Options{}), pgtest.PgBouncerOptions{})
	console := dial(t, bouncer)
	harness.Must(t, bouncer.Signal(syscall.SIGSTOP))
	failures := make(chan error)
	go func() { _, err := console.Snapshot(t.Context()); failures <- err }()
	go func() { _, err := Dial(t.Context(), address(bouncer), admin); failures <- err }()
	for range 2 {
		if err := <-failures; err == nil || !strings.Contains(err.Error(), "no answer within 3s") {
			t.Errorf("got %v, want a timeout", err)
		}
	}
}
