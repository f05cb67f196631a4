//go:build linux && !race

package main

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/poolbudget/poolbudget/internal/cli"
)

const asPlugin = "RUN_AS_PLUGIN"

func TestMain(m *testing.M) {
	if os.Getenv(asPlugin) != "" {
		main()
	}
	os.Exit(m.Run())
}

func TestInputThatWouldTakeGigabytesIsRefusedWithinOne(t *testing.T) {
	var input strings.Builder
	for i := range 2000 {
		fmt.Fprintf(&input, "---\n"+`{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "p%d"}, "spec": {"containers": [%s{}]}}`+"\n", i, strings.Repeat("{},", 3000))
	}
	plugin := exec.CommandContext(t.Context(), os.Args[0], "plan", "-f", "-")
	plugin.Env, plugin.Stdin = []string{asPlugin + "=1"}, strings.NewReader(input.String())
	output, _ := plugin.CombinedOutput()
	if code := plugin.ProcessState.ExitCode(); code != cli.ExitError || !strings.Contains(string(output), "GOMEMLIMIT") {
		t.Fatalf("exit code %d: %.300s", code, output)
	}
	if kibibytes := plugin.ProcessState.SysUsage().(*syscall.Rusage).Maxrss; kibibytes > 1<<20 {
		t.Errorf("it took %d MiB", kibibytes>>10)
	}
}
