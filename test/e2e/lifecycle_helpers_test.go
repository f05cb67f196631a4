package e2e

import (
	"context"
	"fmt"
	"maps"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/poolbudget/poolbudget/test/harness"
	"github.com/poolbudget/poolbudget/test/harness/kube"
	"github.com/poolbudget/poolbudget/test/harness/pgtest"
)

// lingering is a Deployment whose old pods keep their connections until the test ends.
func lingering(s *kube.Scope, app kube.App) *appsv1.Deployment {
	app.Drain = time.Hour
	deployment := s.Deployment(app)
	deployment.Spec.Template.Spec.TerminationGracePeriodSeconds = new(int64(3600))
	s.T.Cleanup(func() {
		s.Kubectl("delete", "deployment", app.Name, "--wait=false")
		s.Kubectl("delete", "pods", "--selector=app="+app.Name, "--grace-period=1", "--wait=false")
	})
	return deployment
}

// stuckAtTheGate leaves "api" with one running pod, one draining, and one waiting
// for the draining one's connections. The server has room for all three.
func stuckAtTheGate(t *testing.T) *kube.Scope {
	t.Helper()
	db, s := pgtest.Start(t, pgtest.Options{}), cluster.Scope(t)
	s.ApplyBudget("maxConnections: 7")
	s.Apply(lingering(s, kube.App{Name: "api", Replicas: 1, Pools: kube.Pool(2, 2), URL: db.URL(pgtest.App)}))
	s.WaitRollout("api")
	s.Restart("api")
	s.WaitRollout("api")
	s.Restart("api")
	harness.Eventually(t, func() error { return harness.Equal("gated pods", len(s.GatedPods("api")), 1) })
	harness.Consistently(t, time.Second, func() error { return harness.Equal("gated pods", len(s.GatedPods("api")), 1) })
	return s
}

// restoreOperatorAfter gives the next test the usual install, whatever this one has done to it.
func restoreOperatorAfter(t *testing.T) {
	t.Helper()
	t.Cleanup(func() {
		harness.Must(t, cluster.InstallChart())
		waitForOperatorPods(t, 2)
	})
}

// stopOperator takes every replica away and leaves the webhooks, as an outage does.
func stopOperator(t *testing.T) {
	t.Helper()
	scaleOperator(t, 0)
	waitForOperatorPods(t, 0)
}

func releaseWithPlugin(t *testing.T) {
	t.Helper()
	_, err := harness.Output(cluster.Command(harness.Path("bin/kubectl-poolbudget"), "release"))
	harness.Must(t, err)
}

func scaleOperator(t *testing.T, replicas int) {
	t.Helper()
	_, err := cluster.Kubectl("scale", "deployment/poolbudget", "--namespace", kube.OperatorNamespace, fmt.Sprint("--replicas=", replicas))
	harness.Must(t, err)
}

func waitForOperatorPods(t *testing.T, want int) {
	t.Helper()
	harness.Eventually(t, func() error {
		pods, err := cluster.OperatorPods(context.Background())
		if err != nil {
			return err
		}
		return harness.Equal("operator pods", len(pods), want)
	})
}

// undisturbed returns a check that a workload's pods are those of now, none of them restarted.
func undisturbed(s *kube.Scope, name string) func() {
	restarts := func() map[types.UID]int32 {
		counts := map[types.UID]int32{}
		for _, pod := range s.Pods(name) {
			if pod.DeletionTimestamp == nil {
				counts[pod.UID] = pod.Status.ContainerStatuses[0].RestartCount
			}
		}
		return counts
	}
	before := restarts()
	return func() {
		s.T.Helper()
		if after := restarts(); len(before) == 0 || !maps.Equal(before, after) {
			s.T.Errorf("the pods of %s and their restarts went from %v to %v", name, before, after)
		}
	}
}
