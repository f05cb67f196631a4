package integration

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync/atomic"
	"testing"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/cli"
	"github.com/poolbudget/poolbudget/internal/cli/forecast"
	"github.com/poolbudget/poolbudget/internal/cli/manifest"
	"github.com/poolbudget/poolbudget/test/harness"
	"github.com/poolbudget/poolbudget/test/harness/kube"
)

// Each random object goes to the plugin and to the operator. Both must give it
// the same verdict, and in the end give every pool the same size.
func TestPlanAgreesWithTheOperator(t *testing.T) {
	t.Parallel()
	var verdicts [3]atomic.Int32
	t.Cleanup(func() {
		for code := range verdicts {
			if seen := verdicts[code].Load(); seen == 0 {
				t.Errorf("no object made the plugin exit %d", code)
			} else {
				t.Logf("exit %d: %d objects", code, seen)
			}
		}
	})
	for seed := range uint64(24) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			s, random := cluster.Scope(t), randomManifests{rand.New(rand.NewPCG(seed, 0))}
			enforce := seed%4 > 0
			files := strings.ReplaceAll(random.budget(enforce), "$SCOPE", s.Name)
			s.Apply(files)
			s.WaitBudget(func(*v1alpha1.DatabaseBudget) error { return nil })
			for _, object := range random.workloads() {
				next := files + "\n---\n" + strings.ReplaceAll(object, "$SCOPE", s.Name)
				got := plugin(t, next, "plan", "-f", "-", "-n", s.Name)
				verdicts[got.code].Add(1)
				if got.code == cli.ExitError && !enforce {
					continue
				}
				_, err := s.TryApply(object)
				if passes := got.code == cli.ExitOK || !enforce; passes != (err == nil) {
					t.Fatalf("the operator said %v, and the plugin %s\nfor the last of:\n%s", err, got.text, next)
				}
				if err == nil {
					files = next
				}
			}
			agreeOnSizes(s, files)
			s.Kubectl("delete", "deployments,statefulsets,replicasets,jobs,cronjobs,hpa,poolclaims", "--all", "--wait=false")
		})
	}
}

func agreeOnSizes(s *kube.Scope, files string) {
	var planned forecast.Forecast
	harness.Must(s.T, json.Unmarshal([]byte(plugin(s.T, files, "plan", "-f", "-", "-n", s.Name, "-o", "json").text), &planned))
	budget := planned.Budgets[0]
	want := fmt.Sprintln(budget.Capacity, budget.Floor, budget.Planned, budget.Fits)
	for _, w := range budget.Workloads {
		want += fmt.Sprintln(w.Kind, w.Namespace, w.Name, w.PeakPods, w.Sizes())
	}
	s.WaitBudget(func(b *v1alpha1.DatabaseBudget) error {
		got := fmt.Sprintln(b.Status.Capacity, b.Status.Floor, b.Status.Planned, meta.IsStatusConditionTrue(b.Status.Conditions, v1alpha1.ConditionWithinBudget))
		for _, w := range b.Status.Workloads {
			var sizes []int64
			for _, pool := range w.Pools {
				sizes = append(sizes, pool.Size)
			}
			got += fmt.Sprintln(w.Kind, w.Namespace, w.Name, w.PeakPods, sizes)
		}
		return harness.Equal("the operator's plan", got, want)
	})
}

type randomManifests struct{ *rand.Rand }

func (r randomManifests) between(least, most int) int { return least + r.IntN(most-least+1) }
func (r randomManifests) pick(texts ...string) string { return texts[r.IntN(len(texts))] }

// maybe returns a field, with its comma, one time in so many.
func (r randomManifests) maybe(oneIn int, format string, args ...any) string {
	if r.IntN(oneIn) > 0 {
		return ""
	}
	return fmt.Sprintf(format, args...) + ", "
}

func (r randomManifests) budget(enforce bool) string {
	spec := r.maybe(4, "quotas: [{name: q, namespaceSelector: {}, max: %d}]", r.between(40, 200)) + r.maybe(4, "server: {cores: %d}", r.between(8, 64))
	if !enforce {
		spec += "mode: Warn, "
	}
	return fmt.Sprintf(`apiVersion: poolbudget.io/v1alpha1
kind: DatabaseBudget
metadata: {name: $SCOPE}
spec: {%smaxConnections: %d, namespaceSelector: {}, reserves: {%snamed: [{name: batch, connections: 12}]},
  poolers: [{name: main, namespace: $SCOPE, maxClientConnections: %d, users: [{name: app, size: 5}]}]}`,
		spec, r.between(50, 400), r.maybe(2, "superuser: %d", r.IntN(6)), r.between(20, 200))
}

func (r randomManifests) workloads() []string {
	var objects []string
	for i := range r.between(3, 7) {
		name := fmt.Sprint("w", i)
		add := func(apiVersion, kind, spec string) {
			objects = append(objects, fmt.Sprintf("apiVersion: %s\nkind: %s\nmetadata: {name: %s}\nspec: {%s}", apiVersion, kind, name, spec))
		}
		// A third join through a claim, which comes before its workload or after it.
		metadata, claim := r.declaration(name, r.IntN(3) == 0)
		if claim != "" && r.IntN(2) == 0 {
			objects, claim = append(objects, claim), ""
		}
		run := r.maybe(2, "parallelism: %d", r.between(1, 5)) + r.maybe(2, "completions: %d", r.between(1, 5)) + template(metadata, "Never")
		set := fmt.Sprintf("selector: {matchLabels: {app: %s}}, ", name) + template(metadata, "Always")
		switch kind := r.pick("Deployment", "Deployment", "Deployment", "StatefulSet", "ReplicaSet", "Job", "CronJob"); kind {
		case "Job":
			add("batch/v1", kind, run)
		case "CronJob":
			add("batch/v1", kind, r.maybe(4, "suspend: true")+"schedule: 0 0 30 2 *, jobTemplate: {spec: {"+run+"}}")
		default:
			if kind == "Deployment" {
				set = r.pick("", "strategy: {type: Recreate}, ", "strategy: {rollingUpdate: {maxSurge: 2}}, ", "strategy: {rollingUpdate: {maxSurge: 40%}}, ") + set
			}
			add("apps/v1", kind, r.pick("", "replicas: 0, ", "replicas: 3, ", "replicas: 7, ", "replicas: 10, ")+set)
			if r.IntN(2) == 0 {
				add(r.pick("autoscaling/v1", "autoscaling/v2"), "HorizontalPodAutoscaler",
					fmt.Sprintf("maxReplicas: %d, scaleTargetRef: {apiVersion: apps/v1, kind: %s, name: %s}", r.between(10, 25), kind, name))
			}
		}
		if claim != "" {
			objects = append(objects, claim)
		}
	}
	return objects
}

// template names a priority class that does not exist, so that no pod is created.
func template(metadata, restartPolicy string) string {
	return fmt.Sprintf("template: {metadata: {%s}, spec: {restartPolicy: %s, priorityClassName: missing, containers: [{name: app, image: app}]}}", metadata, restartPolicy)
}

func (r randomManifests) declaration(name string, claimed bool) (metadata, claim string) {
	var pools []string
	for i := range r.between(1, 2) {
		least := r.between(1, 4)
		pool := r.pick(fmt.Sprint("size: ", least), fmt.Sprintf("min: %d, max: %d", least, r.between(least, 20)), fmt.Sprintf("min: %d, max: 30", least))
		pools = append(pools, fmt.Sprintf("{%senv: {POOL_%d: $(SIZE)}, %s}", r.maybe(4, "processes: 2")+r.maybe(5, "overflow: 1")+r.maybe(5, "overhead: 2")+
			r.maybe(3, "weight: %d", r.between(2, 4))+r.maybe(8, "nested: {threads: 4, connectionsPerThread: 2}")+
			r.maybe(8, "load: {requestsPerSecond: 200, holdTime: 50ms}")+r.maybe(4, "%s", r.pick("reserve: batch", "via: main, user: app"))+
			r.maybe(15, "%s", r.pick("wieght: 2", "container: other", "driver: hikaru")), i, pool))
	}
	if claimed {
		spec := r.maybe(6, "maxPods: %d", r.between(1, 15)) + "pools: [" + strings.ReplaceAll(strings.Join(pools, ", "), "wieght: 2", "weight: 2000") + "]"
		return "labels: {app: " + name + "}", kube.Claim(name, spec)
	}
	return fmt.Sprintf(`labels: {app: %s, poolbudget.io/budget: $SCOPE}, annotations: {%spoolbudget.io/pools: "[%s]"}`,
		name, r.maybe(6, "poolbudget.io/max-pods: '%d'", r.between(1, 15)), strings.Join(pools, ", ")), ""
}

func TestPlanTreatsABudgetAsTheAPIServerDoes(t *testing.T) {
	t.Parallel()
	s := cluster.Scope(t)
	for spec, valid := range map[string]bool{
		"":                            true,
		"reserves: null\nmode: null":  true,
		"reserves: {superuser: 0}":    true,
		"timeouts: {acquire: 1500ms}": true,
		"connection: {secretRef: {namespace: db, name: a}}\nroleLimits: {}":                        true,
		"poolers: [{name: a, namespace: b, maxClientConnections: 9, users: [{name: u, size: 2}]}]": true,
		"poolers: [{name: a, namespace: b, maxClientConnections: 9, users: [{name: u, min: 2}]}]":  false,
		"maxConnections: '100'":                false,
		"maxConnections: 1.5":                  false,
		"maxConnections: 3":                    false,
		"namespaceSelector: null":              false,
		"mode: warn":                           false,
		"Mode: Warn":                           false,
		"roleLimits: {}":                       false,
		"timeouts: {acquire: 2}":               false,
		"timeouts: {acquire: 2s, request: 1s}": false,
		"namespaceSelector: {matchExpressions: [{key: a, operator: Is}]}": false,
	} {
		sent := s.Budget(spec)
		if fields, _ := sent.Object["spec"].(map[string]any); fields["maxConnections"] == nil {
			fields["maxConnections"] = int64(100)
		}
		text, err := sent.MarshalJSON()
		harness.Must(t, err)
		err = cluster.Client.Create(t.Context(), sent, client.DryRunAll, client.FieldValidation("Strict"))
		if got := plugin(t, string(text), "plan", "-f", "-"); (err == nil) != valid || (got.code == cli.ExitOK) != valid {
			t.Errorf("%q: want valid %v; the API server said %v, and the plugin %s", spec, valid, err, got.text)
		} else if valid {
			var stored v1alpha1.DatabaseBudget
			harness.Must(t, runtime.DefaultUnstructuredConverter.FromUnstructured(sent.Object, &stored))
			set, err := manifest.Read(manifest.Options{Paths: []string{manifest.Stdin}, Stdin: strings.NewReader(string(text))})
			harness.Must(t, err)
			if read, _ := set.Objects[0].Object.(*v1alpha1.DatabaseBudget); !equality.Semantic.DeepEqual(read.Spec, stored.Spec) {
				t.Errorf("%q: the plugin's defaults are %+v, and the API server's %+v", spec, read.Spec, stored.Spec)
			}
		}
	}
}
