package clients

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/poolbudget/poolbudget/test/harness"
	"github.com/poolbudget/poolbudget/test/harness/pgtest"
)

// kind is a library, and whether its pool opens all its connections at the start.
type kind struct {
	library string
	eager   bool
}

func (k kind) String() string {
	return k.library + map[bool]string{false: ", lazy", true: ", eager"}[k.eager]
}

func kinds() (all []kind) {
	for _, library := range []string{"pgxpool", "HikariCP", "node-postgres", "SQLAlchemy"} {
		all = append(all, kind{library, false}, kind{library, true})
	}
	return all
}

// service is a real pool under a role of its own.
type service struct {
	kind
	role string
	// request borrows a connection, runs a statement, and keeps the connection for the pause.
	request func(statement string, pause time.Duration) error
}

var roles atomic.Int64

// startServices starts one of each kind, and returns once their pools are ready. pgxpool's health check reverses the order of its connections.
func startServices(t testing.TB, server *pgtest.Postgres, healthCheck time.Duration, size func(kind) int) (services []*service) {
	for _, k := range kinds() {
		s := &service{kind: k, role: fmt.Sprint("service_", roles.Add(1))}
		server.Exec("CREATE ROLE " + s.role + " LOGIN")
		if services = append(services, s); k.library == "pgxpool" {
			s.startPgxpool(t, server, healthCheck, size(k))
		} else {
			s.startProgram(t, server, size(k))
		}
	}
	for _, s := range services {
		harness.Must(t, s.request("SELECT 0", 0))
		if s.eager {
			harness.Eventually(t, func() error {
				return harness.Equal("connections of "+s.String(), server.Connections(s.role), size(s.kind))
			})
		}
	}
	return services
}

func (s *service) startPgxpool(t testing.TB, server *pgtest.Postgres, healthCheck time.Duration, size int) {
	url := fmt.Sprintf("%s&pool_max_conns=%d&pool_health_check_period=%s", server.URL(s.role), size, healthCheck)
	if s.eager {
		url += fmt.Sprintf("&pool_min_conns=%d", size)
	}
	pool, err := pgxpool.New(context.Background(), url)
	harness.Must(t, err)
	t.Cleanup(pool.Close)
	s.request = func(statement string, pause time.Duration) error {
		return pool.AcquireFunc(t.Context(), func(connection *pgxpool.Conn) error {
			_, err := connection.Exec(t.Context(), statement)
			time.Sleep(pause)
			return err
		})
	}
}

// startProgram runs one that reads lines of "NUMBER PAUSE_MS STATEMENT", and prints each number once it has returned the connection.
func (s *service) startProgram(t testing.TB, server *pgtest.Postgres, size int) {
	var command *exec.Cmd
	switch s.library {
	case "HikariCP":
		command = java("Requests.java")
	case "SQLAlchemy":
		command = harness.Command(harness.Tool("sqlalchemy", "python"), "sqlalchemy_requests.py")
	default:
		// A module that is given as text finds its imports from the working folder.
		command = harness.Command(harness.Tool("node-postgres", "node"), "--input-type=module-typescript", "--eval", harness.Read(t, "test/clients/requests.mts"))
		command.Dir = harness.Group("node-postgres")
	}
	command.Env = []string{
		"DB_POOL=" + strconv.Itoa(size), "EAGER=" + strconv.FormatBool(s.eager), "DATABASE_URL=" + server.URL(s.role),
		fmt.Sprintf("JDBC_URL=jdbc:postgresql://%s:%d/postgres?sslmode=disable&user=%s", server.Host, server.Port, s.role),
	}
	command.Stderr = os.Stderr
	input, err := command.StdinPipe()
	harness.Must(t, err)
	output, err := command.StdoutPipe()
	harness.Must(t, err)
	harness.Must(t, command.Start())

	var sent atomic.Int64
	var waiting sync.Map
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		for lines := bufio.NewScanner(output); lines.Scan(); {
			if done, found := waiting.LoadAndDelete(strings.TrimSpace(lines.Text())); found {
				close(done.(chan struct{}))
			}
		}
	}()
	t.Cleanup(func() {
		_ = command.Process.Kill() // It may have ended.
		<-ended
		_ = command.Wait() // It was killed.
	})
	s.request = func(statement string, pause time.Duration) error {
		number, done := fmt.Sprint(sent.Add(1)), make(chan struct{})
		waiting.Store(number, done)
		if _, err := fmt.Fprintln(input, number, pause.Milliseconds(), statement); err != nil {
			return err
		}
		select {
		case <-done:
			return nil
		case <-ended:
			return fmt.Errorf("%s has ended", s)
		case <-time.After(harness.Timeout):
			return fmt.Errorf("%s does not answer", s)
		}
	}
}
