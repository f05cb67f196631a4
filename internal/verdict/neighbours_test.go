package verdict_test

import (
	"fmt"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/poolbudget/poolbudget/internal/explain"
	fixture "github.com/poolbudget/poolbudget/internal/leader/leadertest"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// read makes an object whose pods cost 5 each, with further fields of its metadata, its spec and its template's annotations.
func read(t *testing.T, kind, name, metadata, spec, annotations string) *workload.Object {
	t.Helper()
	data, err := yaml.YAMLToJSON(fmt.Appendf(nil, `{metadata: {namespace: shop, name: %s, uid: %[1]s, %s}, spec: {template: {metadata: {
		labels: {poolbudget.io/budget: orders}, annotations: {poolbudget.io/pools: "[{size: 5}]", %s}}}, %s}}`, name, metadata, annotations, spec))
	if err != nil {
		t.Fatal(err)
	}
	manifest, err := workload.KindNamed(kind).Decode(data)
	if err != nil {
		t.Fatal(err)
	}
	return manifest.Object
}

func ownedBy(apiVersion, kind, name string) string {
	return fmt.Sprintf("ownerReferences: [{apiVersion: %s, kind: %s, name: %s, controller: true}]", apiVersion, kind, name)
}

func floors(t *testing.T, c *fixture.Cluster, want int) {
	t.Helper()
	fixture.Equal(t, c.Snapshot().Limits[0].Floor, want)
}

func TestAnExperimentRunsWithinItsRolloutsPeak(t *testing.T) {
	c := fixture.New(t, "maxConnections: 28")
	rollout := c.Add(read(t, "Rollout", "api", "", "replicas: 2, strategy: {canary: {steps: [{experiment: {templates: [{}, {}]}}]}}", ""))
	floors(t, c, 25)
	for _, experiment := range []string{"api-6b8f7c9d54-2-0", "api-6b8f7c9d54-12-3-1"} {
		set := read(t, "ReplicaSet", experiment+"-baseline", ownedBy("argoproj.io/v1alpha1", "Experiment", experiment), "replicas: 1", "")
		fixture.Equal(t, c.WorkloadOf(set.Ref), rollout.Ref) // its pods can be seen before it is
		expect(t, fixture.DryRun(c.Cache, set, c.Now))
		fixture.Equal(t, c.WorkloadOf(c.Add(set).Ref), rollout.Ref)
	}
	floors(t, c, 25)
	alone := read(t, "ReplicaSet", "trial-a", ownedBy("argoproj.io/v1alpha1", "Experiment", "trial"), "replicas: 1", "")
	expect(t, fixture.DryRun(c.Cache, alone, c.Now), explain.DoesNotFit{})
}

func TestADeploymentThatOnlyLendsItsTemplateCostsNothing(t *testing.T) {
	c := fixture.New(t, "maxConnections: 60, autoscaling: Shared")
	lender := c.Add(read(t, "Deployment", "api", "", "replicas: 0", `poolbudget.io/max-pods: "8", poolbudget.io/guaranteed-replicas: "3"`))
	floors(t, c, 40)
	rollout := read(t, "Rollout", "api", "", "replicas: 2, workloadRef: {apiVersion: apps/v1, kind: Deployment, name: api}", "")
	expect(t, fixture.DryRun(c.Cache, rollout, c.Now))
	c.Add(rollout)
	floors(t, c, 40)
	expect(t, fixture.DryRun(c.Cache, lender.WithReplicas(1), c.Now), explain.DoesNotFit{})
	c.Delete(rollout.Ref)
	floors(t, c, 40)
}

func TestFlaggersIdleCanaryKeepsItsRoom(t *testing.T) {
	c := fixture.New(t, "maxConnections: 53")
	canary := c.Add(read(t, "Deployment", "api", "", "replicas: 0", ""))
	primary := c.Add(read(t, "Deployment", "api-primary", ownedBy("flagger.app/v1beta1", "Canary", "api"), "replicas: 4", ""))
	floors(t, c, 50)
	expect(t, fixture.DryRun(c.Cache, fixture.Deployment("web", 1, "size: 1"), c.Now), explain.DoesNotFit{})
	expect(t, fixture.DryRun(c.Cache, canary.WithReplicas(4), c.Now))
	lacks(t, fixture.DryRun(c.Cache, read(t, "Deployment", "api", "", "replicas: 0, strategy: {rollingUpdate: {maxSurge: 2}}", ""), c.Now), `replicas 3 for "api-primary"`)

	c.Put(primary.WithReplicas(3))
	floors(t, c, 40)
	c.Add(fixture.Deployment("web", 1, "size: 2"))
	for _, half := range []*workload.Object{primary, canary.WithReplicas(4)} { // either would fit, but not the other with it
		lacks(t, fixture.DryRun(c.Cache, half, c.Now), "replicas 3")
	}
	raised := canary.WithReplicas(3)
	raised.Declaration = fixture.Declare("size: 6")
	lacks(t, fixture.DryRun(c.Cache, raised, c.Now), "size 5")
	lacks(t, fixture.DryRun(c.Cache, raised, c.Now), "maxConnections 55")
	expect(t, fixture.DryRun(c.Cache, fixture.HPA("api", 3), c.Now))
	expect(t, fixture.DryRun(c.Cache, fixture.HPA("api", 4), c.Now), explain.DoesNotFit{})
	c.Put(read(t, "Deployment", "api-primary", "", "replicas: 3", ""))
	floors(t, c, 24)
}

func TestFlaggersPairWithUnequalHalves(t *testing.T) {
	pair := func(spec, pool, primaryPool string) (c *fixture.Cluster, original, primary *workload.Object) {
		c, original, primary = fixture.New(t, spec), fixture.Deployment("api", 4, pool), fixture.Deployment("api-primary", 4, primaryPool)
		primary.CopyOf = c.Add(original).Ref
		return c, original, primary
	}
	t.Run("after a failed release", func(t *testing.T) {
		c, _, primary := pair("maxConnections: 83", "size: 5", "size: 10")
		c.Add(primary)
		lacks(t, fixture.DryRun(c.Cache, fixture.Deployment("api", 4, "size: 7"), c.Now), "size 6")
	})
	t.Run("a primary that scales further", func(t *testing.T) {
		c, _, primary := pair("maxConnections: 83", "size: 5", "size: 5")
		c.Add(primary)
		c.Add(fixture.HPA("api", 4))
		floors(t, c, 50)
		c.Add(fixture.HPA("api-primary", 9))
		expect(t, fixture.DryRun(c.Cache, fixture.Deployment("api", 4, "size: 6"), c.Now), explain.DoesNotFit{})
	})
	t.Run("a primary before its autoscaler", func(t *testing.T) {
		c, _, primary := pair("maxConnections: 83, autoscaling: Shared", "size: 5", "size: 5")
		c.Add(fixture.HPA("api", 50))
		expect(t, fixture.DryRun(c.Cache, primary.WithReplicas(1), c.Now), nil, explain.Reach{})
	})
}

func TestKnativesRevisionsShareTheirMaxPods(t *testing.T) {
	revision := func(generation, replicas int) *workload.Object {
		return read(t, "Deployment", fmt.Sprintf("api-%05d-deployment", generation),
			fmt.Sprintf(`labels: {serving.knative.dev/configuration: api, serving.knative.dev/configurationGeneration: "%d"}`, generation),
			fmt.Sprintf("replicas: %d", replicas), `poolbudget.io/max-pods: "10"`)
	}
	c := fixture.New(t, "maxConnections: 53")
	for generation := 1; generation <= 21; generation++ {
		expect(t, fixture.DryRun(c.Cache, revision(generation, 1), c.Now))
		c.Add(revision(generation, 0))
		floors(t, c, 50)
	}
	c.Put(revision(21, 1)) // which never becomes ready
	expect(t, fixture.DryRun(c.Cache, revision(9, 6), c.Now))
	expect(t, fixture.DryRun(c.Cache, revision(9, 7), c.Now), explain.DoesNotFit{})
	c.Put(revision(9, 6))
	floors(t, c, 50)
	c.Put(revision(9, 1))
	floors(t, c, 50)
	c.Add(fixture.HPA(revision(9, 1).Name, 4))
	floors(t, c, 50)
	c.Put(revision(9, 0))
	c.Delete(fixture.HPA(revision(9, 1).Name, 4).Ref)
	c.Delete(revision(21, 0).Ref)
	floors(t, c, 50)
}

func TestAJobIsWarnedThatItsDeadlineRunsAtTheGate(t *testing.T) {
	job := func(name string, pods int, deadline int64, pool string) *workload.Object {
		object := fixture.Deployment(name, pods, pool)
		object.Kind, object.Surge.IntVal, object.Deadline = "Job", 0, deadline
		return object
	}
	c := fixture.New(t, "maxConnections: 100, reserves: {named: [{name: batch, connections: 10}]}")
	const batch = "size: 5, reserve: batch"
	expect(t, fixture.DryRun(c.Cache, job("migrate", 2, 60, batch), c.Now))
	expect(t, fixture.DryRun(c.Cache, job("migrate", 3, 0, batch), c.Now))
	expect(t, fixture.DryRun(c.Cache, job("migrate", 3, 60, batch), c.Now), nil, explain.DeadlineAtGate{})
	c.Add(job("export", 1, 0, batch))
	expect(t, fixture.DryRun(c.Cache, job("migrate", 2, 60, batch), c.Now), nil, explain.DeadlineAtGate{})

	c.Run(fixture.Deployment("api", 3, "min: 2, max: 30"))
	expect(t, fixture.DryRun(c.Cache, job("migrate", 1, 60, "size: 40"), c.Now), nil, explain.PoolsShrink{}, explain.PodsWillWait{}, explain.DeadlineAtGate{})
}
