// Package starved tests the operator on a machine that is short of CPU. "make starved" runs it, and CI does not.
package starved

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"syscall"
	"testing"
	"time"

	"github.com/poolbudget/poolbudget/test/harness"
)

var (
	load = flag.Int("load", 0, "The number of busy threads beside the cluster.")
	burn = flag.Int("burn", 0, "Run no test, but keep so many threads busy.")
)

const (
	// recovery bounds each wait under load.
	recovery = 5 * time.Minute
	// longestBurn is longer than a test's waits together.
	longestBurn = 20 * time.Minute
	// A kernel may share the CPUs among sessions first, and the real node is a session of its own.
	// Burners that were all in the test's session would then take only half from it.
	threadsPerSession = 5
)

func TestMain(m *testing.M) {
	if flag.Parse(); *burn == 0 {
		m.Run()
		return
	}
	runtime.GOMAXPROCS(*burn)
	end := time.Now().Add(longestBurn)
	spin := func() {
		for time.Now().Before(end) {
			continue
		}
	}
	for range *burn - 1 {
		go spin()
	}
	spin()
}

// starve keeps the CPUs busy until the test ends. The burners also die with the test binary.
func starve(t *testing.T) {
	t.Helper()
	self, err := os.Executable()
	harness.Must(t, err)
	for left := *load; left > 0; left -= threadsPerSession {
		command := harness.Command(self, fmt.Sprint("-burn=", min(left, threadsPerSession)))
		command.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
		burner, err := harness.Start(command, filepath.Join(t.TempDir(), "burner.log"))
		harness.Must(t, err)
		t.Cleanup(func() {
			if burner.Signal(syscall.Signal(0)) != nil {
				t.Errorf("a burner ended before the test did: %s", burner.Log())
			}
			burner.Stop(syscall.SIGKILL)
		})
	}
	t.Logf("%d busy threads share %d CPUs with the cluster", *load, runtime.NumCPU())
}
