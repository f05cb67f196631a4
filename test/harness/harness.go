// Package harness runs real programs for tests, and waits on conditions.
// Its subpackages start databases and clusters.
package harness

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"
)

// Timeout bounds every wait. It is long because tests share few cores.
const Timeout = 2 * time.Minute

var root = sync.OnceValue(func() string {
	module, err := exec.Command("go", "env", "GOMOD").Output()
	if err != nil {
		panic(fmt.Sprintf("finding the repository with go env: %v", err))
	}
	return filepath.Dir(strings.TrimSpace(string(module)))
})

// Path is the absolute path of a file in the repository.
func Path(elements ...string) string { return filepath.Join(root(), filepath.Join(elements...)) }

var groups sync.Map

// Tool is the path of a program in a group of hack/tools.sh, which is installed if need be.
func Tool(group, program string) string { return filepath.Join(Group(group), "bin", program) }

// Group is the folder of a group of hack/tools.sh. No test can go on without its programs, so it panics.
func Group(group string) string {
	if folder, known := groups.Load(group); known {
		return folder.(string)
	}
	output, err := Output(exec.Command(Path("hack/tools.sh"), group))
	if err != nil {
		panic(err)
	}
	groups.Store(group, output)
	return output
}

// Output runs a command and returns what it printed, trimmed. An error holds all of its output.
func Output(command *exec.Cmd) (string, error) {
	var stderr bytes.Buffer
	command.Stderr = &stderr
	stdout, err := command.Output()
	if err != nil {
		err = fmt.Errorf("%s %s: %w\n%s%s", filepath.Base(command.Path), strings.Join(command.Args[1:], " "), err, stdout, &stderr)
	}
	return strings.TrimSpace(string(stdout)), err
}

// Must ends the test on an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Poll calls check until it returns nil, or returns its last error once the time is up.
func Poll(ctx context.Context, timeout time.Duration, check func() error) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	for pause := 20 * time.Millisecond; ; pause = min(2*pause, 250*time.Millisecond) {
		err := check()
		if err == nil {
			return nil
		}
		select {
		case <-ctx.Done():
			return err
		case <-time.After(pause):
		}
	}
}

// Eventually ends the test unless check returns nil within Timeout.
func Eventually(t testing.TB, check func() error) {
	t.Helper()
	Within(t, Timeout, check)
}

// Within ends the test unless check returns nil in time.
func Within(t testing.TB, timeout time.Duration, check func() error) {
	t.Helper()
	// Not the test's context, which has ended by the time that cleanups run.
	if err := Poll(context.Background(), timeout, check); err != nil {
		t.Fatalf("after %s: %v", timeout, err)
	}
}

// Consistently ends the test if check fails at any time during the period.
func Consistently(t testing.TB, period time.Duration, check func() error) {
	t.Helper()
	for end := time.Now().Add(period); time.Now().Before(end); time.Sleep(100 * time.Millisecond) {
		Must(t, check())
	}
}

// Equal is an error unless got is want, for use in checks.
func Equal[T comparable](what string, got, want T) error {
	if got != want {
		return fmt.Errorf("%s: got %v, want %v", what, got, want)
	}
	return nil
}

var lastPort struct {
	sync.Mutex
	offset int
}

// FreePort is a port that nothing listens on. It lies below the kernel's range
// for outgoing connections, so none of those takes it before its server starts.
func FreePort() int {
	const first, perProcess, processes = 10000, 100, 220
	lastPort.Lock()
	defer lastPort.Unlock()
	for range perProcess * processes {
		lastPort.offset++
		port := first + (os.Getpid()%processes*perProcess+lastPort.offset)%(perProcess*processes)
		if listener, err := net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", port)); err == nil && listener.Close() == nil {
			return port
		}
	}
	panic("no free port")
}
