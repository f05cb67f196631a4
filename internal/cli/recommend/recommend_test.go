package recommend_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/cli/forecast"
	"github.com/poolbudget/poolbudget/internal/cli/inventory"
	"github.com/poolbudget/poolbudget/internal/cli/manifest"
	"github.com/poolbudget/poolbudget/internal/cli/recommend"
	"github.com/poolbudget/poolbudget/internal/cli/report"
	"github.com/poolbudget/poolbudget/internal/cli/terminal"
	"github.com/poolbudget/poolbudget/internal/observe/history"
	"github.com/poolbudget/poolbudget/internal/workload"
	"github.com/poolbudget/poolbudget/test/harness"
)

var now = time.Date(2026, time.March, 9, 0, 0, 0, 0, time.UTC)

func budget(spec string) string {
	return "---\n{apiVersion: poolbudget.io/v1alpha1, kind: DatabaseBudget, metadata: {name: orders}, spec: {mode: Observe, " +
		"namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: shop}}, " + spec + "}}\n"
}

// template takes the fields of its metadata, and its variables as NAME=value.
func template(metadata string, env ...string) string {
	for i, pair := range env {
		name, value, _ := strings.Cut(pair, "=")
		env[i] = fmt.Sprintf("{name: %s, value: %q}", name, value)
	}
	return fmt.Sprintf("{metadata: {%s}, spec: {containers: [{name: app, image: app, env: [%s]}]}}", metadata, strings.Join(env, ", "))
}

func sized(labels string, size int, env ...string) string {
	return template("labels: {"+labels+"}", append(env, "DATABASE_URL=postgres://db/orders", fmt.Sprint("DB_POOL=", size))...)
}

func deployment(name string, replicas int, template string) string {
	return fmt.Sprintf("---\n{apiVersion: apps/v1, kind: Deployment, metadata: {name: %[1]s}, spec: {replicas: %d, selector: {matchLabels: {app: %[1]s}}, template: %[3]s}}\n", name, replicas, template)
}

func pod(name string) string {
	return fmt.Sprintf("---\n{apiVersion: v1, kind: Pod, metadata: {name: %s, uid: %[1]s, labels: {app: api}, "+
		"ownerReferences: [{apiVersion: apps/v1, kind: Deployment, name: api, uid: api, controller: true}]}, spec: {containers: [{name: app, image: app}]}}\n", name)
}

const autoscaler = "---\n{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: api}, " +
	"spec: {minReplicas: 2, maxReplicas: 30, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: api}}}\n"

// used is a week in which a workload had 2 pods with 1 in use, but for an hour.
type used struct {
	ref  string
	peak history.Sample
}

func busy(pods, inUse int) history.Sample {
	return history.Sample{Pods: pods, AtLeast: inUse, InUse: inUse, AtMost: inUse, Open: inUse, Total: pods * inUse}
}

func week(uses ...used) *history.History {
	h := &history.History{}
	for hour := 7 * 24; hour >= 0; hour-- {
		samples := map[workload.Ref]history.Sample{}
		for _, use := range uses {
			ref := workload.Ref{Namespace: "shop"}
			if ref.Kind, ref.Name, _ = strings.Cut(use.ref, " "); ref.Kind == "Role" {
				ref.Namespace = ""
			} else if namespace, name, found := strings.Cut(ref.Name, "/"); found {
				ref.Namespace, ref.Name = namespace, name
			}
			if samples[ref] = busy(2, 1); hour == 100 {
				samples[ref] = use.peak
			}
		}
		h.Record(now.Add(-time.Duration(hour)*time.Hour), time.Hour, samples)
	}
	return h
}

func load(t *testing.T, text string) (*inventory.Inventory, []*v1alpha1.PoolClaim) {
	set, err := manifest.Read(manifest.Options{Paths: []string{"-"}, Stdin: strings.NewReader(text), Namespace: "shop"})
	harness.Must(t, err)
	state := inventory.New()
	harness.Must(t, state.Apply(slices.Clone(set.Objects)))
	var claims []*v1alpha1.PoolClaim
	for _, object := range set.Objects {
		if claim, ok := object.Object.(*v1alpha1.PoolClaim); ok {
			claims = append(claims, claim)
		} else if running, ok := object.Object.(*corev1.Pod); ok {
			state.PutClaimable(workload.ReadPod(running))
		}
	}
	return state, claims
}

// advise returns the report and the claims on one line each, once plan has passed those claims.
func advise(t *testing.T, manifests string, h *history.History, percentile float64) (said, claims string) {
	t.Helper()
	state, stored := load(t, manifests)
	result, err := recommend.Make(recommend.Input{State: state, Claims: stored, Lookup: state.Store, Budget: "orders", History: h, Percentile: percentile, Now: now})
	harness.Must(t, err)
	var page terminal.Page
	report.Recommend(&page, result)
	t.Log("\n" + page.String() + report.Claims(result))
	if result.Plan.Fits {
		state, _ = load(t, manifests+report.Claims(result))
		planned, err := forecast.Make(state, now)
		harness.Must(t, err)
		harness.Must(t, harness.Equal("plan says that they fit", planned.Fits(), true))
	}
	flat := func(text string) string { return strings.Join(strings.Fields(text), " ") }
	return flat(page.String()), flat(report.Claims(result))
}

func TestRecommendations(t *testing.T) {
	const joined = `labels: {app: api, poolbudget.io/budget: orders}, annotations: {poolbudget.io/pools: %q}`
	roomy, api := budget("maxConnections: 200"), deployment("api", 2, sized("app: api", 10))
	neighbour := deployment("web", 1, template(fmt.Sprintf(strings.Replace(joined, "api", "web", 1), "- {size: 10}")))
	enforcing := func(connections int) string {
		return strings.Replace(budget(fmt.Sprint("maxConnections: ", connections)), "Observe", "Enforce", 1)
	}
	spiked := []used{{"Deployment api", busy(12, 4)}}
	for name, test := range map[string]struct {
		manifests  string
		uses       []used
		percentile float64
		// Each phrase must be there, unless it starts with "!".
		said, claims []string
	}{
		"a pool with room to spare": {
			manifests: roomy + api, uses: []used{{"Deployment api", busy(3, 4)}},
			said:   []string{"Deployment shop/api 2/3 1/4 10 5 10 - 7d1h, sure", "No pool would have been smaller", "!too short"},
			claims: []string{"matchLabels: app: api", "min: 5, max: 10", "DB_POOL: $(SIZE)", "!guaranteedReplicas"},
		},
		"a full pool": {
			manifests: roomy + api, uses: []used{{"Deployment api", busy(2, 10)}},
			said: []string{"10 13 26 - 7d1h, full", "full for 60m"},
		},
		"a pool that was saturated below today's size": {
			manifests: roomy + api, uses: []used{{"Deployment api", history.Sample{Pods: 2, AtLeast: 9, InUse: 9, AtMost: 9, Open: 9, Saturated: true}}},
			said: []string{"1/9 10 12 24 - 7d1h, full", "full for 60m"},
		},
		"running pods count at no less than they may open": {
			manifests: roomy + deployment("api", 2, sized("app: api", 40)), uses: []used{{"Deployment api", busy(2, 4)}},
			claims: []string{"min: 5, max: 40"},
		},
		"in Enforce, running pods that just fit beside a neighbour": {
			manifests: enforcing(48) + neighbour + api + pod("api-1") + pod("api-2"), uses: []used{{"Deployment api", busy(2, 4)}},
			said: []string{"The claims fit", "!mode Warn"}, claims: []string{"min: 5, max: 10"},
		},
		"and those that admission would reject": {
			manifests: enforcing(47) + neighbour + api + pod("api-1") + pod("api-2"), uses: []used{{"Deployment api", busy(2, 4)}},
			said: []string{"do not fit", "PoolClaim shop/api does not fit", "10 above their floors, and the floors leave 9", "mode Warn"}, claims: []string{"!PoolClaim"},
		},
		"a max that is lowered until admission passes it": {
			manifests: enforcing(55) + neighbour + api + pod("api-1") + pod("api-2"), uses: []used{{"Deployment api", busy(2, 8)}},
			claims: []string{"min: 10, max: 10"},
		},
		"floors that do not fit in Enforce": {
			manifests: enforcing(33) + neighbour + api + pod("api-1") + pod("api-2"), uses: []used{{"Deployment api", busy(2, 8)}},
			said: []string{"do not fit", "set mode Warn until", "requests wait for a connection"}, claims: []string{"!PoolClaim"},
		},
		"one connection that moves": {
			manifests: roomy + api, uses: []used{{"Deployment api", history.Sample{Pods: 2, AtLeast: 1, InUse: 2, AtMost: 2, Open: 10}}},
			claims: []string{"min: 2,"},
		},
		"which Warn lets pass": {
			manifests: strings.Replace(enforcing(47), "Enforce", "Warn", 1) + neighbour + api + pod("api-1") + pod("api-2"), uses: []used{{"Deployment api", busy(2, 4)}},
			claims: []string{"min: 5, max: 10"},
		},
		"a superuser within its reserve": {
			manifests: roomy, uses: []used{{"Role dba", history.Sample{Open: 2, Reserved: 2}}},
			said: []string{`superusers and the provider - Role "dba" had up to 2`, "!need a reserve"},
		},
		"and beyond it": {
			manifests: roomy, uses: []used{{"Role dba", history.Sample{Open: 5, Reserved: 3}}},
			said: []string{`need a reserve - Role "dba" had up to 5`, "own reserves cover 3"},
		},
		"connections that take turns": {
			manifests: roomy + api, uses: []used{{"Deployment api", history.Sample{Pods: 2, AtLeast: 4, InUse: 4, AtMost: 10, Open: 10}}},
			said: []string{"1/4 10 7 14 - 7d1h, rough", "Up to 10 were used"},
		},
		"several processes": {
			manifests: roomy + deployment("api", 2, sized("app: api", 10, "WEB_CONCURRENCY=3")), uses: []used{{"Deployment api", busy(2, 12)}},
			claims: []string{"min: 5", "processes: 3"},
		},
		"no variable": {
			manifests: roomy + deployment("api", 2, template("labels: {app: api}")), uses: []used{{"Deployment api", busy(2, 7)}},
			said: []string{"1/7 ? 7 7", "only counts"}, claims: []string{"# The claim only counts", "{size: 7}"},
		},
		"more than the variable allows": {
			manifests: roomy + api, uses: []used{{"Deployment api", busy(2, 14)}},
			claims: []string{"had 14 connections open", "{size: 14}", "!DB_POOL"},
		},
		"an autoscaler's spike": {
			manifests: budget("maxConnections: 200, autoscaling: Shared") + api + autoscaler, uses: spiked,
			said: []string{"2/12 1/4 10 5 10 10 7d1h", "No autoscaler would have been held"}, claims: []string{"guaranteedReplicas: 10"},
		},
		"no room for the guarantee": {
			manifests: budget("maxConnections: 50, autoscaling: Shared") + api + autoscaler, uses: spiked,
			said: []string{"no guarantee is raised", "replicas for 60m"}, claims: []string{"min: 5", "!guaranteedReplicas"},
		},
		"no room for the peaks": {
			manifests: budget("maxConnections: 100") + api + autoscaler, uses: spiked,
			said: []string{"do not fit", "autoscaling: Shared", "--percentile 99,"}, claims: []string{"!PoolClaim"},
		},
		"at that percentile": {
			manifests: budget("maxConnections: 100") + api + autoscaler, uses: spiked, percentile: 99,
			said: []string{"requests would have waited during 60m"}, claims: []string{"min: 2"},
		},
		"an annotation keeps all but its sizes": {
			manifests: roomy + deployment("api", 2, template(fmt.Sprintf(joined, "- {driver: hikari, min: 2, max: 30, user: api, overhead: 1}"))), uses: spiked,
			claims: []string{"driver: hikari", "min: 5", "max: 30", "user: api", "overhead: 1"},
		},
		"a claim keeps its name and selector, and sizes all its workloads alike": {
			manifests: roomy + deployment("api", 2, sized("app: api, tier: web", 10)) + deployment("admin", 1, sized("app: admin, tier: web", 10)) +
				"---\n{apiVersion: poolbudget.io/v1alpha1, kind: PoolClaim, metadata: {name: web}, spec: {budget: orders, selector: {matchLabels: {tier: web}}, pools: [{size: 9, env: {DB_POOL: $(SIZE)}}]}}\n",
			uses:   []used{{"Deployment admin", busy(1, 6)}, {"Deployment api", busy(2, 3)}},
			claims: []string{"name: web", "matchLabels: tier: web", "min: 8", "!name: api", "!size: 9"},
		},
		"a CronJob and a Rollout that share labels with others": {
			manifests: roomy + api + deployment("web", 0, sized("app: web", 10)) +
				"---\n{apiVersion: batch/v1, kind: CronJob, metadata: {name: api}, spec: {schedule: '@daily', jobTemplate: {spec: {template: " + sized("app: api, task: nightly", 4) + "}}}}\n" +
				"---\n{apiVersion: argoproj.io/v1alpha1, kind: Rollout, metadata: {name: web}, spec: {replicas: 2, selector: {matchLabels: {app: web}}, " +
				"strategy: {canary: {}}, workloadRef: {apiVersion: apps/v1, kind: Deployment, name: web}}}\n",
			uses:   []used{{"Deployment api", busy(2, 4)}, {"CronJob api", busy(1, 2)}, {"Deployment web", busy(2, 6)}},
			said:   []string{"CronJob shop/api 2/2 1/2", "Rollout shop/web 2/2 1/6", "prints 3 claims", "!Not seen"},
			claims: []string{"name: api-2", "{key: task, operator: DoesNotExist}"},
		},
		"a peak that is an upper bound gets less margin": {
			manifests: roomy + api, uses: []used{{"Deployment api", history.Sample{Pods: 2, AtLeast: 5, InUse: 7, AtMost: 7, Open: 10}}},
			claims: []string{"min: 8,"},
		},
		"unless the overlap says little": {
			manifests: roomy + api, uses: []used{{"Deployment api", history.Sample{Pods: 2, AtLeast: 2, InUse: 7, AtMost: 7, Open: 10}}},
			claims: []string{"min: 9,"},
		},
		"one that cannot join costs the others nothing": {
			manifests: roomy + api + strings.Replace(deployment("guest", 1, sized("app: guest", 5)), "name: guest", "name: guest, namespace: lab", 1),
			uses:      []used{{"Deployment api", busy(2, 4)}, {"Deployment lab/guest", busy(1, 2)}, {"Job gone", busy(1, 3)}, {"Role ana\x1b[2J", busy(0, 2)}},
			said:      []string{"No claim is proposed: its namespace is not selected", "Job shop/gone had up to 3 open", `Role "ana\x1b[2J" had up to 2`, "prints 1 claim."},
		},
		"a pooler and its client": {
			manifests: budget("maxConnections: 200, poolers: [{name: main, namespace: shop, maxClientConnections: 100, "+
				"version: '1.24', configMap: limits, consoleSecretRef: {name: console}, users: [{name: app, min: 2, max: 5}]}]") +
				deployment("pgbouncer", 1, strings.Replace(template("labels: {app: pgbouncer}"), "image: app", "image: pgbouncer", 1)) +
				deployment("api", 2, template("labels: {app: api}", "DATABASE_URL=postgres://app@pgbouncer:6432/orders", "DB_POOL=10")),
			uses:   []used{{"Deployment pgbouncer", busy(1, 4)}},
			said:   []string{"Deployment shop/api: it connects through a pooler, whose clients the server does not see"},
			claims: []string{"pooler: main", "!name: api"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			if test.percentile == 0 {
				test.percentile = 100
			}
			said, claims := advise(t, test.manifests, week(test.uses...), test.percentile)
			expect(t, said, test.said...)
			expect(t, claims, test.claims...)
		})
	}
}

func expect(t *testing.T, text string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if bare, absent := strings.CutPrefix(phrase, "!"); strings.Contains(text, bare) == absent {
			t.Errorf("want %q", phrase)
		}
	}
}

func TestAShortOrStaleHistorySaysSo(t *testing.T) {
	var h history.History
	for minute := range 90 {
		h.Record(now.Add(time.Duration(minute-150)*time.Minute), time.Minute, map[workload.Ref]history.Sample{{Kind: "Deployment", Namespace: "shop", Name: "api"}: busy(2, 2)})
	}
	said, claims := advise(t, budget("maxConnections: 200")+deployment("api", 2, sized("app: api", 25)), &h, 100)
	expect(t, said, "too short to rely on", "The history ends 61m ago", "90m, brief")
	expect(t, claims, "min: 3, max: 25")
}

func TestTheManualShowsARealReport(t *testing.T) {
	manifests := budget("maxConnections: 200, autoscaling: Shared, reserves: {named: [{name: people, connections: 3}]}, connection: {secretRef: {namespace: db, name: monitor}}") +
		deployment("api", 2, sized("app: api", 10)) + autoscaler + deployment("worker", 2, sized("app: worker", 20))
	spike := busy(28, 10)
	spike.Total = 70
	said, _ := advise(t, manifests, week(used{"Deployment api", spike}, used{"Deployment worker", busy(2, 3)}), 100)
	shown := harness.Sample(t, "docs/recommend.md", "text", "IN USE")
	harness.Must(t, harness.Equal("the report in the manual", strings.Join(strings.Fields(shown), " "), said))
}
