// Package company runs a made-up company on the real node: 12 services, 6 of them
// autoscaled, and a PgBouncer, on a server with 200 slots. At their peaks the floors need 443 of 183.
package company

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/test/harness"
	"github.com/poolbudget/poolbudget/test/harness/kube"
	"github.com/poolbudget/poolbudget/test/harness/node"
	"github.com/poolbudget/poolbudget/test/harness/pgtest"
)

// Capacity is the budget's.
const Capacity = 183

// Service is a Deployment. With MaxReplicas it has an HPA, whose minimum is its Replicas.
type Service struct {
	Name                  string
	Replicas, MaxReplicas int
	Min, Max, Processes   int
}

// Services are all but the pooler. reports connects through that, and the previews share a quota.
var Services = []Service{
	{"storefront", 3, 30, 4, 10, 1}, {"checkout", 2, 20, 4, 10, 1}, {"payments", 2, 20, 3, 10, 1}, {"catalog", 2, 8, 2, 10, 1},
	{"invoices", 2, 10, 2, 5, 2}, {"reports", 2, 6, 2, 20, 1}, {"cart", 2, 0, 2, 5, 1}, {"worker", 1, 0, 10, 10, 1},
	{"indexer", 1, 0, 2, 6, 1}, {"legacy", 1, 0, 2, 8, 1}, {"preview-1", 1, 0, 1, 10, 1}, {"preview-2", 1, 0, 1, 10, 1},
}

// Pooler is the name of the pooler's Deployment.
const Pooler = "pgbouncer"

// Options say how its pools are sized.
type Options struct {
	// Autoscaling is the budget's. When it is empty there is no budget, and each pool has its size in Sizes, or else its Max.
	Autoscaling v1alpha1.AutoscalingPolicy
	Sizes       map[string]int
	// CutFloors makes every min 1, which is what fits in Reserved.
	CutFloors bool
	// Lazy pools open connections as requests need them. The others open all that they may.
	Lazy bool
	// AllAtOnce applies the services as one release would, so that pods are created while further services arrive.
	AllAtOnce bool
}

// Company is a running one. Its Scope has all but the previews.
type Company struct {
	*kube.Scope
	Previews *kube.Scope
	DB       *pgtest.Postgres

	metrics *node.Metrics
	options Options
}

// Start returns once every service is ready.
func Start(t testing.TB, cluster *node.Node, options Options) *Company {
	t.Helper()
	c := &Company{DB: pgtest.Start(t, pgtest.Options{Settings: map[string]string{"max_connections": "200"}}), options: options}
	c.metrics, c.Scope, c.Previews = cluster.ServeMetrics(t), cluster.DatabaseScope(t), cluster.Scope(t)
	c.DB.Exec("CREATE DATABASE orders")
	var roles []string
	for _, service := range Services {
		c.DB.Exec("CREATE ROLE " + service.role() + " LOGIN")
		roles = append(roles, service.role())
	}
	if options.Autoscaling != "" {
		c.Monitor(c.DB, roles...)
		c.ApplyBudget(c.budget() + kube.RoleLimitsSpec(roles...))
	}
	if !options.AllAtOnce {
		// Created paused, they are planned for before any starts, however slowly they arrive.
		c.apply(true, slices.DeleteFunc(slices.Clone(Services), Service.pooled))
	}
	c.startPooler()
	c.apply(false, Services)
	c.WaitRollout(Pooler)
	for _, service := range Services {
		c.ScopeOf(service).WaitRollout(service.Name)
	}
	return c
}

func (c *Company) apply(paused bool, services []Service) {
	for _, service := range services {
		if service.MaxReplicas > 0 {
			c.Apply(node.Autoscaler(service.Name, service.Replicas, service.MaxReplicas))
		}
		deployment := c.Deployment(service)
		deployment.Spec.Paused = paused
		c.ScopeOf(service).Apply(deployment)
	}
}

func (s Service) pooled() bool { return s.Name == "reports" }

func (s Service) role() string { return strings.ReplaceAll(s.Name, "-", "_") }

// ScopeOf is where a service runs.
func (c *Company) ScopeOf(service Service) *kube.Scope {
	if strings.HasPrefix(service.Name, "preview") {
		return c.Previews
	}
	return c.Scope
}

func (c *Company) budget() string {
	return fmt.Sprintf(`
maxConnections: 200
autoscaling: %s
reserves: {named: [{name: people, connections: 3}, {name: batch, connections: 10}]}
quotas: [{name: previews, max: 8, namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %s}}}]
poolers:
- {name: main, namespace: $SCOPE, version: "1.24", configMap: pgbouncer-limits, consoleSecretRef: {name: pgbouncer},
   maxClientConnections: 200, users: [{name: reports, min: %d, max: 20}]}`, c.options.Autoscaling, c.Previews.Name, c.floor(2, 20))
}

func (c *Company) floor(least, most int) int {
	if c.options.CutFloors && least < most {
		return 1
	}
	return least
}

// startPooler runs the manual's.
func (c *Company) startPooler() {
	edits := []string{
		"host=postgres.db port=5432", fmt.Sprintf("host=%s port=%d", c.DB.Host, c.DB.Port),
		"terminationGracePeriodSeconds: 30", "terminationGracePeriodSeconds: 2",
	}
	if c.options.Autoscaling == "" {
		edits = append(edits, "poolbudget.io/budget: $SCOPE", "budget: none")
		c.Apply(fmt.Sprintf(`{apiVersion: v1, kind: ConfigMap, metadata: {name: pgbouncer-limits}, data: {users.ini: "[users]\nreports = pool_size=%d\n"}}`,
			cmp.Or(c.options.Sizes[Pooler], 20)))
	}
	c.Apply(strings.NewReplacer(edits...).Replace(c.PoolerSample("kind: Deployment")))
}

// Deployment is a service's, ready for Apply.
func (c *Company) Deployment(service Service) *appsv1.Deployment {
	app := kube.App{Name: service.Name, Replicas: int32(service.Replicas), URL: c.DB.URL(service.role()), Drain: time.Second, Env: map[string]string{
		"POOL_SIZE": strconv.Itoa(cmp.Or(c.options.Sizes[service.Name], service.Max)), "PROCESSES": strconv.Itoa(service.Processes),
	}}
	via := ""
	if service.pooled() {
		address := c.Kubectl("get", "service/"+Pooler, "--output=jsonpath={.spec.clusterIP}")
		app.URL, via = fmt.Sprintf("postgres://reports:reports-password@%s:6432/orders?sslmode=disable", address), ", via: main"
	}
	if c.options.Lazy {
		app.Env["LAZY"] = "true"
	}
	if c.options.Autoscaling != "" {
		app.Pools = fmt.Sprintf("- {min: %d, max: %d, processes: %d, user: %s, env: {POOL_SIZE: $(SIZE)}%s}",
			c.floor(service.Min, service.Max), service.Max, service.Processes, service.role(), via)
	}
	deployment := c.Scope.Deployment(app)
	deployment.Namespace = c.ScopeOf(service).Name
	return deployment
}

// Spike makes the services' autoscalers want their maximums.
func (c *Company) Spike(services ...Service) {
	for _, service := range services {
		c.metrics.Want(c.Name, service.Name, service.MaxReplicas)
	}
}

// Calm waits until all are back at their minimums.
func (c *Company) Calm() {
	c.T.Helper()
	for _, service := range Autoscaled() {
		c.metrics.Want(c.Name, service.Name, 0)
	}
	for _, service := range Autoscaled() {
		harness.Eventually(c.T, func() error {
			return harness.Equal("pods of "+service.Name, len(c.Pods(service.Name)), service.Replicas)
		})
	}
}

// Autoscaled lists the services that have an HPA, the storefront first.
func Autoscaled() []Service { return Services[:6] }

// Replicas is what a service's Deployment asks for now.
func (c *Company) Replicas(service Service) int {
	c.T.Helper()
	var deployment appsv1.Deployment
	harness.Must(c.T, c.ScopeOf(service).Client.Get(c.T.Context(), client.ObjectKey{Name: service.Name}, &deployment))
	return int(*deployment.Spec.Replicas)
}
