package leader_test

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/intstr"
	"pgregory.net/rapid"

	"github.com/poolbudget/poolbudget/internal/leader"
	fixture "github.com/poolbudget/poolbudget/internal/leader/leadertest"
	"github.com/poolbudget/poolbudget/internal/snapshot"
	"github.com/poolbudget/poolbudget/internal/workload"
)

func poolerBudget(maxConnections, apiWeight, reportsWeight int) string {
	return fmt.Sprintf(`maxConnections: %d, poolers: [{name: main, namespace: shop, configMap: limits, maxClientConnections: 100, overhead: 1,
		users: [{name: api, min: 2, max: 40, weight: %d}, {name: reports, min: 1, max: 40, databases: 2, weight: %d}]}]`, maxConnections, apiWeight, reportsWeight)
}

// pooled runs a pooler of two pods, the first of which has waited for the file.
func pooled(t *testing.T) (*fixture.Cluster, []*workload.Pod) {
	c := fixture.New(t, poolerBudget(100, 1, 1))
	pooler := c.Add(&workload.Object{
		Ref: workload.Ref{Kind: "Deployment", Namespace: "shop", Name: "pgbouncer"}, Declaration: workload.PoolerDeclaration(fixture.Orders, "main"),
		Scale: workload.Scale{Replicas: 2, Surge: intstr.FromInt32(1)},
	})
	c.Record()
	pods := c.Create(pooler, 2)
	starts(t, c.Pass())
	file := snapshot.File{Shares: snapshot.SharesIn(c.Status(), "main")}
	c.With(func(b *leader.Budget) { b.Files["main"] = file })
	if grants := c.Pass().Grants; len(grants) != 2 || grants[0].Pod.Grant[0].Connections != 32 {
		t.Fatalf("the pooler's pods get %+v", grants)
	}
	return c, pods
}

func TestPoolerPodRisesOnlyWithinItsStoredGuarantee(t *testing.T) {
	c, pods := pooled(t)
	c.SetBudget(c.Edited(fixture.Orders, poolerBudget(130, 1, 1)))
	_, err := c.Leader.Regrant(fixture.Orders, pods[0].UID, 42)
	fixture.Says(t, err, "has room for 32 connections", "not 42")
	c.Record()
	if _, err = c.Leader.Regrant(fixture.Orders, pods[0].UID, 42); err != nil || c.Snapshot().Held(fixture.Orders) != 74 {
		t.Errorf("%d are held after a rise to 42 and 32: %v", c.Snapshot().Held(fixture.Orders), err)
	}
	if _, err = c.Leader.Regrant(fixture.Orders, pods[0].UID, 5); err != nil || c.Snapshot().Held(fixture.Orders) != 74 {
		t.Errorf("a fall counts before its patch is seen: %v", err)
	}
}

func TestPoolerPodWaitsForARiseThatIsBeingWritten(t *testing.T) {
	c, pods := pooled(t)
	c.DeletePod(pods[0].UID)
	c.DeletePod(pods[1].UID)
	c.SetBudget(c.Edited(fixture.Orders, poolerBudget(100, 5, 1)))
	c.BeginWrite() // with no pods, one user rises as the other falls
	c.Create(c.Object(pods[0].Owner), 1)
	if grants := c.Pass().Grants; len(grants) > 0 {
		t.Errorf("a pod starts on the shares that are being replaced: %+v", grants[0].Pod)
	}
}

// A busy pool keeps its connections after its limit is lowered, so no user may rise until every pod has confirmed every fall.
func TestSharesFallBeforeTheyRiseAndReachThePlan(outer *testing.T) {
	rapid.Check(outer, func(t *rapid.T) {
		c, pods := pooled(outer)
		stored := func() []int64 {
			shares := snapshot.SharesIn(&c.Budget(fixture.Orders).Status, "main")
			return []int64{shares[0].Size, shares[1].Size}
		}
		cost := func() int { return int(1 + stored()[0] + 2*stored()[1]) }
		confirm := func(pod *workload.Pod) {
			c.Edit(pod, func(p *workload.Pod) { p.Grant = []workload.Charge{{Account: fixture.Orders, Connections: cost()}} })
		}
		record := func() {
			was, confirmed := stored(), max(c.Pod(pods[0].UID).Grant[0].Connections, c.Pod(pods[1].UID).Grant[0].Connections) <= cost()
			c.Record()
			now := stored()
			rises, falls := now[0] > was[0] || now[1] > was[1], now[0] < was[0] || now[1] < was[1]
			if rises && (falls || !confirmed || 3*cost() > c.Budget(fixture.Orders).Capacity) || now[0] < 2 || now[1] < 1 {
				t.Fatalf("the shares go from %v to %v; the pods had confirmed: %t", was, now, confirmed)
			}
		}
		t.Repeat(map[string]func(*rapid.T){
			"edit": func(t *rapid.T) {
				weight := rapid.IntRange(1, 5)
				c.SetBudget(c.Edited(fixture.Orders, poolerBudget(rapid.IntRange(18, 400).Draw(t, "max"), weight.Draw(t, "api"), weight.Draw(t, "reports"))))
			},
			"record":  func(*rapid.T) { record() },
			"confirm": func(t *rapid.T) { confirm(rapid.SampledFrom(pods).Draw(t, "pod")) },
		})
		for range 3 {
			record()
			confirm(pods[0])
			confirm(pods[1])
		}
		if planned := c.Snapshot().Workloads[0].Sizes(); fmt.Sprint(planned) != fmt.Sprint(stored()) {
			t.Fatalf("the shares rest at %v, and the plan is %v", stored(), planned)
		}
	})
}

func TestAFallIsTakenFromTheFileWhileARiseIsNotYetWritten(t *testing.T) {
	c, _ := pooled(t)
	file := snapshot.SharesIn(c.Status(), "main")
	c.SetBudget(c.Edited(fixture.Orders, poolerBudget(160, 1, 1)))
	c.Record()
	c.SetBudget(c.Edited(fixture.Orders, poolerBudget(100, 9, 1)))
	next := snapshot.SharesIn(c.Status(), "main")
	if next[0].Size != file[0].Size || next[1].Size >= file[1].Size {
		t.Errorf("the file has %v, and the next shares are %v", file, next)
	}
}

func TestAPoolerWhoseOverheadHasRisenRestartsAtItsOldCost(t *testing.T) {
	c, pods := pooled(t)
	single(c, "neighbour", "size: 1")
	c.SetBudget(c.Edited(fixture.Orders, strings.Replace(poolerBudget(100, 1, 1), "overhead: 1", "overhead: 3", 1)))
	c.DeletePod(pods[0].UID)
	c.DeletePod(pods[1].UID)
	c.Create(c.Object(pods[0].Owner), 1)
	if grants := c.Pass().Grants; len(grants) != 1 || grants[0].Pod.GrantTotal() > 32 {
		t.Errorf("the pooler's only pod gets %v", grants)
	}
}
