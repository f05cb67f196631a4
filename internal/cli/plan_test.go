package cli_test

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/poolbudget/poolbudget/internal/cli"
)

// contract is the part of the JSON that scripts may rely on.
type contract struct {
	Budgets []struct {
		Name                     string
		Capacity, Floor, Planned int
		Fits                     bool
		Workloads                []struct {
			Kind, Namespace, Name string
			PeakPods              int
			Pools                 []struct{ Size int }
		}
	}
}

const shopPlan = "{[{orders 197 116 190 true [{Deployment shop api 25 [{6}]} {Deployment shop worker 4 [{5}]}]}]}"

// shop is the sample with each pair of texts replaced.
func shop(t testing.TB, oldAndNew ...string) string {
	t.Helper()
	text := file(t, "testdata/shop.yaml")
	for i := 0; i < len(oldAndNew); i += 2 {
		if !strings.Contains(text, oldAndNew[i]) {
			t.Fatalf("the sample has no %q", oldAndNew[i])
		}
		text = strings.Replace(text, oldAndNew[i], oldAndNew[i+1], 1)
	}
	return text
}

func planned(t testing.TB, got result) string {
	t.Helper()
	var plan contract
	if err := json.Unmarshal([]byte(got.out), &plan); err != nil {
		t.Fatalf("%v: %+v", err, got)
	}
	return fmt.Sprint(plan)
}

func TestPlanAsData(t *testing.T) {
	asJSON := run(t, shop(t), "plan", "-f", "-", "-o", "json")
	asJSON.expect(t, cli.ExitOK, `"budgets"`, `"peakPods": 25`, `"fits": true`, `"size": 6`)
	if got := planned(t, asJSON); got != shopPlan {
		t.Errorf("got %s", got)
	}
	converted, err := yaml.JSONToYAML([]byte(asJSON.out))
	if asYAML := run(t, shop(t), "plan", "-f", "-", "-o", "yaml"); err != nil || asYAML.out != string(converted) {
		t.Errorf("the YAML differs from the JSON (%v):\n%s", err, asYAML.out)
	}
	run(t, shop(t), "plan", "-f", "-", "-o", "markdown").expect(t, cli.ExitOK, "### DatabaseBudget", "| Deployment shop/api | 25 | 6 | 150 |")
}

func TestPlanReadsTheSampleAsPeopleSaveIt(t *testing.T) {
	paths, _ := filepath.Glob("testdata/variants/*.yaml")
	if len(paths) == 0 {
		t.Fatal("no variants")
	}
	for _, path := range paths {
		if got := planned(t, run(t, "", "plan", "-f", path, "-o", "json")); got != shopPlan {
			t.Errorf("%s: got %s", path, got)
		}
	}
}

func TestEachSuggestionIsTheSmallestThatFits(t *testing.T) {
	small := []string{"maxConnections: 200", "maxConnections: 100"}
	run(t, shop(t, small...), "plan", "-f", "-").expect(t, cli.ExitDoesNotFit,
		"does not fit: it needs 116 connections and has 97", "shop/api: maxReplicas 16, or min 3", `"orders": autoscaling: Shared, or maxConnections 119`, "CAN REACH")
	for _, change := range [][3]string{
		{"maxReplicas: 20", "maxReplicas: 16", "maxReplicas: 17"},
		{"min: 4", "min: 3", "min: 4"},
		{"maxConnections: 100", "maxConnections: 119", "maxConnections: 118"},
	} {
		run(t, shop(t, small[0], small[1], change[0], change[1]), "plan", "-f", "-").expect(t, cli.ExitOK)
		run(t, shop(t, small[0], small[1], change[0], change[2]), "plan", "-f", "-").expect(t, cli.ExitDoesNotFit)
	}
}

func TestPlanInShared(t *testing.T) {
	const shared = "maxConnections: 100\n  autoscaling: Shared"
	run(t, shop(t, "maxConnections: 200", shared), "plan", "-f", "-").expect(t, cli.ExitOK, `HPA "api" minReplicas`, "CAN REACH")
	for _, raised := range [][]string{
		{"max: 15}", "max: 15}\n        poolbudget.io/guaranteed-replicas: '12'"},
		{"  name: api\n", "  name: api\n  annotations: {poolbudget.io/guaranteed-replicas: ' 12 '}\n"},
	} {
		run(t, shop(t, append(raised, "maxConnections: 200", shared)...), "plan", "-f", "-").expect(t, cli.ExitOK, "shop/api 13", "guaranteed replicas 12 + surge 1")
	}
	run(t, shop(t, "max: 15}", "max: 15}\n        poolbudget.io/guaranteed-replicas: many"), "plan", "-f", "-").
		expect(t, cli.ExitError, "Deployment shop/api", `poolbudget.io/guaranteed-replicas: "many" is not a whole number`)
}

func TestPlanGivesASetOfChangesWhereNoSingleOneIsEnough(t *testing.T) {
	tiny := []string{"maxConnections: 200", "maxConnections: 13"}
	run(t, shop(t, tiny...), "plan", "-f", "-").expect(t, cli.ExitDoesNotFit,
		"These changes together are enough: - spec.autoscaling: Shared - ")
}

func TestPlanVerdicts(t *testing.T) {
	const (
		everyNamespace = "namespaceSelector: {}"
		workerKind     = "kind: Deployment\nmetadata:\n  name: worker\n  namespace: shop\nspec:\n  replicas: 3"
		daemonSet      = "kind: DaemonSet\nmetadata:\n  name: worker\n  namespace: shop\nspec:"
		namespace      = "---\n{apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {team: shop}}}\n---\n"
		quota          = everyNamespace + "\n  quotas: [{name: q, max: 110, namespaceSelector: {matchLabels: {team: shop}}}]"
	)
	for name, test := range map[string]struct {
		edits []string
		flags string
		code  int
		want  string
	}{
		"no budget":         {[]string{"poolbudget.io/v1alpha1\nkind: DatabaseBudget", "example.com/v1\nkind: Other"}, "", cli.ExitError, "found no DatabaseBudget"},
		"missing budget":    {[]string{"budget: orders", "budget: order"}, "", cli.ExitError, `document 2 (from line 9): Deployment shop/api: it names DatabaseBudget "order"`},
		"missing second":    {[]string{"min: 4", "budget: other, min: 4"}, "", cli.ExitError, `it names DatabaseBudget "other"`},
		"bad annotation":    {[]string{"min: 4", "minimum: 4"}, "", cli.ExitError, "minimum"},
		"missing container": {[]string{"min: 4", "container: web, min: 4"}, "", cli.ExitError, "web"},
		"kube-system":       {[]string{"namespace: shop", "namespace: kube-system"}, "", cli.ExitError, "never sized or gated"},
		"nodeName":          {[]string{"      containers:", "      nodeName: a\n      containers:"}, "", cli.ExitError, "spec.nodeName"},
		"bad selector":      {[]string{everyNamespace, "namespaceSelector: {matchExpressions: [{key: a, operator: Is}]}"}, "", cli.ExitError, "spec.namespaceSelector"},
		"unknown field":     {[]string{"replicas: 3", "replica: 3"}, "", cli.ExitError, `unknown field "spec.replica"`},
		"or let pass":       {[]string{"replicas: 3", "replica: 3"}, "--validate=false", cli.ExitOK, "replicas 1 + surge 1"},
		"other namespace":   {[]string{everyNamespace, "namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: a}}"}, "", cli.ExitDoesNotFit, "is not selected"},
		"unknown labels":    {[]string{everyNamespace, "namespaceSelector: {matchLabels: {team: shop}}"}, "", cli.ExitError, "add its Namespace"},
		"known labels":      {[]string{everyNamespace, "namespaceSelector: {matchLabels: {team: shop}}", "---\n", namespace}, "", cli.ExitOK, "190 of 197"},
		"quota, no labels":  {[]string{everyNamespace, quota}, "", cli.ExitError, `quota "q"`},
		"reserve, no labels": {[]string{everyNamespace, everyNamespace + "\n  reserves: {named: [{name: r, connections: 9, namespaceSelector: {matchLabels: {a: b}}}]}",
			"max: 15}", "max: 15, reserve: r}"}, "", cli.ExitError, `reserve "r" of DatabaseBudget "orders" selects namespaces by label`},
		"over a quota":      {[]string{everyNamespace, quota, "---\n", namespace}, "", cli.ExitDoesNotFit, "the quota's max 116"},
		"no nodes":          {[]string{workerKind, daemonSet}, "", cli.ExitError, "--nodes"},
		"so many nodes":     {[]string{workerKind, daemonSet}, "--nodes=7", cli.ExitOK, "DaemonSet shop/worker 7"},
		"namespace by flag": {[]string{"  namespace: shop\n", ""}, "--namespace=shop", cli.ExitOK, "shop/api 25"},
		"lost autoscaler":   {[]string{"  namespace: shop\n", ""}, "", cli.ExitOK, "it refers to Deployment shop/api, which was not found"},
		"autoscaling/v1":    {[]string{"autoscaling/v2", "autoscaling/v1"}, "", cli.ExitOK, "shop/api 25"},
		"label left out":    {[]string{", poolbudget.io/budget: orders", ""}, "", cli.ExitOK, "its pod template lacks the label"},
		"unknown kind":      {[]string{"apps/v1\n" + workerKind, "example.com/v1\n" + workerKind}, "", cli.ExitOK, "no pods are planned for this kind"},
		"with max-pods": {[]string{"apps/v1\n" + workerKind, "example.com/v1\n" + workerKind, "processes: 2}", "processes: 2}\n        poolbudget.io/max-pods: '6'"},
			"", cli.ExitOK, "Deployment.example.com shop/worker 6"},
	} {
		t.Run(name, func(t *testing.T) {
			run(t, shop(t, test.edits...), strings.Fields("plan -f - "+test.flags)...).expect(t, test.code, test.want)
		})
	}
}

func TestPlanWarnsOfASlowRollout(t *testing.T) {
	slow := []string{
		"spec:\n  selector", "spec:\n  strategy: {rollingUpdate: {maxSurge: 1, maxUnavailable: 0}}\n  selector",
		"      containers:", "      terminationGracePeriodSeconds: 430\n      containers:",
		"maxConnections: 200", "maxConnections: 190",
	}
	// 21 × 7 + 4 × 10 is all 187, so 19 of 20 new pods wait, one at a time.
	run(t, shop(t, slow...), "plan", "-f", "-").expect(t, cli.ExitOK,
		"A rollout of Deployment shop/api at 20 pods can take 136m", "19 rounds of up to 430s", `poolbudget.io/max-pods: "40" (no wait`)

	followed := run(t, shop(t, append(slow, "max: 15}", "max: 15}\n        poolbudget.io/max-pods: '40'")...), "plan", "-f", "-")
	if followed.expect(t, cli.ExitOK); strings.Contains(followed.out, "Warnings") {
		t.Errorf("the advice did not help:\n%s", followed.out)
	}
}

func TestUsersTextCannotDriveTheTerminal(t *testing.T) {
	got := run(t, shop(t, "name: api}\n  minReplicas", `name: "\e[2Ja"}`+"\n  minReplicas"), "plan", "-f", "-")
	got.expect(t, cli.ExitOK, "shop/2Ja-")
	failed := run(t, `{apiVersion: v1, kind: Pod, metadata: {name: "\e[2J"}}`, "plan", "-f", "-")
	failed.expect(t, cli.ExitError, `\x1b[2J`)
	if all := fmt.Sprint(got, failed); strings.Contains(all, "\x1b") {
		t.Errorf("an escape got through: %q", all)
	}
}
