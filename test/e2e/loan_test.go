package e2e

import (
	"fmt"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/poolbudget/poolbudget/test/harness"
	"github.com/poolbudget/poolbudget/test/harness/kube"
	"github.com/poolbudget/poolbudget/test/harness/pgtest"
)

// The old pods drain until the test ends them, so a rollout that waited for one would never end.
func TestARolloutBorrowsFromAnIdleNeighbourAndRepaysIt(t *testing.T) {
	t.Parallel()
	for policy, guaranteed := range map[string]int{"Reserved": 1, "Shared": 9} {
		t.Run(policy, func(t *testing.T) {
			t.Parallel()
			db, s := pgtest.Start(t, pgtest.Options{Settings: map[string]string{"max_connections": "42"}}), cluster.Scope(t)
			s.ApplyBudget("maxConnections: 42\nautoscaling: " + policy)
			lender := s.Recreating(kube.App{Name: "lender", Replicas: 1, Pools: kube.Pool(3, 3), URL: db.URL(pgtest.App)})
			lender.Annotations = map[string]string{"poolbudget.io/guaranteed-replicas": fmt.Sprint(guaranteed)}
			s.Apply(lender, `{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: lender},
  spec: {maxReplicas: 9, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: lender}}}`)
			api := lingering(s, kube.App{Name: "api", Replicas: 3, Pools: kube.Pool(3, 3), URL: db.URL(pgtest.App)})
			api.Spec.Template.Spec.TerminationGracePeriodSeconds = new(int64((5 * time.Minute).Seconds()))
			s.Apply(api)
			s.WaitRollout("api")
			s.WaitRollout("lender")

			s.Restart("api")
			s.WaitRollout("api")
			t.Log("A pod that is evicted is replaced while it drains.")
			running := slices.DeleteFunc(s.Pods("api"), func(pod corev1.Pod) bool { return pod.DeletionTimestamp != nil })
			s.Evict(running[0].Name)
			s.WaitPods("api", 7, 0)
			harness.Must(t, s.IsReady())

			t.Log("The lender jumps to its peak. It gets what is not on loan, and the rest when the drain ends.")
			_, err := s.Scale("lender", 9)
			harness.Must(t, err)
			s.WaitPods("lender", 6, 3)
			s.WaitEvent("WaitingForConnections lender", "on its way back from 4 draining pods")
			for _, pod := range s.Pods("api") {
				if pod.DeletionTimestamp != nil {
					harness.Must(t, cluster.Signal(t.Context(), s.Name, pod.Name, "KILL"))
				}
			}
			s.WaitRollout("lender")
			harness.Must(t, harness.Equal("refusals", db.Refusals(), 0))
		})
	}
}
