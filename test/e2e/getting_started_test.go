package e2e

import (
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/poolbudget/poolbudget/test/harness"
	"github.com/poolbudget/poolbudget/test/harness/kube"
	"github.com/poolbudget/poolbudget/test/harness/pgtest"
)

var (
	// pageStep is a block of commands, and the output that a page shows right after it, if any.
	pageStep = regexp.MustCompile("(?s)```sh\n(.*?)```(?:\n\n```text\n(.*?)```)?")
	// Times and pods' names differ from run to run, and so does the room that each pod found when it started.
	varying = regexp.MustCompile(`\b(\d+[ms])+\b|api-\S+ +ready +\d+ +\d+|\d+ open, \d+ active`)
)

func stable(output string) string {
	return strings.Join(strings.Fields(varying.ReplaceAllString(output, "…")), " ")
}

func TestGettingStarted(t *testing.T) {
	db := pgtest.Start(t, pgtest.Options{HBA: []string{"host all poolbudget all scram-sha-256"}})
	s := cluster.NamedScope(t, "shop")
	restoreOperatorAfter(t)
	t.Cleanup(func() {
		s.Kubectl("delete", "--ignore-not-found", "databasebudget/orders")
		s.Kubectl("delete", "--ignore-not-found", "--namespace", kube.OperatorNamespace, "secret/orders-monitor")
	})
	s.Deploy(kube.App{Name: "api", Replicas: 3, URL: db.URL(pgtest.App), Env: map[string]string{"POOL_SIZE": "20", "EVERY": "1h"}})
	s.Deploy(kube.App{Name: "worker", Replicas: 1, URL: db.URL(pgtest.App), Env: map[string]string{"POOL_SIZE": "10", "EVERY": "1h"}})
	_, err := cluster.Helm("uninstall", "poolbudget", "--namespace", kube.OperatorNamespace, "--wait")
	harness.Must(t, err)
	stopAPI, stopWorker := callers(t, s.Pods("api")[0].Status.PodIP, 6), callers(t, s.Pods("worker")[0].Status.PodIP, 2)

	clone, password := t.TempDir(), rand.Text()
	harness.Must(t, os.Symlink(harness.Path("charts"), filepath.Join(clone, "charts")))
	path := []string{harness.Path("bin"), filepath.Dir(harness.Tool("helm", "helm")), filepath.Dir(harness.Tool("kubernetes", "kubectl")), filepath.Dir(db.Program("psql")), os.Getenv("PATH")}
	run := func(script, shown string) error {
		command := cluster.Command("bash", "-euo", "pipefail", "-c", script)
		command.Dir = clone
		command.Env = append(command.Env, "PATH="+strings.Join(path, string(filepath.ListSeparator)), "IMAGE=poolbudget", "TAG=dev",
			fmt.Sprintf("SERVER=%s:%d/postgres", db.Host, db.Port), "ADMIN_URL="+db.URL(pgtest.Superuser), "PASSWORD="+password)
		output, err := harness.Output(command)
		if refused := strings.HasPrefix(shown, "Error"); err != nil && !refused {
			return err
		} else if err != nil {
			_, output, _ = strings.Cut(err.Error(), "exit status 1\n")
		}
		if shown != "" && stable(output) != stable(shown) {
			return fmt.Errorf("%sprinted:\n%s\nThe page shows:\n%s", script, output, shown)
		}
		return nil
	}

	// What comes before the steps needs a registry, and is what "make e2e" has done.
	_, steps, _ := strings.Cut(harness.Read(t, "docs/getting-started.md"), "\n## ")
	for _, step := range pageStep.FindAllStringSubmatch(steps, -1) {
		script, shown := step[1], step[2]
		if strings.Contains(script, "rollout restart") {
			t.Log(stopAPI(), stopWorker())
		}
		if strings.HasPrefix(script, "kubectl poolbudget") { // It only reads, so it can be asked until the operator has caught up.
			harness.Eventually(t, func() error { return run(script, shown) })
		} else {
			harness.Must(t, run(script, shown))
		}
	}

	const revisions = `--output=jsonpath={.items[*].metadata.annotations.deployment\.kubernetes\.io/revision}`
	harness.Must(t, harness.Equal("revisions", s.Kubectl("get", "deployments", revisions), "2 2"))
	harness.Must(t, harness.Equal("refused connections", db.Refusals(), 0))
}
