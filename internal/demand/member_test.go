package demand_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/poolbudget/poolbudget/internal/demand"
	fixture "github.com/poolbudget/poolbudget/internal/leader/leadertest"
	"github.com/poolbudget/poolbudget/internal/workload"
)

const everything = `maxConnections: 100, reserves: {named: [{name: batch, connections: 6}]},
	quotas: [{name: previews, max: 20, namespaceSelector: {matchLabels: {env: preview}}}],
	poolers: [{name: main, namespace: shop, maxClientConnections: 50, users: [{name: app, size: 4}]}]`

func TestFloorsAndCosts(t *testing.T) {
	for pool, want := range map[string]string{
		"min: 2, max: 9": "2 by min; orders 2",
		"size: 4, processes: 3, overflow: 1, overhead: 2":                              "4 by size; orders 17",
		"min: 1, max: 9, nested: {threads: 4, connectionsPerThread: 2}":                "5 by nested; orders 5",
		"min: 1, max: 9, load: {requestsPerSecond: 2000, holdTime: 21ms}":              "5 by load; orders 5",
		"min: 1, max: 9, load: {requestsPerSecond: 1000, holdTime: 70ms}":              "7 by load; orders 7",
		"min: 1, max: 9, processes: 2, load: {requestsPerSecond: 600, holdTime: 0.1s}": "3 by load; orders 6",
		"min: 2, max: 9, reserve: batch":                                               "2 by min; orders/reserve/batch 2",
		"size: 3, overhead: 1, via: main, user: app":                                   "3 by size; orders 1; orders/pooler/main 3",

		"min: 1, max: 4, nested: {threads: 4, connectionsPerThread: 2}": "pools[0].nested: the floor is 5 (4 threads × (2 connections − 1) + 1), above max 4; raise max to 5",
		"size: 7, reserve: batch":        `one pod needs 7 connections of reserve "batch", which has 6`,
		"size: 1, reserve: bach":         `no reserve "bach"; add it to spec.reserves.named, or use one of "batch"`,
		"size: 1, via: other, user: app": `no pooler "other"`,
		"size: 1, via: main, user: root": `pooler "main" has no user "root"`,
	} {
		c := fixture.New(t, everything)
		member := c.Memberships(c.Add(fixture.Deployment("api", 10, pool)).Ref)[0]
		got := fmt.Sprint(member.Problem)
		if member.Problem == nil {
			got = fmt.Sprintf("%d by %s", member.Pools[0].Floor, member.Pools[0].FloorRule)
			for _, request := range member.Requests {
				got += fmt.Sprintf("; %s %d", request.Account, request.FloorCost())
			}
		}
		if got != want && (member.Problem == nil || !strings.Contains(got, want)) {
			t.Errorf("%s: got %q, want %q", pool, got, want)
		}
	}
}

func TestStatusSizeNamesTheLimit(t *testing.T) {
	for want, test := range map[string]struct {
		member *demand.Member
		fit    int
	}{
		"at most 2500 workloads": {&demand.Member{}, 2500},
		"at most 5000 pools":     {&demand.Member{Pools: make([]demand.Pool, 32)}, 156},
		"at most 400000 bytes":   {&demand.Member{Ref: workload.Ref{Name: strings.Repeat("n", 250)}}, 1600},
	} {
		var size demand.StatusSize
		for range test.fit {
			if err := size.Add(test.member); err != nil {
				t.Fatal(err)
			}
		}
		fixture.Says(t, size.Add(test.member), want)
	}
}

// Each workload here has all that lengthens a status: three guarantees, long numbers and its share of the names.
func TestStatusAtTheLimitsFitsEtcd(t *testing.T) {
	const pooler = "{name: %s, namespace: shop, maxClientConnections: 2000000000, users: [{name: app, size: 4}]}"
	const pool = "min: 1, max: 9999, overhead: 1, nested: {threads: 999, connectionsPerThread: 2}, user: app, via: "
	c := fixture.New(t, "maxConnections: 262143, mode: Warn, poolers: ["+fmt.Sprintf(pooler+", "+pooler, "a", "b")+"]")
	length := demand.MaxNameBytes/demand.MaxWorkloads - len("Deployment"+"shop"+"a"+"b")
	for i := range demand.MaxWorkloads + 1 {
		object := c.Add(fixture.Deployment(fmt.Sprintf("%0*d", length, i), 1000, pool+"a", pool+"b"))
		c.SetUnlabelled(object.Ref, []*workload.Pod{{Name: "unlabelled"}})
	}
	snap := c.Snapshot()
	status := snap.Status()
	text, err := json.Marshal(status)
	// The rest of the 1.5 MiB is for the spec, the conditions and the observations.
	if most := 1536<<10 - 200<<10; err != nil || len(text) > most {
		t.Errorf("the status has %d bytes, above %d: %v", len(text), most, err)
	}
	if len(status.Workloads) != demand.MaxWorkloads || len(status.Workloads[0].Guarantees) != 3 {
		t.Errorf("it lists %d workloads, the first as %+v", len(status.Workloads), status.Workloads[0])
	}
	fixture.Says(t, snap.Workloads[demand.MaxWorkloads].Problem, "at most 2500 workloads")
}
