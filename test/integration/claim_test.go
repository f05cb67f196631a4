package integration

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	klabels "k8s.io/apimachinery/pkg/labels"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/test/harness"
	"github.com/poolbudget/poolbudget/test/harness/kube"
)

func TestAClaimAppliesToNewPodsOfEveryRevision(t *testing.T) {
	t.Parallel()
	s := cluster.Scope(t)
	s.ApplyBudget("maxConnections: 43")
	s.Deploy(kube.App{Name: "api", Replicas: 2})
	history, generation := s.Follow(), s.Kubectl("get", "deployment/api", "--output=jsonpath={.metadata.generation}")

	s.Apply(kube.Claim("api", kube.Pools(2, 8)))
	kube.Says(t, s.WaitClaim("api", v1alpha1.ReasonGuaranteed, kube.Holds(2, 16)), "not to the 2 from before")
	s.WaitPlan("Deployment api 3×8")
	s.WaitSizes("api", 0, 0)
	harness.Must(t, harness.Equal("generation", s.Kubectl("get", "deployment/api", "--output=jsonpath={.metadata.generation}"), generation))

	t.Log("The old ReplicaSet's next pod is sized, and so are those of a rollout and of its undo.")
	_, err := s.Scale("api", 3)
	harness.Must(t, err)
	s.WaitSizes("api", 0, 0, 8)
	s.Restart("api")
	s.WaitSizes("api", 8, 8, 8)
	s.Apply(kube.Claim("api", kube.Pools(2, 5)))
	s.WaitClaim("api", v1alpha1.ReasonGuaranteed, kube.Holds(3, 24))
	s.Kubectl("rollout", "undo", "deployment/api")
	s.WaitSizes("api", 5, 5, 5)
	harness.Must(t, history.NoEvictions())
	kube.Says(t, strings.Join(strings.Fields(s.Kubectl("get", "poolclaims")), " "), "BUDGET SIZE PODS HELD READY", "api "+s.Name+" 5")

	t.Log("It leaves with its claim, under a warning.")
	ctx, warnings := kube.WithWarnings(t.Context())
	harness.Must(t, s.Client.Delete(ctx, &v1alpha1.PoolClaim{ObjectMeta: metav1.ObjectMeta{Name: "api"}}))
	kube.Says(t, strings.Join(*warnings, " "), "Deployment "+s.Name+"/api leaves DatabaseBudget")
}

func TestAClaimIsAdmittedLikeATemplate(t *testing.T) {
	t.Parallel()
	s := cluster.Scope(t)
	s.ApplyBudget("maxConnections: 43")
	idle := func(name string, replicas int32) any {
		return s.Recreating(kube.App{Name: name, Replicas: replicas, Image: kube.MissingImage})
	}
	s.Apply(idle("api", 4), idle("web", 4))
	for spec, message := range map[string]string{
		"pools: [{min: 5, max: 2, driver: hikari}]":            "spec.pools[0].min: Invalid value",
		"pools: [{min: 2, max: 5, driver: hikaru}]":            "PoolClaim " + s.Name + `/api: spec.pools[0].driver: `,
		"pools: [{min: 2, max: 5}]":                            "spec.pools[0].",
		"pools: [{size: 2, reserve: batch}]":                   `spec.pools[0].reserve: the budget has no reserve "batch"`,
		"pools: [{size: 2, driver: hikari, container: other}]": `/api: PoolClaim "api": spec.pools[0].container: the pod has no container "other"`,
		"pooler: main":     `spec.pooler: the budget has no pooler "main"`,
		"maxPods: 2":       "spec.pools: Required value",
		kube.Pools(11, 11): "/api does not fit DatabaseBudget \"" + s.Name + "\": it needs at least 44 connections (4 pods × 11: replicas 4), and 40 of 40 are free",
	} {
		s.Refuse(kube.Claim("api", spec), message)
	}
	s.Refuse(kube.ClaimOf("all", "{}", kube.Pools(1, 1)), "would select every pod")
	s.Refuse(kube.ClaimOf("all", "{matchExpressions: [{key: app, operator: DoesNotExist}]}", kube.Pools(1, 1)), "spec.selector: would select pods that have no label")
	s.Refuse(kube.ClaimOf("both", "{matchExpressions: [{key: app, operator: Exists}]}", kube.Pools(6, 6)), "it needs at least 24 connections", "16 of 40 are free")

	t.Log("Whatever would overrun through a claim is rejected, even a moment after it.")
	kube.Says(t, strings.Join(s.Apply(kube.Claim("api", kube.Pools(5, 5)), kube.Claim("late", kube.Pools(5, 5))), " "), "/late selects nothing at present")
	s.Refuse(idle("late", 5), "/late does not fit")
	s.Refuse(idle("api", 9), "/api does not fit")
	_, err := s.Scale("api", 9)
	kube.Denied(t, err, "/api does not fit")
	s.Refuse(`{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: api},
  spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: api}, maxReplicas: 9}}`, `HPA "api" maxReplicas 9`)
	cron := s.CronJob(kube.App{Name: "late", RunFor: time.Second})
	cron.Spec.JobTemplate.Spec.Parallelism = new(int32(5))
	s.Refuse(cron, "CronJob "+s.Name+"/late does not fit")
	s.WaitClaim("late", v1alpha1.ReasonNothingSelected)

	t.Log("Two claims may not select one workload.")
	s.Refuse(kube.ClaimOf("second", "{matchLabels: {app: api}}", kube.Pools(1, 1)), `is selected by PoolClaim "api", so PoolClaim "second" cannot have it too`)
	s.Apply(kube.ClaimOf("tier", "{matchLabels: {tier: db}}", kube.Pools(1, 1)))
	both := s.Recreating(kube.App{Name: "api", Replicas: 4, Image: kube.MissingImage})
	both.Spec.Template.Labels["tier"] = "db"
	kube.Says(t, strings.Join(s.Apply(both), " "), `PoolClaim "tier" cannot have it too`)
	s.WaitClaim("tier", v1alpha1.ReasonConflict)
	s.WaitPlan("Deployment api 4×5")
}

// Not parallel: admission fails open when it is slow.
func TestClaimsThatRaceTheirDeploysShareTheRoom(t *testing.T) {
	s := cluster.Scope(t)
	s.ApplyBudget("maxConnections: 23")
	var applies sync.WaitGroup
	answers := make([][2]error, 8)
	for i := range answers {
		name := fmt.Sprint("app-", i)
		for j, manifest := range []any{kube.Claim(name, kube.Pools(5, 5)), s.Recreating(kube.App{Name: name, Replicas: 1, Image: kube.MissingImage})} {
			applies.Go(func() { _, answers[i][j] = s.TryApply(manifest) })
		}
	}
	applies.Wait()
	joined := 0
	for _, pair := range answers {
		if err := errors.Join(pair[:]...); err == nil {
			joined++
		} else {
			kube.Denied(t, err, "does not fit")
		}
	}
	kube.AtMost(t, "workloads that joined", joined, 4)
	kube.AtMost(t, "1, to the workloads that joined", 1, joined)
	s.WaitBudget(func(b *v1alpha1.DatabaseBudget) error { return harness.Equal("floor", b.Status.Floor, int64(5*joined)) })
}

func TestAClaimCountsAnotherOperatorsPods(t *testing.T) {
	t.Parallel()
	s := cluster.Scope(t)
	s.ApplyBudget("maxConnections: 23")
	pod := func(number int) *corev1.Pod {
		pod := s.Pod(kube.App{Name: "connect"})
		pod.Name = fmt.Sprint("connect-", number)
		pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: "example.com/v1", Kind: "Connect", Name: "connect", UID: "1", Controller: new(true)}}
		return pod
	}
	s.Apply(pod(0))
	s.WaitSizes("connect", 0)
	s.Refuse(kube.Claim("connect", "maxPods: 11, "+kube.Pools(2, 9)), "Connect.example.com "+s.Name+"/connect does not fit")
	s.Refuse(kube.Claim("connect", "pools: [{size: 2, driver: hikari, container: other}]"), `the pod has no container "other"`)
	kube.Says(t, strings.Join(s.Apply(kube.Claim("connect", kube.Pools(2, 9))), " "), "Set the claim's maxPods")
	kube.Says(t, s.WaitClaim("connect", v1alpha1.ReasonGuaranteed, kube.Holds(1, 9)), "1 with no planned pods")

	s.Apply(kube.Claim("connect", "maxPods: 2, "+kube.Pools(2, 9)))
	s.WaitPlan("Connect.example.com connect 2×9")
	s.Apply(pod(1))
	s.WaitSizes("connect", 0, 9)
	s.Apply(kube.Claim("connect", "maxPods: 2, "+kube.Pools(6, 9)))
	s.WaitClaim("connect", v1alpha1.ReasonGuaranteed, kube.Holds(2, 18))
	s.Apply(pod(2))
	s.WaitEvent("WaitingForConnections connect-2")

	t.Log("A pod that waits starts by what its claim says by then.")
	s.Apply(kube.Claim("connect", "maxPods: 3, "+kube.Pools(2, 2)))
	s.WaitSizes("connect", 0, 2, 9)
}

func TestAClaimWinsOverATemplate(t *testing.T) {
	t.Parallel()
	s := cluster.Scope(t)
	s.ApplyBudget("maxConnections: 43")
	api := kube.App{Name: "api", Replicas: 1, Pools: kube.Pool(2, 4)}
	s.Deploy(api)
	warns := func(manifest any, parts ...string) {
		t.Helper()
		kube.Says(t, strings.Join(s.Apply(manifest), " "), parts...)
	}
	api.Env = map[string]string{"POOL_SIZE": "30"}
	warns(s.Deployment(api), `the size in POOL_SIZE of container "app" has no effect`, "kubectl poolbudget raise deployment/api -n "+s.Name+" --min N")

	warns(kube.Claim("api", kube.Pools(6, 6)), `PoolClaim "api" wins over the label and annotations`)
	kube.Says(t, s.WaitClaim("api", v1alpha1.ReasonGuaranteed), "wins over")
	s.Restart("api")
	s.WaitSizes("api", 6)

	t.Log("A claim can say that labelled pods have no pool, and so can a template.")
	warns(kube.Claim("api", "pools: []"), "/api leaves DatabaseBudget")
	s.WaitClaim("api", v1alpha1.ReasonNoPools)
	s.Restart("api")
	s.WaitSizes("api", 0)
	s.Deploy(kube.App{Name: "web", Replicas: 1, Pools: kube.Pool(2, 4)})
	warns(s.Deployment(kube.App{Name: "web", Replicas: 1, Pools: "[ ] # none\r\n"}), "/web leaves DatabaseBudget")
	s.WaitSizes("web", 0)
	s.Deploy(kube.App{Name: "worker", Replicas: 1, Pools: kube.Pool(2, 4)})
	warns(s.Deployment(kube.App{Name: "worker", Replicas: 1}), "/worker leaves DatabaseBudget")
	s.WaitHeld(0, 0)
	s.WaitPlan()
}

func TestOnlyClaimedPodsDependOnTheOperator(t *testing.T) {
	s, other := cluster.Scope(t), cluster.Scope(t)
	s.ApplyBudget("maxConnections: 100")
	s.Apply(kube.Claim("api", kube.Pools(2, 4)), kube.ClaimOf("rest", `{matchLabels: {tier: db}, matchExpressions: [{key: app, operator: NotIn, values: [api, cache]}]}`, kube.Pools(2, 4)))
	other.Apply(strings.ReplaceAll(kube.Claim("web", kube.Pools(2, 4)), "$SCOPE", s.Name))
	s.WaitClaim("api", v1alpha1.ReasonNothingSelected)
	s.WaitClaim("rest", v1alpha1.ReasonNothingSelected)
	other.WaitClaim("web", v1alpha1.ReasonNothingSelected)

	start := sync.OnceFunc(func() {
		for _, m := range cluster.Managers {
			harness.Must(t, m.Start())
		}
	})
	for _, m := range cluster.Managers {
		m.Stop(syscall.SIGTERM)
	}
	t.Cleanup(start)
	for labels, claimed := range map[string]bool{"app=api": true, "app=web": false, "app=ap": false, "tier=db": true, "tier=db,app=cache": false, "tier=db,app=web": true, "": false} {
		pod := s.Pod(kube.App{Name: "probe"})
		pod.Labels, _ = klabels.ConvertSelectorToLabelsMap(labels)
		if _, err := s.DryRun(pod); claimed != (err != nil && strings.Contains(err.Error(), "failed calling webhook")) || !claimed && err != nil {
			t.Errorf("a pod with %q: %v", labels, err)
		}
	}

	t.Log("A spec that cannot be used slips in, and the last one stays in force.")
	s.Apply(kube.Claim("api", "pools: [{min: 2, max: 5, driver: hikaru}]"), kube.Claim("new", "pools: [{min: 2, max: 5, driver: hikaru}]"))
	start()
	kube.Says(t, s.WaitClaim("api", v1alpha1.ReasonInvalidClaim), "Its last valid spec stays in force")
	kube.Says(t, s.WaitClaim("new", v1alpha1.ReasonInvalidClaim), "It selects nothing until")
	s.Apply(s.Deployment(kube.App{Name: "api", Replicas: 1}), s.Deployment(kube.App{Name: "new", Replicas: 1}))
	s.WaitSizes("api", 4)
	s.WaitSizes("new", 0)
}

func TestAClaimNeitherStrandsPodsNorStarvesANeighbour(t *testing.T) {
	t.Parallel()
	s := cluster.Scope(t)
	s.ApplyBudget("maxConnections: 23\nresize: Never")
	s.Deploy(kube.App{Name: "api", Replicas: 2})
	s.Apply(s.Recreating(kube.App{Name: "web", Replicas: 1, Pools: kube.Pool(2, 8)}))
	s.WaitSizes("web", 8)

	t.Log("Pods from before a claim must fit beside the other floors, and a lower max does not make them smaller.")
	s.Refuse(kube.Claim("api", kube.Pools(1, 10)), "pods from before their claims count at max", "18 above their floors, and the floors leave 15 of 20")
	s.Apply(kube.Claim("api", kube.Pools(1, 5)))
	s.WaitClaim("api", v1alpha1.ReasonGuaranteed, kube.Holds(2, 10))
	s.Apply(kube.Claim("api", kube.Pools(1, 2)))
	s.WaitClaim("api", v1alpha1.ReasonGuaranteed, kube.Holds(2, 10))

	t.Log("A pod at the gate is replaced once its claim has changed in more than its sizes.")
	s.Apply(kube.Claim("late", "pools: [{size: 1, processes: 3}]"), s.Recreating(kube.App{Name: "late", Replicas: 1}))
	s.WaitPods("late", 0, 1)
	s.Apply(kube.Claim("late", "pools: [{size: 1}]"))
	s.WaitPods("late", 1, 0)
}

func TestWhatAClaimOverridesMustHoldWithoutIt(t *testing.T) {
	t.Parallel()
	s := cluster.Scope(t)
	s.ApplyBudget("maxConnections: 23")
	db := kube.App{Name: "db", Replicas: 1, Pools: kube.Pool(2, 4)}
	selecting := func() *appsv1.StatefulSet {
		set := s.StatefulSet(db)
		set.Spec.Selector.MatchLabels[v1alpha1.BudgetLabel] = s.Name
		return set
	}
	s.Apply(selecting())
	s.WaitSizes("db", 4)
	s.Refuse(strings.Replace(kube.Claim("db", kube.Pools(6, 6)), "$SCOPE", "other", 1), "its controller would lose them")

	s.Apply(kube.Claim("db", kube.Pools(6, 6)))
	s.WaitClaim("db", v1alpha1.ReasonGuaranteed)
	db.Pools = "- {mni: 1, max: 4}"
	s.Refuse(selecting(), `unknown field "mni"`)
	db.Pools = "- {size: 30}"
	s.Apply(selecting())
	harness.Eventually(t, func() error { // the replica that answers may not have seen that yet
		if _, err := s.TryKubectl("delete", "poolclaim/db", "--dry-run=server"); err == nil || !strings.Contains(err.Error(), "/db does not fit") {
			return fmt.Errorf("the deletion is answered with %w", err)
		}
		return nil
	})

	t.Log("A claim is checked against pods that it selects without their template.")
	s.Apply(s.StatefulSet(kube.App{Name: "plain", Replicas: 1}))
	s.WaitSizes("plain", 0)
	s.Refuse(kube.ClaimOf("one", "{matchLabels: {statefulset.kubernetes.io/pod-name: plain-0}}", "pools: [{size: 2, driver: hikari, container: other}]"), `no container "other"`)
}
