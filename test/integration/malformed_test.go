package integration

import (
	"strings"
	"testing"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/test/harness/kube"
)

func TestMalformedDeclarationsAreRejected(t *testing.T) {
	t.Parallel()
	s := cluster.Scope(t)
	s.ApplyBudget("maxConnections: 100\nreserves: {named: [{name: batch, connections: 10}]}\ntimeouts: {request: 30s}")
	env := map[string]string{"SPRING_DATASOURCE_HIKARI_CONNECTIONTIMEOUT": "60000"}
	for pools, says := range map[string]string{
		"- {size: 2, proceses: 2}":              `pools[0]: unknown field "proceses"; did you mean "processes"?`,
		"- {driver: rails, min: 20, max: 15}":   "pools[0].min: 20 is above max 15; lower min or raise max",
		"- {size: 0}":                           "pools[0].size: 0 is below 1",
		"- {size: 9223372036854775808}":         "pools[0].size: 9223372036854775808 is above the limit",
		"- {size: 2, container: ap}":            `pools[0].container: the pod has no container "ap"; did you mean "app"?`,
		"- {size: 2, driver: hikary}":           `pools[0].driver: "hikary" is unknown; did you mean "hikari"?`,
		"- {size: 2, driver: node-postgres}":    "env: {DB_POOL: $(SIZE)}, and read it in the program: new Pool(",
		"- {size: 2, driver: pgxpool}":          "does not have a connection string in DATABASE_URL",
		"- {size: 2, driver: hikari}":           "not below the budget's timeouts.request of 30s",
		"- {size: 2, reserve: bulk}":            `pools[0].reserve: the budget has no reserve "bulk"`,
		"- {size: 11, reserve: batch}":          "could never start",
		"- {size: 2}\n- {min: 1, max: 2}":       "pools[1].driver: is missing",
		"{driver: hikari, min: 4, max: 15}\r\n": "is a mapping, not a list",
	} {
		s.Refuse(s.Deployment(kube.App{Name: "api", Replicas: 1, Pools: pools, Env: env}), "Deployment "+s.Name+"/api", says)
	}

	deployment := s.Deployment(kube.App{Name: "api", Replicas: 1, Pools: "- {size: 2}"})
	annotations := deployment.Spec.Template.Annotations
	annotations[v1alpha1.MaxPodsAnnotation] = "many"
	s.Refuse(deployment, v1alpha1.MaxPodsAnnotation, `"many" is not a whole number`)
	clear(annotations)
	s.Refuse(deployment, v1alpha1.PoolsAnnotation+" is missing")
	s.WaitPlan()
}

func TestAdmissionWarnsOfWhatBeatsTheSize(t *testing.T) {
	t.Parallel()
	s := cluster.Scope(t)
	s.ApplyBudget("maxConnections: 100")
	warnings := s.Apply(s.Deployment(kube.App{
		Name: "api", Pools: "- {driver: hikari, min: 4, max: 15}",
		Env: map[string]string{"JAVA_TOOL_OPTIONS": "-Dspring.datasource.hikari.maximum-pool-size=50"},
	}))
	kube.Says(t, strings.Join(warnings, "\n"), "JAVA_TOOL_OPTIONS sets a pool size that beats the injected one")
}
