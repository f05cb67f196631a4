package integration

import (
	"regexp"
	"strings"
	"testing"

	"github.com/poolbudget/poolbudget/internal/cli"
	"github.com/poolbudget/poolbudget/test/harness"
)

func TestPastingWhatScanPrints(t *testing.T) {
	t.Parallel()
	s := cluster.Scope(t)
	s.Kubectl("apply", "-f", harness.Path("internal/cli/testdata/unadopted.yaml"))
	s.WaitRollout("api")
	s.WaitRollout("worker")
	pasteable := regexp.MustCompile(`(?ms)^kubectl (create .*?^EOF|patch .*?^')$`)
	scanAndPaste := func(phrases ...string) {
		t.Helper()
		found := plugin(t, "", "scan", "-n", s.Name, "--budget", s.Name)
		harness.Must(t, found.has(cli.ExitOK, phrases...))
		_, err := harness.Output(cluster.Command("bash", "-euc", strings.Join(pasteable.FindAllString(found.text, -1), "\n")))
		harness.Must(t, err)
	}
	scanAndPaste("Over the limit", "mode: Observe", "kind: PoolClaim", "These fit")
	s.WaitPlan("Deployment api 5×12", "CronJob report 1×4", "Deployment worker 3×5")

	// A second scan finds only what is new, and leaves the budget as it is.
	s.Kubectl("patch", "databasebudget", s.Name, "--type=merge", `--patch={"spec":{"mode":"Warn","maxConnections":300}}`)
	before := s.Kubectl("get", "databasebudget", s.Name, "--output=jsonpath={.spec}")
	s.Kubectl("run", "console", "--image=busybox:test", "--env=DATABASE_URL=postgres://db/shop", "--env=DB_POOL=6")
	scanAndPaste("Found 1 likely", "Pod "+s.Name+"/console", "Already in the budget 134", "which is in Warn")
	harness.Must(t, harness.Equal("the budget's spec", s.Kubectl("get", "databasebudget", s.Name, "--output=jsonpath={.spec}"), before))
	s.WaitPlan("Deployment api 5×20", "Pod console 1×6", "CronJob report 1×4", "Deployment worker 3×5")
}

func TestAdmissionWarnsOfContradictions(t *testing.T) {
	t.Parallel()
	s := cluster.Scope(t)
	s.Kubectl("create", "deployment", "jobs", "--image=busybox:test", "--replicas=0", "--", "gunicorn", "--workers=4", "--threads=8")
	s.Kubectl("set", "env", "deployment/jobs", "DATABASE_URL=postgres://db/shop", "DB_POOL=9")
	claim := `{apiVersion: poolbudget.io/v1alpha1, kind: PoolClaim, metadata: {name: jobs}, spec: {budget: ` + s.Name + `, selector: {matchLabels: {app: jobs}}, pools: [{size: 3}]}}`
	warned := func(script string) {
		t.Helper()
		output, err := harness.Output(cluster.Command("bash", "-euc", script+" --namespace "+s.Name+" 2>&1"))
		harness.Must(t, err)
		harness.Must(t, pluginResult{text: output}.has(cli.ExitOK, "DB_POOL sets the size to 9, but size is 3", "starts 4 workers", "starts 8 threads"))
	}
	warned("echo '---\n" + claim + "' | kubectl apply -f -")
	warned("kubectl set env deployment/jobs LOG_LEVEL=debug")
	released, err := harness.Output(cluster.Command("bash", "-euc", "kubectl set image deployment/jobs busybox=busybox:next --namespace "+s.Name+" 2>&1"))
	harness.Must(t, err)
	harness.Must(t, harness.Equal("a new tag is warned of", strings.Contains(released, "Warning"), false))
	warned("kubectl set image deployment/jobs busybox=other:next")
}
