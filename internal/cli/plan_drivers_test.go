package cli_test

import (
	"fmt"
	"regexp"
	"strconv"
	"testing"

	"github.com/poolbudget/poolbudget/internal/cli"
)

// onePod is a budget with so many connections to give, and one pod of this pool.
func onePod(capacity int, pool string) string {
	return fmt.Sprintf(`
apiVersion: poolbudget.io/v1alpha1
kind: DatabaseBudget
metadata: {name: orders}
spec: {maxConnections: %d, namespaceSelector: {}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: app, namespace: shop}
spec:
  selector: {matchLabels: {app: app}}
  template:
    metadata:
      labels: {app: app, poolbudget.io/budget: orders}
      annotations: {poolbudget.io/pools: "- {%s}"}
    spec: {containers: [{name: app, image: app}]}
`, capacity+3, pool)
}

func TestPlanGivesGrafanaTwoPoolsOfTwo(t *testing.T) {
	for _, size := range []string{"size: 1", "min: 1, max: 1", "min: 1, max: 9"} {
		run(t, onePod(4, "driver: grafana, "+size), "plan", "-f", "-").expect(t, cli.ExitOK, "at least 2")
		run(t, onePod(3, "driver: grafana, "+size), "plan", "-f", "-").expect(t, cli.ExitDoesNotFit, "needs 4 connections")
	}
}

func TestPlanSuggestsNoSizeBelowTheDrivers(t *testing.T) {
	suggested := regexp.MustCompile(`\bmin (\d+)`)
	for name, want := range map[string]int{"grafana": 2, "keycloak": 4, "hikari": 2, "quarkus": 2, "micronaut": 2, "ecto": 2, "postgrest": 1} {
		lowest := 9
		for capacity := 1; capacity < 9; capacity++ {
			plan := run(t, onePod(capacity, "min: 9, max: 9, driver: "+name), "plan", "-f", "-")
			for _, match := range suggested.FindAllStringSubmatch(plan.out, -1) {
				size, _ := strconv.Atoi(match[1])
				lowest = min(lowest, size)
			}
		}
		if lowest != want {
			t.Errorf("%s: the lowest suggestion is min %d, want %d", name, lowest, want)
		}
	}
}
