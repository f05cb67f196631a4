package pgtest

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/poolbudget/poolbudget/test/harness"
)

// ConsoleUser may run every console command, with ConsolePassword.
const (
	ConsoleUser     = "admin"
	ConsolePassword = "console-password"
)

// PgBouncerOptions describes a PgBouncer. The zero value is version 1.24, which
// passes every database through to its server, in transaction mode, and trusts App.
type PgBouncerOptions struct {
	// Version is "1.24" or "1.18".
	Version string
	// Host and Port are where it listens, such as a stand-in pod's address. Both are chosen when empty.
	Host string
	Port int
	// Settings are those of the [pgbouncer] section.
	Settings map[string]string
	// Users are further entries of auth_file, with their passwords.
	Users map[string]string
	// Ini is put at the end of pgbouncer.ini: further sections, or an %include.
	Ini string
	// Files are put in Folder, against which relative paths resolve.
	Files map[string][]byte
}

// PgBouncer is a running PgBouncer. It is stopped when its test ends.
type PgBouncer struct {
	*harness.Process
	Host string
	Port int
	// Folder holds pgbouncer.ini.
	Folder string

	passwords map[string]string
}

// StartPgBouncer starts a PgBouncer in front of a server, and waits until its console answers.
func StartPgBouncer(t testing.TB, server *Postgres, options PgBouncerOptions) *PgBouncer {
	t.Helper()
	b := &PgBouncer{
		Host: cmp.Or(options.Host, Host()), Port: cmp.Or(options.Port, harness.FreePort()), Folder: t.TempDir(),
		passwords: map[string]string{App: "", ConsoleUser: ConsolePassword},
	}
	maps.Copy(b.passwords, options.Users)
	files := map[string][]byte{"pgbouncer.ini": b.ini(server, options), "users.txt": b.authFile()}
	maps.Copy(files, options.Files)
	for name, content := range files {
		harness.Must(t, os.WriteFile(filepath.Join(b.Folder, name), content, 0o600))
	}

	command := harness.UnprivilegedCommand(harness.Tool("pgbouncer-"+cmp.Or(options.Version, "1.24"), "pgbouncer"), "pgbouncer.ini")
	command.Dir = b.Folder
	var err error
	b.Process, err = harness.Start(command, filepath.Join(b.Folder, "log"))
	harness.Must(t, err)
	t.Cleanup(func() {
		b.Stop(syscall.SIGKILL)
		if t.Failed() {
			t.Logf("PgBouncer's log ends:\n%s", harness.Tail(b.Log(), 15))
		}
	})
	harness.Must(t, b.WaitUntil(func() error {
		console, err := pgconn.Connect(context.Background(), strings.Replace(b.ConsoleURL(), "sslmode=disable", "sslmode=prefer", 1))
		if err != nil {
			return err
		}
		return console.Close(context.Background())
	}))
	return b
}

func (b *PgBouncer) ini(server *Postgres, options PgBouncerOptions) []byte {
	settings := map[string]string{
		"listen_addr": b.Host, "listen_port": strconv.Itoa(b.Port), "unix_socket_dir": "",
		"auth_type": "trust", "auth_file": "users.txt", "admin_users": ConsoleUser, "pool_mode": "transaction",
	}
	maps.Copy(settings, options.Settings)
	ini := fmt.Appendf(nil, "[databases]\n* = host=%s port=%d\n[pgbouncer]\n", server.Host, server.Port)
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		ini = fmt.Appendf(ini, "%s = %s\n", name, settings[name])
	}
	return fmt.Appendln(ini, options.Ini)
}

func (b *PgBouncer) authFile() (file []byte) {
	escape := strings.NewReplacer(`"`, `""`).Replace
	for user, password := range b.passwords {
		file = fmt.Appendf(file, "\"%s\" \"%s\"\n", escape(user), escape(password))
	}
	return file
}

// URL connects as a user to a database, through PgBouncer.
func (b *PgBouncer) URL(user, database string) string {
	return connectionURL(url.UserPassword(user, b.passwords[user]), b.Host, b.Port, database)
}

// ConsoleURL connects to the admin console.
func (b *PgBouncer) ConsoleURL() string { return b.URL(ConsoleUser, "pgbouncer") }
