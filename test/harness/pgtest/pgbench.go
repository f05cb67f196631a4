package pgtest

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/poolbudget/poolbudget/test/harness"
)

// Load is a running pgbench. It is stopped when its test ends.
type Load struct {
	process *harness.Process
	t       testing.TB
}

// StartLoad has each client run transactions of this length, one after another.
// They only sleep, so they fill a pool at almost no cost in CPU.
func (p *Postgres) StartLoad(t testing.TB, url string, clients int, hold time.Duration, flags ...string) *Load {
	t.Helper()
	folder := t.TempDir()
	script := filepath.Join(folder, "script.sql")
	harness.Must(t, os.WriteFile(script, fmt.Appendf(nil, "SELECT pg_sleep(%g);\n", hold.Seconds()), 0o600))
	flags = append(flags, "--no-vacuum", "--time=300", "--client="+strconv.Itoa(clients), "--file="+script, url)
	process, err := harness.Start(harness.Command(p.Program("pgbench"), flags...), filepath.Join(folder, "log"))
	harness.Must(t, err)
	t.Cleanup(func() { process.Stop(syscall.SIGKILL) })
	return &Load{process, t}
}

var (
	loadFailed = regexp.MustCompile(`error|aborted|failed transactions: [1-9]`)
	loadRan    = regexp.MustCompile(`actually processed: [1-9]`)
)

// Finish ends the load, and fails the test unless it ran and every transaction succeeded.
func (l *Load) Finish() {
	l.t.Helper()
	l.process.Stop(syscall.SIGALRM) // To pgbench, its time is up.
	if log := l.process.Log(); loadFailed.MatchString(log) || !loadRan.MatchString(log) {
		l.t.Errorf("pgbench did not run cleanly:\n%s", harness.Tail(log, 20))
	}
}
