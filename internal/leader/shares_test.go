package leader_test

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/poolbudget/poolbudget/internal/explain"
	"github.com/poolbudget/poolbudget/internal/leader"
	fixture "github.com/poolbudget/poolbudget/internal/leader/leadertest"
	"github.com/poolbudget/poolbudget/internal/snapshot"
	"github.com/poolbudget/poolbudget/internal/workload"
)

func poolerBudget(maxConnections, apiWeight int) string {
	return fmt.Sprintf(`maxConnections: %d, poolers: [{name: main, namespace: shop, configMap: limits, maxClientConnections: 100, overhead: 1,
		users: [{name: api, min: 2, max: 40, weight: %d}, {name: reports, min: 1, max: 40, databases: 2}]}]`, maxConnections, apiWeight)
}

// pooled runs a pooler of two pods, the first of which has waited for the file.
func pooled(t *testing.T) (*fixture.Cluster, []*workload.Pod) {
	c := fixture.New(t, poolerBudget(100, 1))
	pooler := c.Add(&workload.Object{
		Ref: workload.Ref{Kind: "Deployment", Namespace: "shop", Name: "pgbouncer"}, Declaration: workload.PoolerDeclaration(fixture.Orders, "main"),
		Scale: workload.Scale{Replicas: 2, Surge: intstr.FromInt32(1)},
	})
	c.Record()
	pods := c.Create(pooler, 2)
	starts(t, c.Pass())
	planned := snapshot.SharesIn(c.Status(), "main")
	file := snapshot.File{Shares: planned, For: planned}
	c.With(func(b *leader.Budget) { b.Files["main"] = file })
	if grants := c.Pass().Grants; len(grants) != 2 || grants[0].Pod.Grant[0].Connections != 32 {
		t.Fatalf("the pooler's pods get %+v", grants)
	}
	return c, pods
}

func TestPoolerPodRisesOnlyWithinItsStoredGuarantee(t *testing.T) {
	c, pods := pooled(t)
	c.SetBudget(c.Edited(fixture.Orders, poolerBudget(130, 1)))
	_, err := c.Leader.Regrant(fixture.Orders, pods[0].UID, leader.Grant{Connections: 42})
	fixture.Says(t, err, "has room for 32 connections", "not 42")
	c.Record()
	if _, err = c.Leader.Regrant(fixture.Orders, pods[0].UID, leader.Grant{Connections: 42}); err != nil || c.Snapshot().Held(fixture.Orders) != 74 {
		t.Errorf("%d are held after a rise to 42 and 32: %v", c.Snapshot().Held(fixture.Orders), err)
	}
	if _, err = c.Leader.Regrant(fixture.Orders, pods[0].UID, leader.Grant{Connections: 5}); err != nil || c.Snapshot().Held(fixture.Orders) != 74 {
		t.Errorf("a fall counts before its patch is seen: %v", err)
	}
}

func TestPoolerPodWaitsForARiseThatIsBeingWritten(t *testing.T) {
	c, pods := pooled(t)
	c.DeletePod(pods[0].UID)
	c.DeletePod(pods[1].UID)
	c.SetBudget(c.Edited(fixture.Orders, poolerBudget(100, 5)))
	c.BeginWrite() // with no pods, one user rises as the other falls
	c.Create(c.Object(pods[0].Owner), 1)
	if grants := c.Pass().Grants; len(grants) > 0 {
		t.Errorf("a pod starts on the shares that are being replaced: %+v", grants[0].Pod)
	}
}

func TestAPoolerWhoseOverheadHasRisenRestartsAtItsOldCost(t *testing.T) {
	c, pods := pooled(t)
	single(c, "neighbour", "size: 1")
	c.SetBudget(c.Edited(fixture.Orders, strings.Replace(poolerBudget(100, 1), "overhead: 1", "overhead: 3", 1)))
	c.DeletePod(pods[0].UID)
	c.DeletePod(pods[1].UID)
	c.Create(c.Object(pods[0].Owner), 1)
	if grants := c.Pass().Grants; len(grants) != 1 || grants[0].Pod.GrantTotal() > 32 {
		t.Errorf("the pooler's only pod gets %v", grants)
	}
}

func TestAPoolerBorrowsHalfOfTheIdleRoomAndHoldsUpOnlyWhoNeedsMore(t *testing.T) {
	c := fixture.New(t, "maxConnections: 103, poolers: [{name: main, namespace: shop, configMap: limits, maxClientConnections: 100, users: [{name: api, min: 2, max: 90}]}]")
	lender := autoscaled(c, "lender", 8, "size: 10")
	pooler := c.Add(&workload.Object{
		Ref: workload.Ref{Kind: "Deployment", Namespace: "shop", Name: "pgbouncer"}, Declaration: workload.PoolerDeclaration(fixture.Orders, "main"), Scale: workload.Scale{Replicas: 1},
	})
	c.Record()
	planned := snapshot.SharesIn(c.Status(), "main")
	c.With(func(b *leader.Budget) { b.Files["main"] = snapshot.File{Shares: planned, For: planned} })
	pod := c.Create(pooler, 1)[0]
	c.Pass()
	loan := func() int { s := c.Snapshot(); return s.LoanFor(s.PoolerEntry("main")) }
	fixture.Equal(t, loan(), (100-10-10)/2)
	_, err := c.Leader.Regrant(fixture.Orders, pod.UID, leader.Grant{Connections: 91, Borrowed: 81})
	fixture.Says(t, err, "has room for 90")
	_, err = c.Leader.Regrant(fixture.Orders, pod.UID, leader.Grant{Connections: 50, Borrowed: 40})
	fixture.Equal(t, []any{err, loan()}, []any{nil, 40})
	reports[explain.Guaranteed](t, c)

	outcome := scale(c, lender, 7)
	starts(t, outcome, 10, 10, 10, 10)
	fixture.Equal(t, []any{waits[explain.OnLoan](t, outcome).Borrowers[0].UID, loan()}, []any{pod.UID, (100 - 10 - 70) / 2})
	c.Edit(pod, func(p *workload.Pod) {
		p.Grant, p.Borrowed = []workload.Charge{{Account: fixture.Orders, Connections: 20}}, 10
	})
	starts(t, c.Pass(), 10, 10)
}
