package server

import (
	"fmt"
	"testing"

	"github.com/poolbudget/poolbudget/internal/leader/leadertest"
)

func TestTheLargestFloorIsTheLastThatAdmissionTakes(t *testing.T) {
	for _, spec := range []string{"", ", quotas: [{name: shop, max: 70, namespaceSelector: {}}]"} {
		c := leadertest.New(t, "maxConnections: 100"+spec)
		pool := func(least int) string { return fmt.Sprintf("min: %d, max: 40, processes: 2, overhead: 1", least) }
		api := c.Add(leadertest.Deployment("api", 3, pool(2)))
		c.Add(leadertest.Deployment("web", 1, "size: 9"))
		c.Record()
		snap := c.Snapshot()
		largest := runningOf(snap, snap.Workload(api.Ref), claimedPods(snap)).Planned[0].LargestFloor
		for least, refused := range map[int]bool{largest: false, largest + 1: true} {
			leadertest.Equal(t, leadertest.DryRun(c.Cache, leadertest.Deployment("api", 3, pool(least)), c.Now).Refusal != nil, refused)
		}
	}
}
