package integration

import (
	"fmt"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/test/harness"
	"github.com/poolbudget/poolbudget/test/harness/kube"
)

// quotaScope has a large budget, of which its own namespace may have so many connections.
func quotaScope(t *testing.T, most int) *kube.Scope {
	t.Helper()
	s := cluster.Scope(t)
	s.ApplyBudget(fmt.Sprintf(`
maxConnections: 100
quotas: [{name: team, max: %d, namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: $SCOPE}}}]`, most))
	return s
}

func TestAQuotaCapsAPodWithAnotherDeclarationThanItsOwners(t *testing.T) {
	t.Parallel()
	s := quotaScope(t, 4)
	s.Deploy(kube.App{Name: "api", Replicas: 1, Pools: kube.Pool(2, 2)})
	history := s.Follow()

	pod := s.Pod(kube.App{Name: "large", Pools: "- {size: 80}"})
	pod.OwnerReferences = controlledBy(s, "{apiVersion: apps/v1, kind: Deployment, metadata: {name: api}}")
	s.Apply(pod)
	staysWithin(t, history, 4)
	s.WaitHeld(2, 1)
	s.Restart("api")
	s.WaitRollout("api")
}

func TestANewcomerInAFullQuotaGetsItsRoomInsideThatQuota(t *testing.T) {
	t.Parallel()
	s, outside := quotaScope(t, 20), cluster.Scope(t)
	outside.Apply(drawingOn(s, outside.Deployment(kube.App{Name: "shop", Replicas: 2, Pools: kube.Pool(2, 10)})))
	outside.WaitSizes("shop", 10, 10)
	s.Deploy(kube.App{Name: "api", Replicas: 4, Pools: kube.Pool(2, 10)})
	s.WaitSizes("api", 4, 4, 4, 4)
	inQuota, beyond := s.Follow(), outside.Follow()

	// 16 held + 2 for api's surge + 8 is 6 above the quota, and each eviction frees 2.
	s.Apply(s.Recreating(kube.App{Name: "worker", Replicas: 1, Pools: kube.Pool(8, 8)}))
	s.WaitRollout("worker")
	staysWithin(t, inQuota, 20)
	s.WaitCondition(v1alpha1.ConditionReady, metav1.ConditionTrue)
	s.WaitSizes("api", 2, 2, 2, 4)
	harness.Must(t, beyond.NoEvictions())
}

func TestAPoolThroughAPoolerWithOverheadAboveItsQuotaIsExplained(t *testing.T) {
	s, outside := cluster.Scope(t), cluster.Scope(t)
	const spec = `
quotas: [{name: team, max: 1, namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: $SCOPE}}}]
poolers: [{name: main, namespace: $SCOPE, maxClientConnections: 100, users: [{name: api, size: 5}]}]`
	s.ApplyBudget("maxConnections: 100" + spec)
	listener := func(replicas int32) *appsv1.Deployment {
		return s.Deployment(kube.App{Name: "listener", Replicas: replicas, Pools: "- {size: 5, user: api, via: main, overhead: 1}"})
	}
	s.Refuse(listener(1), `does not fit quota "team"`)

	// With the capacity exceeded too, it is a suspect under a limit that it fits.
	large := drawingOn(s, outside.Deployment(kube.App{Name: "large", Replicas: 1, Pools: "- {size: 500}"}))
	unchecked(s, func() { s.Apply(listener(1), large) })
	t.Parallel()
	s.WaitBudget(func(b *v1alpha1.DatabaseBudget) error { return harness.Equal("floor", b.Status.Floor, 2*1+2*500) })
	kube.Says(t, strings.Join(s.ApplyBudget("maxConnections: 120"+spec), "\n"), "The floors add up to 1002")
	s.Refuse(listener(2), `does not fit quota "team"`)
	s.WaitCondition(v1alpha1.ConditionStalled, metav1.ConditionTrue, v1alpha1.ReasonOverBudget)
}
