// Package pgtest starts throw-away PostgreSQL and PgBouncer servers, as root or not.
package pgtest

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/poolbudget/poolbudget/test/harness"
)

// Superuser and App are the roles that every server has. App has no privileges and needs no password.
const (
	Superuser = "postgres"
	App       = "app"
)

// Options describes a PostgreSQL server. The zero value is version 18 with 97 slots for App.
type Options struct {
	// Version is 18 or 15.
	Version int
	// Settings are those of postgresql.conf.
	Settings map[string]string
	// HBA holds lines of pg_hba.conf. Roles that none of them matches are trusted.
	HBA []string
	// Files are put in the data folder, such as server.crt and server.key.
	Files map[string][]byte
}

// Postgres is a running server. It is stopped when its test ends.
type Postgres struct {
	*harness.Process
	Host string
	Port int
	// Password is the Superuser's.
	Password string

	t       testing.TB
	folder  string
	options Options
}

// Host is where servers listen: the node's address inside the local cluster,
// where pods can reach it, and loopback elsewhere.
func Host() string { return cmp.Or(os.Getenv("POOLBUDGET_NODE"), "127.0.0.1") }

// Start starts a PostgreSQL server and waits until it accepts connections.
func Start(t testing.TB, options Options) *Postgres {
	t.Helper()
	p := &Postgres{Host: Host(), Port: harness.FreePort(), Password: rand.Text(), t: t, folder: t.TempDir(), options: options}
	p.initialize()
	t.Cleanup(func() {
		if p.Process != nil {
			p.Stop(syscall.SIGQUIT)
			if t.Failed() {
				t.Logf("PostgreSQL's log ends:\n%s", harness.Tail(p.Log(), 15))
			}
		}
	})
	p.Restart(nil)
	p.Exec("CREATE ROLE " + App + " LOGIN")
	return p
}

// Program is the path of psql, pgbench or another program of this server's version.
func (p *Postgres) Program(name string) string {
	return harness.Tool(fmt.Sprint("postgresql-", cmp.Or(p.options.Version, 18)), name)
}

func (p *Postgres) initialize() {
	p.t.Helper()
	data, password := filepath.Join(p.folder, "data"), filepath.Join(p.folder, "password")
	harness.Must(p.t, os.WriteFile(password, []byte(p.Password), 0o600))
	_, err := harness.Output(harness.UnprivilegedCommand(p.Program("initdb"), "--pgdata", data, "--username", Superuser,
		"--pwfile", password, "--auth=scram-sha-256", "--no-sync", "--no-locale", "--encoding=UTF8", "--wal-segsize=1"))
	harness.Must(p.t, err)
	hba := slices.Concat([]string{"host all,replication " + Superuser + " all scram-sha-256"}, p.options.HBA, []string{"host all all all trust\n"})
	harness.Must(p.t, os.WriteFile(filepath.Join(data, "pg_hba.conf"), []byte(strings.Join(hba, "\n")), 0o600))
	for name, content := range p.options.Files {
		harness.Must(p.t, os.WriteFile(filepath.Join(data, name), content, 0o600))
	}
}

// Shutdown stops the server until the next Restart.
func (p *Postgres) Shutdown() { p.Stop(syscall.SIGINT) }

// Restart starts the server again on the same port, with these settings laid over its options.
func (p *Postgres) Restart(settings map[string]string) {
	p.t.Helper()
	if p.Process != nil {
		p.Shutdown()
	}
	args := []string{"-D", filepath.Join(p.folder, "data"), "-h", p.Host, "-p", strconv.Itoa(p.Port), "-k", ""}
	defaults := map[string]string{"max_connections": "100", "fsync": "off", "shared_buffers": "16MB", "dynamic_shared_memory_type": "mmap"}
	for _, layer := range []map[string]string{defaults, p.options.Settings, settings} {
		for name, value := range layer {
			args = append(args, "-c", name+"="+value)
		}
	}
	var err error
	p.Process, err = harness.Start(harness.UnprivilegedCommand(p.Program("postgres"), args...), filepath.Join(p.folder, "log"))
	harness.Must(p.t, err)
	harness.Must(p.t, p.WaitUntil(func() error { return p.asSuperuser(func(*pgx.Conn) error { return nil }) }))
}

// URL connects as a role to the database "postgres". It ends in a query, so more can follow with "&".
func (p *Postgres) URL(role string) string {
	user := url.User(role)
	if role == Superuser {
		user = url.UserPassword(role, p.Password)
	}
	return connectionURL(user, p.Host, p.Port, "postgres")
}

func connectionURL(user *url.Userinfo, host string, port int, database string) string {
	address := net.JoinHostPort(host, strconv.Itoa(port))
	return (&url.URL{Scheme: "postgres", User: user, Host: address, Path: database, RawQuery: "sslmode=disable"}).String()
}

// Exec runs SQL as the Superuser. Like Count, it takes one of the slots while it runs.
func (p *Postgres) Exec(sql string, args ...any) {
	p.t.Helper()
	harness.Must(p.t, p.asSuperuser(func(connection *pgx.Conn) error {
		_, err := connection.Exec(context.Background(), sql, args...)
		return err
	}))
}

// Count runs a query that returns one number, as the Superuser.
func (p *Postgres) Count(sql string, args ...any) (count int) {
	p.t.Helper()
	harness.Must(p.t, p.asSuperuser(func(connection *pgx.Conn) error {
		return connection.QueryRow(context.Background(), sql, args...).Scan(&count)
	}))
	return count
}

// Connections is the number of a role's client connections now. It asks over a
// replication connection, which takes no slot, so it can watch a full server.
func (p *Postgres) Connections(role string) (count int) {
	p.t.Helper()
	ctx := context.Background()
	connection, err := pgx.Connect(ctx, p.URL(Superuser)+"&replication=database&default_query_exec_mode=simple_protocol")
	harness.Must(p.t, err)
	defer connection.Close(ctx)
	const query = "SELECT count(*) FROM pg_stat_activity WHERE backend_type = 'client backend' AND usename = $1"
	harness.Must(p.t, connection.QueryRow(ctx, query, role).Scan(&count))
	return count
}

func (p *Postgres) asSuperuser(use func(*pgx.Conn) error) error {
	connection, err := pgx.Connect(context.Background(), p.URL(Superuser))
	if err != nil {
		return err
	}
	defer connection.Close(context.Background())
	return use(connection)
}

var refusal = regexp.MustCompile(`FATAL: +(sorry, too many clients|remaining connection slots|too many connections for)`)

// Refusals is the number of connections that the server has refused for want
// of a slot or past a role's or database's limit, by its own log.
func (p *Postgres) Refusals() int { return len(refusal.FindAllStringIndex(p.Log(), -1)) }
