package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolbudget/poolbudget/test/harness"
	"github.com/poolbudget/poolbudget/test/harness/kube"
)

// A new user has only the release files. They install both, and adopt an
// application by pasting the commands that scan prints.
func TestFromTheReleaseFilesToAReadyBudget(t *testing.T) {
	const version = "v9.8.7"
	downloads := t.TempDir()
	dist := exec.Command("make", "-C", harness.Path("."), "dist", "VERSION="+version, "PLATFORMS="+runtime.GOOS+"/"+runtime.GOARCH, "DIST="+downloads)
	_, err := harness.Output(dist)
	harness.Must(t, err)
	shell := func(script string) string {
		t.Helper()
		command := cluster.Command("bash", "-euo", "pipefail", "-c", script)
		command.Dir = downloads
		command.Env = append(command.Env, "PATH="+downloads+string(filepath.ListSeparator)+os.Getenv("PATH"))
		output, err := harness.Output(command)
		harness.Must(t, err)
		return output
	}

	shell("sha256sum --check checksums.txt; tar -xzf kubectl-poolbudget_*.tar.gz")
	kube.Says(t, shell("kubectl poolbudget version"), version)
	kube.Says(t, shell("kubectl poolbudget plan -f - < '"+harness.Path("internal/cli/testdata/shop.yaml")+"'"), "190 of 197")
	kube.Says(t, shell("kubectl __complete poolbudget ex"), "explain")

	t.Cleanup(func() { harness.Must(t, cluster.InstallChart()) })
	shell("helm upgrade poolbudget poolbudget-9.8.7.tgz --reuse-values --wait --namespace " + kube.OperatorNamespace)
	kube.Says(t, shell("helm list --namespace "+kube.OperatorNamespace), "poolbudget-9.8.7", version)
	harness.Must(t, cluster.WaitForWebhooks(t.Context()))

	s := cluster.Scope(t)
	s.Kubectl("apply", "-f", harness.Path("internal/cli/testdata/unadopted.yaml"))
	s.WaitRollout("api")
	s.WaitRollout("worker")
	found := shell("kubectl poolbudget scan --max-connections 100 -n " + s.Name + " --budget " + s.Name)
	kube.Says(t, found, "Over the limit")
	if strings.Contains(found, "hunter2") {
		t.Fatalf("a password shows in:\n%s", found)
	}
	commands := regexp.MustCompile(`(?ms)^kubectl (create .*?^EOF|patch .*?^'|poolbudget .*?)$`).FindAllString(found, -1)
	shell(strings.Join(commands, "\n"))
	s.Kubectl("patch", "databasebudget", s.Name, "--type=merge", `--patch={"spec":{"mode":"Enforce"}}`)
	s.Kubectl("rollout", "restart", "deployment/api", "deployment/worker")
	s.WaitRollout("api")
	s.WaitRollout("worker")
	s.WaitPlan("Deployment api 5×12", "CronJob report 1×4", "Deployment worker 3×5")
	s.WaitCondition("Ready", metav1.ConditionTrue)
	kube.Says(t, shell(commands[len(commands)-1]), "is Ready")
}
