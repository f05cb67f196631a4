// Package monitoring_test checks the chart's alerts, and that the manual lists all that the operator reports.
package monitoring_test

import (
	"go/constant"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/yaml"

	"github.com/poolbudget/poolbudget/controllers/exporter"
	"github.com/poolbudget/poolbudget/internal/observe/advice"
	"github.com/poolbudget/poolbudget/test/harness"
	"github.com/poolbudget/poolbudget/test/harness/kube"
)

const (
	alerts    = "charts/poolbudget/monitoring/alerts.yaml"
	dashboard = "charts/poolbudget/monitoring/dashboard.json"
)

func find(pattern, text string) (found []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	return found
}

func metricNames() (names []string) {
	descriptions := make(chan *prometheus.Desc, 100)
	exporter.Collector{}.Describe(descriptions)
	close(descriptions)
	for description := range descriptions {
		names = append(names, find(`"(poolbudget_\w+)"`, description.String())...)
	}
	return names
}

// reasonsOf is the value of each Reason and Condition constant that these packages export, as the compiler has them.
func reasonsOf(t *testing.T, packages ...string) (values []string) {
	t.Helper()
	compiled := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) {
		file, err := harness.Output(exec.Command("go", "list", "-export", "-f={{.Export}}", path))
		if err != nil {
			return nil, err
		}
		return os.Open(file)
	})
	for _, path := range packages {
		imported, err := compiled.Import("github.com/poolbudget/poolbudget/" + path)
		harness.Must(t, err)
		before := len(values)
		for _, name := range imported.Scope().Names() {
			if c, ok := imported.Scope().Lookup(name).(*types.Const); ok && (strings.HasPrefix(name, "Reason") || strings.HasPrefix(name, "Condition")) {
				values = append(values, constant.StringVal(c.Val()))
			}
		}
		if len(values) == before {
			t.Errorf("%s exports no reason", path)
		}
	}
	return values
}

func TestAlerts(t *testing.T) {
	_, err := harness.Output(exec.Command(harness.Tool("prometheus", "promtool"), "test", "rules", "alerts_test.yaml"))
	harness.Must(t, err)
	kube.Says(t, harness.Read(t, "test/monitoring/alerts_test.yaml"), find(`alert: (\w+)`, harness.Read(t, alerts))...)
	kube.Says(t, strings.Join(metricNames(), " "), find(`(poolbudget_\w+)`, harness.Read(t, alerts))...)
}

func TestTheManualListsEverything(t *testing.T) {
	names := append(metricNames(), find(`alert: (\w+)`, harness.Read(t, alerts))...)
	names = append(names, advice.Codes...)
	names = append(names, reasonsOf(t, "api/v1alpha1", "controllers/certificate")...)
	// The reasons of events and refusals.
	names = append(names, reasonsOf(t, "internal/explain")...)

	manual := harness.Read(t, "docs/status.md")
	for _, name := range names {
		if !strings.Contains(manual, "`"+name+"`") {
			t.Errorf("docs/status.md does not mention %s", name)
		}
	}
}

func TestTheChartOffersMonitoring(t *testing.T) {
	render := func(flags ...string) map[string]*unstructured.Unstructured {
		text, err := harness.Output(exec.Command(harness.Tool("helm", "helm"),
			append([]string{"template", "poolbudget", harness.Path("charts/poolbudget"), "--kube-version=1.30.0"}, flags...)...))
		harness.Must(t, err)
		objects, err := kube.Decode(text)
		harness.Must(t, err)
		byName := map[string]*unstructured.Unstructured{}
		for _, object := range objects {
			byName[object.GetKind()+"/"+object.GetName()] = object
		}
		return byName
	}
	on := render("--set=monitoring.serviceMonitor.enabled=true,monitoring.prometheusRule.enabled=true,monitoring.dashboard.enabled=true",
		"--set=monitoring.prometheusRule.labels.release=metrics")
	harness.Must(t, harness.Equal("objects that are off by default", len(on)-len(render()), 3))

	selector, _, err := unstructured.NestedStringMap(on["ServiceMonitor/poolbudget"].Object, "spec", "selector", "matchLabels")
	harness.Must(t, err)
	for name, want := range map[string]bool{"Service/poolbudget-metrics": true, "Service/poolbudget-webhook": false} {
		harness.Must(t, harness.Equal("selects "+name, labels.SelectorFromSet(selector).Matches(labels.Set(on[name].GetLabels())), want))
	}

	var rules any
	harness.Must(t, yaml.Unmarshal([]byte(harness.Read(t, alerts)), &rules))
	if rule := on["PrometheusRule/poolbudget"]; !reflect.DeepEqual(rule.Object["spec"], rules) || rule.GetLabels()["release"] != "metrics" {
		t.Errorf("got %v", rule)
	}
	board, _, err := unstructured.NestedString(on["ConfigMap/poolbudget-dashboard"].Object, "data", "poolbudget.json")
	harness.Must(t, err)
	harness.Must(t, harness.Equal("the dashboard", strings.TrimSpace(board), strings.TrimSpace(harness.Read(t, dashboard))))
}
