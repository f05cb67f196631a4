package integration

import (
	"fmt"
	"strings"
	"testing"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/cli"
	"github.com/poolbudget/poolbudget/test/harness"
	"github.com/poolbudget/poolbudget/test/harness/kube"
)

// onTwoBudgets has the Deployment api, with a pool in the first scope's budget and one in the second's.
func onTwoBudgets(t *testing.T, firstSpec, secondSpec string) (s, second *kube.Scope) {
	t.Helper()
	t.Parallel()
	s, second = cluster.Scope(t), cluster.Scope(t)
	s.ApplyBudget("maxConnections: 43\n" + firstSpec)
	second.ApplyBudget("maxConnections: 43\n" + secondSpec)
	s.Apply(kube.Claim("api", fmt.Sprintf("pools: [{size: 2, env: {FIRST: $(SIZE)}}, {size: 2, env: {POOL_SIZE: $(SIZE)}, budget: %s}]", second.Name)))
	s.Deploy(kube.App{Name: "api", Replicas: 1})
	s.WaitClaim("api", v1alpha1.ReasonGuaranteed, kube.Holds(1, 4))
	return s, second
}

func TestRaiseRestartsAPodWhosePoolStartedInObserve(t *testing.T) {
	s, second := onTwoBudgets(t, "", "")
	harness.Must(t, raiseIn(s, "deployment/api --pool=1 --min=3 --restart=false").has(cli.ExitOK))
	second.ApplyBudget("maxConnections: 43\nmode: Observe")
	s.Kubectl("wait", "poolclaim/api", fmt.Sprintf("--for=jsonpath={.status.modes.%s}=Observe", second.Name), "--timeout="+harness.Timeout.String())
	s.Kubectl("delete", "pods", "--selector=app=api")
	s.WaitClaim("api", v1alpha1.ReasonGuaranteed, kube.Holds(1, 5))
	s.WaitRollout("api")
	harness.Must(t, plugin(t, "", "explain", "deployment/api", "-n", s.Name).has(cli.ExitOK, "2, own"))

	second.ApplyBudget("maxConnections: 43\nmode: Enforce")
	harness.Must(t, raiseIn(s, "deployment/api --pool=1 --min=3").has(cli.ExitOK, "is restarting"))
}

func TestAnOverrunInWarnNeitherStopsARaiseNorHidesItsWait(t *testing.T) {
	s, second := onTwoBudgets(t, "mode: Warn", "resize: Never")
	harness.Must(t, raiseIn(s, "deployment/api --min=30 --restart=false").has(cli.ExitOK))
	harness.Must(t, raiseIn(s, "deployment/api --pool=1 --min=3 --restart=false").has(cli.ExitOK))

	second.Deploy(kube.App{Name: "worker", Replicas: 1, Pools: kube.Pool(1, 30)})
	second.WaitSizes("worker", 17)
	harness.Must(t, raiseIn(s, "deployment/api --pool=1 --min=15 --timeout=3s").has(cli.ExitError, "the raise stands, but no pod was replaced"))
	s.WaitClaim("api", v1alpha1.ReasonWaitingForRoom, kube.Holds(1, 4))
	noRestarts(s)
}

func TestRaiseGoesByTheModeOfItsPoolsBudget(t *testing.T) {
	s, second := onTwoBudgets(t, "mode: Observe", "")
	admin := asAdmin(s)

	harness.Must(t, harness.Equal("the budgets that explain shows in Observe", strings.Count(admin("explain deployment/api").text, "Observe: no pod"), 1))
	harness.Must(t, admin("status").has(cli.ExitOK, s.Name+`", mode Observe`, second.Name+`", mode Enforce`, "1 workload guaranteed"))
	harness.Must(t, admin("raise deployment/api --min=3").has(cli.ExitError, s.Name+`" is in Observe`))
	harness.Must(t, admin("raise deployment/api --guaranteed-replicas=2").has(cli.ExitOK))
	noRestarts(s)
	harness.Must(t, admin("raise deployment/api --pool=1 --min=3").has(cli.ExitOK, "is restarting"))
	s.WaitRollout("api")
	harness.Must(t, admin("raise deployment/api --undo").has(cli.ExitOK, "is restarting"))
}
