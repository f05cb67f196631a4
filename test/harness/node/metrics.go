package node

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/poolbudget/poolbudget/test/harness"
)

const externalMetrics = "external.metrics.k8s.io"

// Metrics is an external metrics server for the real HPA controller. A cluster has one at a time.
type Metrics struct {
	// values holds what each autoscaler is told, and asked when it last was.
	values, asked sync.Map
}

// ServeMetrics serves until the test ends.
func (n *Node) ServeMetrics(t testing.TB) *Metrics {
	t.Helper()
	m, routes, address := &Metrics{}, http.NewServeMux(), os.Getenv("POOLBUDGET_NODE")
	const version = externalMetrics + "/v1beta1"
	answer := func(w http.ResponseWriter, body map[string]any) {
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(body) // the API server asks again
	}
	routes.HandleFunc("/apis/"+version, func(w http.ResponseWriter, _ *http.Request) {
		answer(w, map[string]any{"apiVersion": "v1", "kind": "APIResourceList", "groupVersion": version, "resources": []any{
			map[string]any{"name": "demand", "namespaced": true, "kind": "ExternalMetricValueList", "verbs": []string{"get"}},
		}})
	})
	routes.HandleFunc("/apis/"+version+"/namespaces/{namespace}/{metric}", func(w http.ResponseWriter, r *http.Request) {
		value, _ := m.values.LoadOrStore(r.PathValue("namespace")+"/"+r.PathValue("metric"), 0)
		m.asked.Store(r.PathValue("namespace")+"/"+r.PathValue("metric"), time.Now())
		answer(w, map[string]any{"apiVersion": version, "kind": "ExternalMetricValueList", "items": []any{
			map[string]any{"metricName": r.PathValue("metric"), "value": fmt.Sprint(value)},
		}})
	})
	listener, err := net.Listen("tcp", net.JoinHostPort(address, "0"))
	harness.Must(t, err)
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: routes, ReadHeaderTimeout: harness.Timeout}}
	server.StartTLS()
	t.Cleanup(server.Close)

	const service = "apiservice/v1beta1." + externalMetrics
	t.Cleanup(func() {
		_, err := n.Kubectl("delete", service)
		harness.Must(t, err)
	})
	n.Scope(t).Apply(fmt.Sprintf(`
{apiVersion: v1, kind: Service, metadata: {name: metrics}, spec: {ports: [{port: 443}]}}
---
{apiVersion: discovery.k8s.io/v1, kind: EndpointSlice, metadata: {name: metrics, labels: {kubernetes.io/service-name: metrics}},
 addressType: IPv4, endpoints: [{addresses: [%s]}], ports: [{name: "", port: %d}]}
---
# Kubernetes 1.30 reads only this.
{apiVersion: v1, kind: Endpoints, metadata: {name: metrics}, subsets: [{addresses: [{ip: %[1]s}], ports: [{port: %[2]d}]}]}
---
{apiVersion: apiregistration.k8s.io/v1, kind: APIService, metadata: {name: v1beta1.%[3]s}, spec: {group: %[3]s, version: v1beta1,
 service: {namespace: $SCOPE, name: metrics}, insecureSkipTLSVerify: true, groupPriorityMinimum: 100, versionPriority: 100}}`,
		address, listener.Addr().(*net.TCPAddr).Port, externalMetrics))
	_, err = n.Kubectl("wait", "--for=condition=Available", service, "--timeout="+harness.Timeout.String())
	harness.Must(t, err)
	return m
}

// Want makes a Deployment's Autoscaler want so many replicas, within its range.
func (m *Metrics) Want(namespace, name string, replicas int) {
	m.values.Store(namespace+"/"+name, replicas)
}

// AskedSince reports whether a Deployment's Autoscaler has read its metric after a time.
func (m *Metrics) AskedSince(namespace, name string, since time.Time) bool {
	last, asked := m.asked.Load(namespace + "/" + name)
	return asked && last.(time.Time).After(since)
}

// Autoscaler is an HPA that follows Want. It scales up at Kubernetes' default pace, and down at once.
func Autoscaler(name string, minReplicas, maxReplicas int) string {
	return fmt.Sprintf(`{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: %s}, spec: {
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: %[1]s}, minReplicas: %d, maxReplicas: %d,
  metrics: [{type: External, external: {metric: {name: %[1]s}, target: {type: AverageValue, averageValue: "1"}}}],
  behavior: {scaleDown: {stabilizationWindowSeconds: 0}}}}`, name, minReplicas, maxReplicas)
}
