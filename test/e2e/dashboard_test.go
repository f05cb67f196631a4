package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/test/harness"
	"github.com/poolbudget/poolbudget/test/harness/kube"
	"github.com/poolbudget/poolbudget/test/harness/pgtest"
)

// startPrometheus scrapes every replica of the operator, and returns its own URL.
func startPrometheus(t *testing.T) string {
	t.Helper()
	pods, err := cluster.OperatorPods(t.Context())
	harness.Must(t, err)
	var targets []string
	for _, pod := range pods {
		targets = append(targets, pod.Status.PodIP+":8080")
	}
	folder, address := t.TempDir(), fmt.Sprint("127.0.0.1:", harness.FreePort())
	config := filepath.Join(folder, "prometheus.yaml")
	harness.Must(t, os.WriteFile(config, fmt.Appendf(nil,
		"scrape_configs: [{job_name: poolbudget, scrape_interval: 1s, static_configs: [{targets: [%s]}]}]",
		`"`+strings.Join(targets, `", "`)+`"`), 0o600))
	process, err := harness.Start(harness.Command(harness.Tool("prometheus", "prometheus"),
		"--config.file="+config, "--storage.tsdb.path="+filepath.Join(folder, "data"), "--web.listen-address="+address), filepath.Join(folder, "log"))
	harness.Must(t, err)
	t.Cleanup(func() { process.Stop(syscall.SIGKILL) })
	return "http://" + address
}

var sampleWithANumber = regexp.MustCompile(`=> [0-9]`)

func TestEveryDashboardQueryHasData(t *testing.T) {
	t.Parallel()
	prometheus := startPrometheus(t)
	p := startPooled(t)
	p.Monitor(p.db)
	p.Apply(p.PoolerSample("kind: DatabaseBudget") + "  " + strings.TrimPrefix(kube.ConnectionSpec, "\n"))
	// One panel lists the conditions that are not True, so the budget misstates the server's reserve.
	p.Kubectl("patch", "databasebudget", p.Name, "--type=merge", "--patch", `{"spec":{"reserves":{"superuser":2}}}`)
	p.WaitCondition(v1alpha1.ConditionServerObserved, metav1.ConditionFalse, v1alpha1.ReasonLimitsDiffer)
	p.saturate()
	hasData := func(query string) error {
		query = strings.NewReplacer("$budget", p.Name, "$__rate_interval", "5m").Replace(query)
		result, err := harness.Output(exec.Command(harness.Tool("prometheus", "promtool"), "query", "instant", prometheus, query))
		return errors.Join(err, harness.Equal("data for "+query, sampleWithANumber.MatchString(result), true))
	}
	// A rate needs a sample from before the grant.
	harness.Eventually(t, func() error { return hasData(`poolbudget_capacity_connections{budget="$budget"}`) })
	p.Deploy(kube.App{Name: "direct", Replicas: 1, Pools: kube.Pool(2, 2), URL: p.db.URL(pgtest.App)})

	text := harness.Read(t, "charts/poolbudget/monitoring/dashboard.json")
	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	harness.Must(t, json.Unmarshal([]byte(text), &dashboard))
	queries := 0
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			queries++
			harness.Eventually(t, func() error { return hasData(target.Expr) })
		}
	}
	harness.Must(t, harness.Equal("queries run", queries, strings.Count(text, `"expr"`)))
	harness.Eventually(t, func() error {
		return hasData(`poolbudget_advice{budget="$budget", code="QueueFromHoldTime"} > 0`)
	})
}
