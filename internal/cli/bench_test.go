package cli_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/cli"
	"github.com/poolbudget/poolbudget/internal/observe/history"
	"github.com/poolbudget/poolbudget/internal/workload"
	"github.com/poolbudget/poolbudget/test/harness"
)

const (
	// workloadsInABudget is below the most that one budget holds.
	workloadsInABudget = 2000

	benchmarkBudget = `---
apiVersion: poolbudget.io/v1alpha1
kind: DatabaseBudget
metadata:
  name: server-%d
spec:
  maxConnections: 100000
  namespaceSelector: {}
  connection: {secretRef: {namespace: poolbudget-system, name: login}}
status:
  history: {namespace: poolbudget-system, name: history}
`

	// benchmarkDeclaration and benchmarkClaim are the two ways for a workload to join.
	benchmarkDeclaration = `
        poolbudget.io/budget: server-%[3]d
      annotations:
        poolbudget.io/pools: |
          - {driver: hikari, min: 2, max: %[4]d, user: app_%[1]d}`
	benchmarkClaim = `---
apiVersion: poolbudget.io/v1alpha1
kind: PoolClaim
metadata:
  name: app-%[1]d
  namespace: team-%[2]d
spec:
  budget: server-%[3]d
  selector:
    matchLabels:
      app.kubernetes.io/name: app-%[1]d
  pools:
    - {driver: hikari, min: 2, max: %[4]d, user: app_%[1]d}
`

	// benchmarkWorkload is what a chart renders: a Deployment and its autoscaler.
	benchmarkWorkload = `---
# Source: app/templates/deployment.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: app-%[1]d
  namespace: team-%[2]d
  labels:
    app.kubernetes.io/name: app-%[1]d
    app.kubernetes.io/version: "1.16.0"
    app.kubernetes.io/managed-by: Helm
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: app-%[1]d
  template:
    metadata:
      labels:
        app.kubernetes.io/name: app-%[1]d` + benchmarkDeclaration + `
    spec:
      serviceAccountName: app-%[1]d
      containers:
        - name: app
          image: "registry.example/app-%[1]d:1.16.0"
          imagePullPolicy: IfNotPresent
          env:
            - name: SPRING_DATASOURCE_URL
              value: jdbc:postgresql://db/app
            - name: SPRING_DATASOURCE_PASSWORD
              valueFrom:
                secretKeyRef:
                  name: app-%[1]d
                  key: password
          ports:
            - name: http
              containerPort: 8080
          readinessProbe:
            httpGet:
              path: /ready
              port: http
          resources:
            requests:
              cpu: 100m
              memory: 512Mi
---
# Source: app/templates/hpa.yaml
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: app-%[1]d
  namespace: team-%[2]d
spec:
  scaleTargetRef:
    apiVersion: apps/v1
    kind: Deployment
    name: app-%[1]d
  minReplicas: 2
  maxReplicas: %[5]d
`
)

var unjoinedWorkload = strings.Replace(benchmarkWorkload, benchmarkDeclaration, "", 1)

// repeated is a workload many times over in 50 namespaces, with the budgets that hold so many.
func repeated(workloads int, format string) string {
	var text strings.Builder
	for i := range workloads {
		if i%workloadsInABudget == 0 {
			fmt.Fprintf(&text, benchmarkBudget, i/workloadsInABudget)
		}
		fmt.Fprintf(&text, format, i, i%50, i/workloadsInABudget, 5+i%20, 2+i%9)
	}
	return text.String()
}

// atTwoSizes runs a benchmark with so many workloads, and with ten times that.
func atTwoSizes(b *testing.B, name string, usual int, measure func(b *testing.B, workloads int)) {
	for _, workloads := range []int{usual, 10 * usual} {
		b.Run(fmt.Sprint(name, "=", workloads), func(b *testing.B) { measure(b, workloads) })
	}
}

// timeCommand runs a whole command, whose JSON must have a key once for each workload.
func timeCommand(b *testing.B, workloads int, key, stdin string, args ...string) {
	b.ReportAllocs()
	for b.Loop() {
		got := run(b, stdin, append(args, "-o", "json")...)
		if found := strings.Count(got.out, key); got.code != cli.ExitOK || found != workloads {
			b.Fatalf("exit code %d with %d workloads: %s", got.code, found, got.errOut)
		}
	}
}

func BenchmarkPlanCommand(b *testing.B) {
	plan := func(format string) func(*testing.B, int) {
		return func(b *testing.B, workloads int) {
			timeCommand(b, workloads, `"peakPods"`, repeated(workloads, format), "plan", "-f", "-")
		}
	}
	atTwoSizes(b, "workloads", 2000, plan(benchmarkWorkload))
	atTwoSizes(b, "claims", 2000, plan(unjoinedWorkload+benchmarkClaim))
}

func BenchmarkScanCommand(b *testing.B) {
	atTwoSizes(b, "workloads", 2000, func(b *testing.B, workloads int) {
		timeCommand(b, workloads, `"evidence"`, repeated(workloads, unjoinedWorkload), "scan", "-f", "-", "--budget", "server-0")
	})
}

// BenchmarkRecommendCommand goes up to the most workloads that a history holds.
func BenchmarkRecommendCommand(b *testing.B) {
	atTwoSizes(b, "workloads", history.MaxWorkloads/10, func(b *testing.B, workloads int) {
		var week history.History
		for hour := 7 * 24; hour >= 0; hour-- {
			samples := map[workload.Ref]history.Sample{}
			for i := range workloads {
				inUse := 1 + (i+hour)%5
				ref := workload.Ref{Kind: "Deployment", Namespace: fmt.Sprint("team-", i%50), Name: fmt.Sprint("app-", i)}
				samples[ref] = history.Sample{Pods: 2, AtLeast: inUse, InUse: inUse, AtMost: inUse, Open: inUse, Total: 2 * inUse}
			}
			week.Record(time.Now().Add(time.Duration(-hour)*time.Hour), time.Hour, samples)
		}
		timeCommand(b, workloads, `"certainty"`, "", "recommend", "server-0", "--kubeconfig", serveCluster(b, repeated(workloads, unjoinedWorkload), &week))
	})
}

// serveCluster stands in for an API server that holds these objects and one history, and returns its kubeconfig.
func serveCluster(b *testing.B, objects string, used *history.History) string {
	lists := map[string][]map[string]any{}
	for _, text := range strings.Split(objects, "---\n")[1:] {
		var object unstructured.Unstructured
		harness.Must(b, yaml.Unmarshal([]byte(text), &object))
		resource := strings.ToLower(object.GetKind()) + "s"
		lists[resource] = append(lists[resource], object.Object)
	}
	checkpoint, err := used.Encode()
	harness.Must(b, err)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var answer any = map[string]any{"apiVersion": v1alpha1.GroupVersion.String(), "kind": "List", "items": lists[path.Base(r.URL.Path)]}
		if path.Base(r.URL.Path) == "history" {
			answer = corev1.ConfigMap{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "ConfigMap"}, BinaryData: map[string][]byte{history.Key: checkpoint}}
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(answer) // the command fails on half an answer
	}))
	b.Cleanup(server.Close)
	kubeconfig := filepath.Join(b.TempDir(), "kubeconfig")
	const text = "{current-context: bench, contexts: [{name: bench, context: {cluster: bench}}], clusters: [{name: bench, cluster: {server: %q}}]}"
	harness.Must(b, os.WriteFile(kubeconfig, fmt.Appendf(nil, text, server.URL), 0o600))
	return kubeconfig
}
