// Package clients runs real client libraries against PostgreSQL, each in the
// environment that its container would get.
package clients

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/driver"
	"github.com/poolbudget/poolbudget/internal/inject"
	"github.com/poolbudget/poolbudget/internal/inject/injecttest"
	"github.com/poolbudget/poolbudget/internal/poolspec"
	"github.com/poolbudget/poolbudget/test/harness"
	"github.com/poolbudget/poolbudget/test/harness/pgtest"
)

// injected is the environment of a container with these variables, once its pool has been granted a size.
func injected(t *testing.T, annotation string, size int, timeouts *v1alpha1.Timeouts, own map[string]string) map[string]string {
	t.Helper()
	pools, err := poolspec.ParsePools(annotation)
	harness.Must(t, err)
	harness.Must(t, inject.CheckPools(pools))
	var container corev1.Container
	for name, value := range own {
		container.Env = append(container.Env, corev1.EnvVar{Name: name, Value: value})
	}
	container.Env, _ = inject.Env(&container, []inject.Target{{Pool: pools[0], Timeouts: timeouts}})
	return injecttest.Resolve(&container, injecttest.Sources{Annotations: injecttest.Sizes(size)})
}

// holdsExactly starts a client that wants many more connections, and checks that it gets to want and stays there.
func holdsExactly(t *testing.T, server *pgtest.Postgres, command *exec.Cmd, env map[string]string, want int) *harness.Process {
	t.Helper()
	for name, value := range env {
		command.Env = append(command.Env, name+"="+value)
	}
	client, err := harness.Start(command, filepath.Join(t.TempDir(), "log"))
	harness.Must(t, err)
	t.Cleanup(func() { client.Stop(syscall.SIGKILL) })
	harness.Must(t, client.WaitUntil(func() error {
		busy := server.Count("SELECT count(*) FROM pg_stat_activity WHERE usename = $1 AND wait_event = 'PgSleep'", pgtest.App)
		return harness.Equal("busy connections", min(busy, want), want)
	}))
	harness.Consistently(t, time.Second, func() error { return harness.Equal("connections", server.Connections(pgtest.App), want) })
	return client
}

// manualSource reads a client, and checks that it is sized by the very line that a refusal recommends.
func manualSource(t *testing.T, name, file string) (source, env string) {
	t.Helper()
	content, err := os.ReadFile(file)
	harness.Must(t, err)
	d, _ := driver.Lookup(name)
	if !strings.Contains(string(content), d.Manual.Code) {
		t.Fatalf("%s lacks the line %s", file, d.Manual.Code)
	}
	return string(content), d.Manual.Env
}

func TestNodePostgresObeysItsSize(t *testing.T) {
	t.Parallel()
	server := pgtest.Start(t, pgtest.Options{})
	source, entry := manualSource(t, "node-postgres", "node_postgres.mts")
	env := injected(t, "- {min: 2, max: 15, env: "+entry+"}", 7, nil, map[string]string{
		"DB_POOL": "15", "PGHOST": server.Host, "PGPORT": strconv.Itoa(server.Port), "PGUSER": pgtest.App, "PGDATABASE": "postgres",
	})
	// A module on standard input finds its imports from the working folder.
	node := harness.Command(harness.Tool("node-postgres", "node"), "--input-type=module-typescript")
	node.Stdin, node.Dir = strings.NewReader(source), harness.Group("node-postgres")
	holdsExactly(t, server, node, env, 7)
}

func TestSQLAlchemyWorkersObeyTheirSizeAndOverflow(t *testing.T) {
	t.Parallel()
	server := pgtest.Start(t, pgtest.Options{})
	_, entry := manualSource(t, "sqlalchemy", "sqlalchemy_workers.py")
	entry = strings.Replace(entry, "}", ", WEB_CONCURRENCY: $(PROCESSES)}", 1)
	env := injected(t, "- {min: 1, max: 15, processes: 3, overflow: 1, env: "+entry+"}", 2, nil, map[string]string{
		"DATABASE_URL": strings.Replace(server.URL(pgtest.App), "postgres://", "postgresql+psycopg2://", 1),
	})
	holdsExactly(t, server, harness.Command(harness.Tool("sqlalchemy", "python"), "sqlalchemy_workers.py"), env, 3*(2+1))
}

// java runs a source file with HikariCP and the driver.
func java(source string) *exec.Cmd {
	jars := filepath.Join(harness.Group("hikari"), "root/usr/share/java")
	return harness.Command(harness.Tool("java", "java"), "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC",
		"--class-path", fmt.Sprintf("%[1]s/HikariCP.jar:%[1]s/slf4j-api.jar:%[1]s/slf4j-nop.jar:%[1]s/postgresql.jar", jars), source)
}

func TestHikariObeysItsSizeAndKeepsTheTimeouts(t *testing.T) {
	t.Parallel()
	timeouts := func(acquire, networkIdle, leakDetection time.Duration) *v1alpha1.Timeouts {
		return &v1alpha1.Timeouts{
			Acquire:       &v1alpha1.Duration{Duration: acquire},
			NetworkIdle:   &v1alpha1.Duration{Duration: networkIdle},
			LeakDetection: &v1alpha1.Duration{Duration: leakDetection},
		}
	}
	for name, budget := range map[string]*v1alpha1.Timeouts{
		"usual":              timeouts(2*time.Second, 15*time.Minute, 20*time.Second),
		"beyond legal range": timeouts(time.Millisecond, time.Second, time.Hour),
	} {
		t.Run(name, func(t *testing.T) {
			server := pgtest.Start(t, pgtest.Options{})
			env := injected(t, "- {min: 4, max: 15, driver: hikari}", 7, budget, map[string]string{
				"JDBC_URL": fmt.Sprintf("jdbc:postgresql://%s:%d/postgres?user=%s", server.Host, server.Port, pgtest.App),
			})
			log := holdsExactly(t, server, java("Hikari.java"), env, 7).Log()

			hikari, _ := driver.Lookup("hikari")
			for _, setting := range hikari.Settings {
				// Debian's HikariCP 2.7 is older than its keepalive.
				if line := setting.Key + "=" + env[setting.Key] + "\n"; setting.Role != driver.Keepalive && !strings.Contains(log, line) {
					t.Errorf("the pool does not run with %s%s", line, harness.Tail(log, 20))
				}
			}
		})
	}
}
