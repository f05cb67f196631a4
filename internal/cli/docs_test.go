package cli_test

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"testing/fstest"

	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/poolbudget/poolbudget/internal/cli"
	"github.com/poolbudget/poolbudget/test/harness"
)

// TestMain lets a shell script run this binary as the plugin.
func TestMain(m *testing.M) {
	if filepath.Base(os.Args[0]) == "kubectl-poolbudget" {
		os.Exit(cli.Run(context.Background(), os.Args[1:], genericiooptions.IOStreams{In: os.Stdin, Out: os.Stdout, ErrOut: os.Stderr}))
	}
	m.Run()
}

func TestTheDocsShowRealOutput(t *testing.T) {
	t.Chdir(harness.Path("."))
	session := regexp.MustCompile("(?s)\n\\$ kubectl poolbudget (plan [^\n]*)\n(.*?)```")
	for _, path := range []string{"README.md", "docs/cli.md"} {
		sessions := session.FindAllStringSubmatch(file(t, path), -1)
		if sessions == nil {
			t.Errorf("%s shows no plan", path)
		}
		for _, shown := range sessions {
			if got := run(t, "", strings.Fields(shown[1])...); strings.TrimSpace(got.out) != strings.TrimSpace(shown[2]) {
				t.Errorf("%s should show:\n%s%s", path, got.out, got.errOut)
			}
		}
	}
}

func TestTheCIRecipe(t *testing.T) {
	recipe := harness.Sample(t, "docs/cli.md", "sh", "tee plan.md")
	self, err := os.Executable()
	harness.Must(t, err)
	for maxConnections, want := range map[string]int{"200": cli.ExitOK, "100": cli.ExitDoesNotFit} {
		folder := t.TempDir()
		budget, workloads, _ := strings.Cut(shop(t, "200", maxConnections), "---\n")
		harness.Must(t, os.CopyFS(folder, fstest.MapFS{
			"budget.yaml":               {Data: []byte(budget)},
			"chart/Chart.yaml":          {Data: []byte("{apiVersion: v2, name: shop, version: 1.0.0}")},
			"chart/templates/shop.yaml": {Data: []byte(strings.ReplaceAll(workloads, "  namespace: shop\n", ""))},
		}))
		harness.Must(t, os.Symlink(self, filepath.Join(folder, "kubectl-poolbudget")))

		command := exec.Command("bash", "-c", recipe)
		command.Dir = folder
		command.Env = append(os.Environ(), "PATH="+folder+":"+filepath.Dir(harness.Tool("helm", "helm"))+":"+os.Getenv("PATH"))
		output, _ := command.CombinedOutput()
		if plan := file(t, filepath.Join(folder, "plan.md")); command.ProcessState.ExitCode() != want || !strings.Contains(plan, "| Deployment shop/api | 25 |") {
			t.Errorf("maxConnections %s: %s, want exit %d:\n%s", maxConnections, command.ProcessState, want, output)
		}
	}
}
