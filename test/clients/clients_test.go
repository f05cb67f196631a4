// Package clients runs real client libraries against PostgreSQL, each in the
// environment that its container would get.
package clients

import (
	"fmt"
	"net/http"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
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

// start runs a program with these variables until the test ends.
func start(t *testing.T, command *exec.Cmd, env map[string]string) *harness.Process {
	t.Helper()
	for name, value := range env {
		command.Env = append(command.Env, name+"="+value)
	}
	process, err := harness.Start(command, filepath.Join(t.TempDir(), "log"))
	harness.Must(t, err)
	t.Cleanup(func() { process.Stop(syscall.SIGKILL) })
	return process
}

// holdsExactly starts a client that wants many more connections, and checks that it gets to its grant and
// stays there. The server refuses it any more, so that an excess shows however brief it is.
func holdsExactly(t *testing.T, server *pgtest.Postgres, command *exec.Cmd, env map[string]string, grant int) *harness.Process {
	t.Helper()
	server.Exec(fmt.Sprintf("ALTER ROLE %s CONNECTION LIMIT %d", pgtest.App, grant))
	client := start(t, command, env)
	harness.Must(t, client.WaitUntil(func() error { return harness.Equal("connections", server.Connections(pgtest.App), grant) }))
	harness.Consistently(t, time.Second, func() error { return harness.Equal("connections", server.Connections(pgtest.App), grant) })
	harness.Must(t, harness.Equal("refused connections", server.Refusals(), 0))
	return client
}

// serves waits until the client has printed "served" more often than it has connections, so that some were used again.
func serves(t *testing.T, client *harness.Process, grant int) {
	t.Helper()
	harness.Must(t, client.WaitUntil(func() error {
		return harness.Equal("requests served", min(strings.Count(client.Log(), "served"), grant+1), grant+1)
	}))
}

// manualEnv is the pool's env for a library, whose client must be sized by the very line that a refusal recommends.
func manualEnv(t *testing.T, name, file string) string {
	t.Helper()
	d, _ := driver.Lookup(name)
	if !strings.Contains(harness.Read(t, "test/clients/"+file), d.Manual.Code) {
		t.Fatalf("%s lacks the line %s", file, d.Manual.Code)
	}
	return d.Manual.Env
}

// atSizes runs a test on a server of its own at the driver's smallest size, and at one that is no library's default.
func atSizes(t *testing.T, name string, test func(t *testing.T, server *pgtest.Postgres, size int)) {
	t.Helper()
	for _, size := range []int{driver.SmallestSize(name), 7} {
		t.Run(fmt.Sprint("size ", size), func(t *testing.T) { test(t, pgtest.Start(t, pgtest.Options{}), size) })
	}
}

// webAddress is where a client is to listen. Until the test ends, it gets more requests there than it has connections.
func webAddress(t *testing.T) string {
	t.Helper()
	const callers = 20
	address := fmt.Sprint("127.0.0.1:", harness.FreePort())
	// Without keep-alive, each request goes to a worker that has a free thread.
	client := &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	get := func() error {
		request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+address, nil)
		response, err := client.Do(request)
		if err != nil {
			return err
		}
		if response.StatusCode != http.StatusOK {
			t.Errorf("a request got %s", response.Status)
		}
		return response.Body.Close()
	}
	var running sync.WaitGroup
	for range callers {
		running.Go(func() {
			for t.Context().Err() == nil && !t.Failed() {
				_ = harness.Poll(t.Context(), harness.Timeout, get) // It fails until the client listens.
			}
		})
	}
	t.Cleanup(running.Wait)
	return address
}

// program is the command that runs a TypeScript or Python file with a group of hack/tools.sh.
func program(t *testing.T, group, file string) *exec.Cmd {
	t.Helper()
	if filepath.Ext(file) == ".py" {
		return harness.Command(harness.Tool(group, "python"), file)
	}
	// A module on standard input finds its imports from the working folder.
	node := harness.Command(harness.Tool(group, "node"), "--input-type=module-typescript")
	node.Stdin, node.Dir = strings.NewReader(harness.Read(t, "test/clients/"+file)), harness.Group(group)
	return node
}

func TestLibrariesObeyTheManualsLine(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name, group, file string
		web               bool
	}{
		{"node-postgres", "node-postgres", "node_postgres.mts", false},
		{"knex", "knex-prisma", "knex.mts", false},
		{"prisma7", "knex-prisma", "prisma.mts", false},
		{"psycopg", "django", "psycopg_threads.py", false},
		{"asyncpg", "django", "asyncpg_tasks.py", false},
		{"django", "django", "django_server.py", true},
	} {
		t.Run(c.name, func(t *testing.T) {
			atSizes(t, c.name, func(t *testing.T, server *pgtest.Postgres, size int) {
				own := map[string]string{
					"DB_POOL": "15", "DATABASE_URL": server.URL(pgtest.App),
					"PGHOST": server.Host, "PGPORT": strconv.Itoa(server.Port), "PGUSER": pgtest.App, "PGDATABASE": "postgres",
				}
				if c.web {
					own["ADDRESS"] = webAddress(t)
				}
				env := injected(t, "- {min: 1, max: 15, env: "+manualEnv(t, c.name, c.file)+"}", size, nil, own)
				serves(t, holdsExactly(t, server, program(t, c.group, c.file), env, size), size)
			})
		})
	}
}

func TestSQLAlchemyWorkersObeyTheirSizeAndOverflow(t *testing.T) {
	t.Parallel()
	const file = "sqlalchemy_workers.py"
	entry := strings.Replace(manualEnv(t, "sqlalchemy", file), "}", ", WEB_CONCURRENCY: $(PROCESSES)}", 1)
	atSizes(t, "sqlalchemy", func(t *testing.T, server *pgtest.Postgres, size int) {
		env := injected(t, "- {min: 1, max: 15, processes: 3, overflow: 1, env: "+entry+"}", size, nil, map[string]string{
			"DATABASE_URL": strings.Replace(server.URL(pgtest.App), "postgres://", "postgresql+psycopg2://", 1),
		})
		grant := 3 * (size + 1)
		serves(t, holdsExactly(t, server, program(t, "sqlalchemy", file), env, grant), grant)
	})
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
				if line := setting.Key + "=" + env[setting.Key] + "\n"; setting.Purpose != driver.Keepalive && !strings.Contains(log, line) {
					t.Errorf("the pool does not run with %s%s", line, harness.Tail(log, 20))
				}
			}
		})
	}
}
