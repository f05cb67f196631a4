package clients

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/poolbudget/poolbudget/test/harness"
	"github.com/poolbudget/poolbudget/test/harness/pgtest"
)

// rails runs one of Ruby's programs in the application's folder.
func rails(program string) *exec.Cmd {
	command := harness.Command(harness.Tool("rails", "ruby"), filepath.Join(harness.Group("rails"), "root/usr/bin", program))
	command.Dir = "rails"
	return command
}

// railsEnv is that of a template which was sized by hand. Puma does not start with fewer threads than the minimum.
func railsEnv(server *pgtest.Postgres) map[string]string {
	return map[string]string{"RAILS_ENV": "production", "DATABASE_URL": server.URL(pgtest.App), "RAILS_MAX_THREADS": "15", "RAILS_MIN_THREADS": "5"}
}

func TestPumaObeysItsSize(t *testing.T) {
	t.Parallel()
	const workers = "processes: 2, env: {WEB_CONCURRENCY: $(PROCESSES)"
	for name, c := range map[string]struct {
		fields              string
		processes, overhead int
	}{
		"one process":           {"", 1, 0},
		"workers":               {workers + "}", 2, 0},
		"a master that queries": {workers + ", QUERY_AT_BOOT: yes}, overhead: 1", 2, 1},
	} {
		t.Run(name, func(t *testing.T) {
			atSizes(t, "rails", func(t *testing.T, server *pgtest.Postgres, size int) {
				own, grant := railsEnv(server), c.processes*size+c.overhead
				own["ADDRESS"] = webAddress(t)
				// A pod starts below a min that was just raised, if the budget has no room yet.
				env := injected(t, "- {driver: rails, min: 5, max: 15, "+c.fields+"}", size, nil, own)
				serves(t, holdsExactly(t, server, rails("puma"), env, grant), grant)
			})
		})
	}
}

func TestSidekiqObeysItsSize(t *testing.T) {
	t.Parallel()
	atSizes(t, "rails", func(t *testing.T, server *pgtest.Postgres, size int) {
		socket := filepath.Join(t.TempDir(), "socket")
		valkey := start(t, harness.Command(harness.Tool("rails", "valkey-server"), "--port", "0", "--unixsocket", socket, "--save", ""), nil)
		harness.Must(t, valkey.WaitUntil(func() error { _, err := os.Stat(socket); return err }))
		own := railsEnv(server)
		own["REDIS_URL"] = "unix://" + socket
		env := injected(t, "- {driver: rails, min: 1, max: 15}", size, nil, own)
		serves(t, holdsExactly(t, server, rails("sidekiq"), env, size), size)
	})
}
