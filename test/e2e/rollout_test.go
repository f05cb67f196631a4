package e2e

import (
	"strings"
	"testing"
	"time"

	"github.com/poolbudget/poolbudget/test/harness"
	"github.com/poolbudget/poolbudget/test/harness/kube"
	"github.com/poolbudget/poolbudget/test/harness/pgtest"
)

func TestThreeRolloutsInARowCauseNoRefusal(t *testing.T) {
	t.Parallel()
	db, s := pgtest.Start(t, pgtest.Options{}), cluster.Scope(t)
	s.ApplyBudget("maxConnections: 100")
	s.Deploy(kube.App{
		Name: "api", Replicas: 10, Pools: kube.Pool(4, 15), URL: db.URL(pgtest.App), Drain: 4 * time.Second,
		Env: map[string]string{"POOL_SIZE": "50"},
	})
	for _, pod := range s.Pods("api") {
		if log := s.Log(pod.Name); !strings.Contains(log, "pool size 7\n") {
			t.Errorf("%s did not see a size of 7:\n%s", pod.Name, log)
		}
	}

	for range 3 {
		s.Restart("api")
		s.WaitRollout("api")
	}

	harness.Eventually(t, func() error { return harness.Equal("connections", db.Connections(pgtest.App), 70) })
	harness.Must(t, harness.Equal("refusals", db.Refusals(), 0))
}

// The old pods outlast the test, so a rollout that waited for one would never end.
func TestRolloutWithRoomToSpareDoesNotWait(t *testing.T) {
	t.Parallel()
	db, s := pgtest.Start(t, pgtest.Options{}), cluster.Scope(t)
	s.ApplyBudget("maxConnections: 100")
	s.Apply(lingering(s, kube.App{Name: "api", Replicas: 4, Pools: kube.Pool(4, 10), URL: db.URL(pgtest.App)}))
	s.WaitRollout("api")

	s.Restart("api")
	s.WaitRollout("api")

	harness.Must(t, harness.Equal("connections of 4 old and 4 new pods", db.Connections(pgtest.App), 80))
	harness.Must(t, harness.Equal("refusals", db.Refusals(), 0))
}
