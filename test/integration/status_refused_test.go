package integration

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolbudget/poolbudget/test/harness"
	"github.com/poolbudget/poolbudget/test/harness/kube"
)

// freezeStatus has the API server refuse, from some moment soon, the writes to a resource's status for which the CEL expression is true.
func freezeStatus(s *kube.Scope, group, resource, when string) (allow func()) {
	s.T.Helper()
	allow = func() {
		s.Kubectl("delete", "validatingadmissionpolicybinding,validatingadmissionpolicy", s.Name, "--ignore-not-found")
	}
	s.T.Cleanup(allow)
	s.Apply(fmt.Sprintf(`
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: $SCOPE}
spec:
  matchConstraints:
    resourceRules:
    - {apiGroups: [%s], apiVersions: ["*"], operations: [UPDATE], resources: [%s/status]}
  validations: [{expression: "!(%s)", message: the status is frozen}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: $SCOPE}
spec: {policyName: $SCOPE, validationActions: [Deny]}`, group, resource, when))
	return allow
}

// refuseStatusWrites makes the API server refuse every write to the status of the scope's budget, until the returned function is called.
func refuseStatusWrites(s *kube.Scope) (allow func()) {
	s.T.Helper()
	allow = freezeStatus(s, "poolbudget.io", "databasebudgets", "request.name == '$SCOPE'")
	harness.Eventually(s.T, func() error {
		err := cluster.Client.Status().Update(s.T.Context(), s.GetBudget(), client.DryRunAll)
		return harness.Equal("the policy is in force", strings.Contains(fmt.Sprint(err), "the status is frozen"), true)
	})
	return allow
}

// guaranteedFourPods runs one pod of an app whose stored guarantee covers four and their surge.
func guaranteedFourPods(t *testing.T) *kube.Scope {
	t.Helper()
	s := cluster.Scope(t)
	s.ApplyBudget("maxConnections: 100")
	s.Apply(autoscalerOf("v2", "apps/v1", "Deployment", "api", 4))
	s.Deploy(kube.App{Name: "api", Replicas: 1, Pools: kube.Pool(5, 5)})
	s.WaitPlan("Deployment api 5×5")
	s.WaitHeld(5, 0)
	return s
}

func TestARefusedStatusWriteShowsInAnEventAndAMetric(t *testing.T) {
	t.Parallel()
	s := guaranteedFourPods(t)
	refuseStatusWrites(s)
	s.Kubectl("scale", "deployment/api", "--replicas=4")
	s.WaitRollout("api")

	harness.Eventually(t, func() error {
		events := s.Kubectl("get", "events", "--all-namespaces", "--output=jsonpath={.items[*].message}",
			"--field-selector=type=Warning,reason=StatusWriteFailed,involvedObject.kind=DatabaseBudget,involvedObject.name="+s.Name)
		return harness.Equal("a StatusWriteFailed event quotes the refusal", strings.Contains(events, "the status is frozen"), true)
	})
	counted := regexp.MustCompile(`\npoolbudget_status_write_failures_total\{budget="` + s.Name + `"\} [1-9]`)
	harness.Must(t, harness.Equal("the failures are counted", counted.MatchString(operatorMetrics(t)), true))
}

func TestANewLeaderThatCannotWriteTheStatusStillStartsGuaranteedPods(t *testing.T) {
	s := guaranteedFourPods(t)
	allow := refuseStatusWrites(s)
	changeLeader(s)

	s.Kubectl("scale", "deployment/api", "--replicas=4")
	harness.Within(t, 90*time.Second, func() error { return s.RolledOut("api") })
	failures := regexp.MustCompile(`\npoolbudget_status_write_failures_total\{budget="` + s.Name + `"\} [0-9]{1,2}\n`)
	harness.Must(t, harness.Equal("under 100 writes were tried", failures.MatchString(operatorMetrics(t)), true))
	allow()
	s.WaitHeld(20, 0)
}
