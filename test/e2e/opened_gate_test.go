package e2e

import (
	"errors"
	"regexp"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/test/harness"
	"github.com/poolbudget/poolbudget/test/harness/kube"
	"github.com/poolbudget/poolbudget/test/harness/pgtest"
)

func TestAGateOpenedByHandStartsNoOtherPod(t *testing.T) {
	t.Parallel()
	// The server has one slot more than the budget, which is what the opened pod overdraws.
	db, s := pgtest.Start(t, pgtest.Options{Settings: map[string]string{"max_connections": "101"}}), cluster.Scope(t)
	s.ApplyBudget("maxConnections: 100")
	s.Apply(s.Recreating(kube.App{Name: "api", Replicas: 1, Pools: kube.Pool(2, 80), URL: db.URL(pgtest.App)}))
	s.WaitSizes("api", 80)
	s.Apply(s.Deployment(kube.App{Name: "worker", Replicas: 4, Pools: kube.Pool(18, 18), URL: db.URL(pgtest.App)}))
	s.WaitHeld(80, 4)

	command := regexp.MustCompile(`(?m)^kubectl -n shop patch pod \S+ -p '(.*)'$`).FindStringSubmatch(harness.Read(t, "docs/operating.md"))
	harness.Must(t, harness.Equal("the manual has the command", command != nil, true))
	s.Kubectl("patch", "pod", s.GatedPods("worker")[0].Name, "-p", command[1])
	harness.Eventually(t, func() error { return harness.Equal("connections", db.Connections(pgtest.App), 98) })
	harness.Consistently(t, 5*time.Second, func() error {
		return errors.Join(harness.Equal("gated pods", len(s.GatedPods("worker")), 3), harness.Equal("refused connections", db.Refusals(), 0))
	})
	s.WaitHeld(98, 3)

	s.Kubectl("delete", "pods", "--selector=app=api")
	s.WaitRollout("worker")
	s.WaitRollout("api")
	s.WaitCondition(v1alpha1.ConditionReady, metav1.ConditionTrue)
	harness.Must(t, harness.Equal("refused connections", db.Refusals(), 0))
}
