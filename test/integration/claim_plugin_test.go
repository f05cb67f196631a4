package integration

import (
	"strings"
	"testing"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/cli"
	"github.com/poolbudget/poolbudget/test/harness"
	"github.com/poolbudget/poolbudget/test/harness/kube"
)

// asAdmin runs the plugin as somebody who has the role admin in the scope's namespace, and no other right.
func asAdmin(s *kube.Scope) func(command string) pluginResult {
	s.Kubectl("create", "rolebinding", "team", "--clusterrole=admin", "--user=team")
	harness.Eventually(s.T, func() error {
		_, err := s.TryKubectl("get", "poolclaims,deployments", "--as=team")
		return err
	})
	return func(command string) pluginResult {
		return plugin(s.T, "", append(strings.Fields(command), "-n", s.Name, "--as=team")...)
	}
}

func TestANamespacesAdminSeesItsShareAndRaisesIt(t *testing.T) {
	t.Parallel()
	s, neighbours := cluster.Scope(t), cluster.Scope(t)
	s.ApplyBudget("maxConnections: 48")
	s.Apply(kube.Claim("api", kube.Pools(2, 10)), s.Deployment(kube.App{Name: "worker", Pools: kube.Pool(2, 10)}))
	neighbour := s.Deployment(kube.App{Name: "web", Replicas: 2, Pools: kube.Pool(2, 10)})
	neighbour.Namespace, neighbour.Spec.Paused = neighbours.Name, true
	neighbours.Apply(neighbour)
	s.Deploy(kube.App{Name: "worker", Replicas: 2, Pools: kube.Pool(2, 5)})
	s.Deploy(kube.App{Name: "api", Replicas: 2})
	s.WaitClaim("api", v1alpha1.ReasonGuaranteed, kube.Holds(2, 10))
	admin := asAdmin(s)

	status := admin("status")
	harness.Must(t, status.has(cli.ExitOK, "PoolClaim "+s.Name+"/api is Ready", "Deployment api 5 2 × 5 3 × 2 10", "Deployment worker "+s.Name+" 2 × 5 10"))
	harness.Must(t, harness.Equal("the status names the neighbour", strings.Contains(status.text+s.Kubectl("get", "poolclaims", "--output=yaml"), neighbours.Name), false))
	harness.Must(t, admin("explain deployment/api").has(cli.ExitOK, `claim: PoolClaim "api": 1 workload guaranteed`, "size: 5", "guarantee: 3 pods × 2"))

	t.Log("The manual's command raises a claimed workload, and a labelled one.")
	raise, undo := harness.Line(t, "docs/claims.md", "sh", "raise", "--min"), harness.Line(t, "docs/claims.md", "sh", "raise", "--undo")
	for _, name := range []string{"api", "worker"} {
		own := strings.NewReplacer("kubectl poolbudget ", "", " -n shop", "", "/api", "/"+name)
		harness.Must(t, admin(own.Replace(raise)).has(cli.ExitOK, "Deployment "+neighbours.Name+"/web from 5 to", "is restarting"))
		s.WaitRollout(name)
		s.WaitSizes(name, 10, 10)
		harness.Must(t, admin("raise deployment/"+name+" --min 20").has(cli.ExitError, "does not fit"))
		harness.Must(t, admin(own.Replace(undo)).has(cli.ExitOK, "asks for what it did before"))
		s.WaitRollout(name)
		s.WaitBudget(func(b *v1alpha1.DatabaseBudget) error { return harness.Equal("floor", b.Status.Floor, 18) })
		harness.Must(t, admin(own.Replace(undo)).has(cli.ExitError, "nothing to undo"))
	}
	harness.Must(t, harness.Equal("claims", s.Kubectl("get", "poolclaims", "--output=name"), "poolclaim.poolbudget.io/api"))
}

func TestRaiseGuaranteesMoreReplicas(t *testing.T) {
	t.Parallel()
	s := cluster.Scope(t)
	s.ApplyBudget("maxConnections: 43\nautoscaling: Shared")
	s.Apply(`{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: api},
  spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: api}, maxReplicas: 30}}`)
	s.Deploy(kube.App{Name: "api", Replicas: 1, Pools: kube.Pool(2, 2)})
	admin, pod := asAdmin(s), s.Pods("api")[0].UID
	harness.Must(t, admin("raise deployment/api --guaranteed-replicas 8").has(cli.ExitOK, "No other workload's pool shrinks"))
	s.WaitPlan("Deployment api 9×2")
	harness.Must(t, admin("raise deployment/api --undo").has(cli.ExitOK))
	s.WaitPlan("Deployment api 2×2")
	harness.Must(t, harness.Equal("the pod", s.Pods("api")[0].UID, pod))
}

func TestPlanLiveReadsClaims(t *testing.T) {
	t.Parallel()
	s := cluster.Scope(t)
	s.ApplyBudget("maxConnections: 43")
	s.Deploy(kube.App{Name: "api", Replicas: 3})
	live := func(claim string) pluginResult {
		return plugin(t, strings.ReplaceAll(claim, "$SCOPE", s.Name), "plan", "--live", "-f", "-", "-n", s.Name)
	}
	harness.Must(t, live(kube.Claim("api", kube.Pools(2, 10))).has(cli.ExitOK, "/api joins."))
	harness.Must(t, live(kube.Claim("api", kube.Pools(11, 11))).has(cli.ExitDoesNotFit))
	harness.Must(t, live(kube.Claim("api", "pools: [{size: 2, driver: hikari, container: other}]")).has(cli.ExitError, `no container "other"`))
	s.Apply(kube.Claim("api", kube.Pools(2, 10)))
	s.WaitPlan("Deployment api 4×10")
	harness.Must(t, live(kube.Claim("api", kube.Pools(2, 6))).has(cli.ExitOK, "/api: pool size 10 → 6."))
	harness.Must(t, live(kube.ClaimOf("second", "{matchLabels: {app: api}}", kube.Pools(2, 6))).has(cli.ExitError, `is selected by PoolClaim "api"`))
}
