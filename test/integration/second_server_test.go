package integration

import (
	"encoding/json"
	"fmt"
	"maps"
	"testing"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/test/harness"
	"github.com/poolbudget/poolbudget/test/harness/kube"
)

func twoServers(t *testing.T) (primary, standby *kube.Scope, pools string) {
	t.Helper()
	t.Parallel()
	primary, standby = cluster.Scope(t), cluster.Scope(t)
	primary.ApplyBudget("maxConnections: 23\ntimeouts: {acquire: 1s}")
	standby.ApplyBudget("maxConnections: 13\ntimeouts: {acquire: 3s}")
	return primary, standby, fmt.Sprintf(`
- {min: 4, max: 15, env: {WRITE: "$(SIZE) $(ACQUIRE_TIMEOUT_MS)"}}
- {min: 3, max: 15, env: {READ: "$(SIZE) $(ACQUIRE_TIMEOUT_MS)"}, budget: %s}`, standby.Name)
}

func TestEachPoolFollowsItsOwnBudget(t *testing.T) {
	primary, standby, pools := twoServers(t)
	primary.Refuse(primary.Deployment(kube.App{Name: "api", Replicas: 3, Pools: pools}), fmt.Sprintf("does not fit DatabaseBudget %q", standby.Name))
	primary.Deploy(kube.App{Name: "api", Replicas: 1, Pools: pools})
	primary.WaitPlan("Deployment api 2×10")
	standby.WaitPlan("Deployment api 2×5")
	pod := primary.Pods("api")[0]
	seen := variablesOf(&pod, &pod.Spec.Containers[0])
	harness.Must(t, harness.Equal("WRITE and READ", [2]string{seen["WRITE"], seen["READ"]}, [2]string{"10 1000", "5 3000"}))
}

func TestAPodGetsBothGrantsOrNeither(t *testing.T) {
	primary, standby, pools := twoServers(t)
	standby.Apply(standby.Pod(kube.App{Name: "report", Pools: "- {size: 10}"}))
	standby.WaitPods("report", 1, 0)
	primary.Apply(primary.Pod(kube.App{Name: "both", Pools: pools}))
	standby.WaitBudget(func(b *v1alpha1.DatabaseBudget) error { return harness.Equal("waitingPods", b.Status.WaitingPods, 1) })

	// While it waits, it holds nothing of the primary.
	primary.Apply(primary.Pod(kube.App{Name: "whole", Pools: "- {size: 20}"}))
	primary.WaitPods("whole", 1, 0)
	harness.Must(t, harness.Equal("grant", primary.GatedPods("both")[0].Annotations[v1alpha1.GrantAnnotation], ""))

	standby.Kubectl("delete", "pod/report")
	primary.Kubectl("delete", "pod/whole")
	var grant v1alpha1.Grant
	harness.Must(t, json.Unmarshal([]byte(primary.WaitPods("both", 1, 0)[0].Annotations[v1alpha1.GrantAnnotation]), &grant))
	if want := map[string]int{primary.Name: 4, standby.Name: 3}; !maps.Equal(grant.Connections, want) {
		t.Errorf("granted %v, want %v", grant.Connections, want)
	}
}
