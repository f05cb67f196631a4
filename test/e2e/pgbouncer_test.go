package e2e

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/test/harness"
	"github.com/poolbudget/poolbudget/test/harness/kube"
	"github.com/poolbudget/poolbudget/test/harness/pgtest"
)

// pooled is the manual's budget and PgBouncer, in front of a server that has exactly the budget's 40 slots.
type pooled struct {
	*kube.Scope
	db *pgtest.Postgres
	// loaded holds the pods that have been given clients.
	loaded map[types.UID]bool
	loads  []*pgtest.Load
}

func startPooled(t *testing.T) *pooled {
	t.Helper()
	p := startPooledIn(t, v1alpha1.ModeEnforce)
	p.WaitShares("api=10 reports=2")
	return p
}

func (p *pooled) budgetIn(mode v1alpha1.Mode) string {
	return fmt.Sprintf("%s  mode: %s\n", p.PoolerSample("kind: DatabaseBudget"), mode)
}

func startPooledIn(t *testing.T, mode v1alpha1.Mode) *pooled {
	t.Helper()
	p := &pooled{Scope: cluster.DatabaseScope(t), loaded: map[types.UID]bool{}}
	p.db = pgtest.Start(t, pgtest.Options{Settings: map[string]string{"max_connections": "43"}})
	p.db.Exec("CREATE ROLE api LOGIN; CREATE ROLE reports LOGIN")
	p.db.Exec("CREATE DATABASE orders")
	p.Apply(p.budgetIn(mode))
	p.InstallPgBouncer(p.db)
	return p
}

// saturate gives each ready pod that has none more clients than its pools can serve. Those of reports are slow.
func (p *pooled) saturate() {
	for _, pod := range p.Pods("pgbouncer") {
		if p.loaded[pod.UID] || pod.Status.Phase != corev1.PodRunning || !pod.Status.ContainerStatuses[0].Ready {
			continue
		}
		p.loaded[pod.UID] = true
		p.loads = append(p.loads,
			p.db.StartLoad(p.T, kube.PoolerURL(pod, "api"), 14, 200*time.Millisecond), p.db.StartLoad(p.T, kube.PoolerURL(pod, "reports"), 5, time.Second))
	}
}

func (p *pooled) holds(role string, want int) func() error {
	return func() error { return harness.Equal("connections of "+role, p.db.Connections(role), want) }
}

// reaches waits until a role has so many connections, and fails if it passes that on the way or afterwards.
func (p *pooled) reaches(role string, share int) {
	p.T.Helper()
	harness.Eventually(p.T, func() error {
		got := p.db.Connections(role)
		if got > share {
			p.T.Fatalf("%s has %d connections, above its share of %d", role, got, share)
		}
		return harness.Equal("connections of "+role, got, share)
	})
	harness.Consistently(p.T, time.Second, p.holds(role, share))
}

func TestPgBouncerSharesChangeUnderLoad(t *testing.T) {
	t.Parallel()
	p := startPooled(t)
	p.Deploy(kube.App{Name: "direct", Replicas: 1, Pools: kube.Pool(2, 2), URL: p.db.URL(pgtest.App)})
	samePods := undisturbed(p.Scope, "pgbouncer")
	p.saturate()

	t.Log("Each user reaches its share on both pods, and the slow one takes nothing of the other's.")
	p.reaches("reports", 4)
	p.reaches("api", 20)
	p.reaches(pgtest.App, 2)

	budget := p.PoolerSample("kind: DatabaseBudget")
	for _, change := range []struct {
		size   int
		within time.Duration
	}{{3, 10 * time.Second}, {10, 5 * time.Second}} {
		started := time.Now()
		p.Apply(strings.Replace(budget, "max: 10", fmt.Sprint("max: ", change.size), 1))
		harness.Within(t, change.within, p.holds("api", 2*change.size))
		t.Logf("A share of %d took hold after %s.", change.size, time.Since(started).Round(100*time.Millisecond))
		p.WaitShares(fmt.Sprintf("api=%d reports=2", change.size))
		p.reaches("api", 2*change.size)
	}

	t.Log("A newcomer needs 18 connections where 14 are unused, so the server refuses it unless the pools have shrunk first.")
	newcomer := p.Deployment(kube.App{Name: "newcomer", Replicas: 2, Pools: kube.Pool(9, 9), URL: p.db.URL(pgtest.App)})
	newcomer.Spec.Strategy.Type = "Recreate"
	p.Apply(newcomer)
	p.WaitRollout("newcomer")
	p.WaitShares("api=4 reports=2")
	harness.Eventually(t, p.holds("api", 8+4)) // with half of the 8 that are idle
	p.reaches(pgtest.App, 20)

	for _, load := range p.loads {
		load.Finish()
	}
	samePods()
	harness.Must(t, harness.Equal("refusals", p.db.Refusals(), 0))
}

// Each old pod holds its full pools until it shuts down. Between the changes, the pooler borrows half of the 8 that are idle.
func TestPgBouncerScalesAndRollsUnderLoad(t *testing.T) {
	t.Parallel()
	p := startPooled(t)
	p.saturate()
	p.reaches("api", 20)
	waited := false
	runs := func(pods, everLoaded int) {
		t.Helper()
		harness.Eventually(t, func() error {
			p.saturate()
			waited = waited || len(p.GatedPods("pgbouncer")) > 0
			return harness.Equal("pods now, and ever loaded", [2]int{len(p.Pods("pgbouncer")), len(p.loaded)}, [2]int{pods, everLoaded})
		})
	}

	_, err := p.Scale("pgbouncer", 4)
	harness.Must(t, err)
	runs(4, 4)
	p.WaitShares("api=6 reports=2")
	harness.Eventually(t, p.holds("api", 24+4))
	for _, load := range p.loads {
		load.Finish()
	}
	clear(p.loaded)
	p.saturate()

	waited = false
	p.Restart("pgbouncer")
	runs(4, 8)
	p.WaitShares("api=6 reports=2")
	harness.Eventually(t, p.holds("api", 24+4))
	harness.Must(t, harness.Equal("a new pod waited for a draining one", waited, true))
	harness.Must(t, harness.Equal("refusals", p.db.Refusals(), 0))
}

func TestPgBouncerKeepsItsOwnSizesInObserveModeAndGetsThemBack(t *testing.T) {
	t.Parallel()
	p := startPooledIn(t, v1alpha1.ModeObserve)
	p.WaitPoolers(v1alpha1.ReasonInSync, "only observed")
	p.saturate()
	p.reaches("api", 28) // one for each client

	p.Apply(p.budgetIn(v1alpha1.ModeEnforce))
	p.WaitShares("api=10 reports=2")
	harness.Eventually(t, p.holds("api", 20))
	p.Apply(p.budgetIn(v1alpha1.ModeObserve))
	p.WaitPoolers(v1alpha1.ReasonInSync, "keeps its last shares")
	p.reaches("api", 20)
	for _, load := range p.loads {
		load.Finish()
	}

	t.Log("The manual's commands bring the ini's sizes back.")
	for command := range strings.Lines(harness.Sample(t, "docs/pgbouncer.md", "sh", "patch configmap pgbouncer-limits")) {
		p.Kubectl(strings.Fields(strings.ReplaceAll(strings.TrimPrefix(command, "kubectl -n db "), "'", ""))...)
	}
	p.WaitRollout("pgbouncer")
	p.WaitPods("pgbouncer", 2, 0)
	p.saturate()
	p.reaches("api", 28)
	harness.Must(t, harness.Equal("refusals", p.db.Refusals(), 0))
}

func TestPgBouncerPodThatStartsLateKeepsToItsLoweredGrant(t *testing.T) {
	t.Parallel()
	p := startPooled(t)
	p.Kubectl("set", "image", "deployment/pgbouncer", "pgbouncer="+kube.MissingImage)
	var late string
	harness.Eventually(t, func() error {
		for _, pod := range p.Pods("pgbouncer") {
			if states := pod.Status.ContainerStatuses; len(states) > 0 && states[0].State.Waiting != nil && strings.Contains(states[0].State.Waiting.Reason, "Image") {
				late = pod.Name
			}
		}
		return harness.Equal("a pod lacks its image", late != "", true)
	})

	newcomer := p.Deployment(kube.App{Name: "newcomer", Replicas: 2, Pools: kube.Pool(11, 11), URL: p.db.URL(pgtest.App)})
	newcomer.Spec.Strategy.Type = "Recreate"
	p.Apply(newcomer)
	p.WaitRollout("newcomer")
	p.WaitShares("api=4 reports=2")

	// A rollout that went on would stop a pod that has clients.
	p.Kubectl("rollout", "pause", "deployment/pgbouncer")
	p.Kubectl("set", "image", "pod/"+late, "pgbouncer=pgbouncer:1.24")
	harness.Eventually(t, func() error {
		p.saturate()
		return harness.Equal("pods with clients", len(p.loaded), 3)
	})
	p.reaches("api", 12)
	harness.Must(t, harness.Equal("RELOADs in the late pod", strings.Count(p.Log(late), "RELOAD"), 0))
	harness.Must(t, harness.Equal("refusals", p.db.Refusals(), 0))
}

func TestPgBouncerChartLetsATransactionEndAndWaitsForNoIdleClient(t *testing.T) {
	t.Parallel()
	p := startPooled(t)
	pod, secret := p.Pods("pgbouncer")[0], p.Kubectl("get", "secret/pgbouncer", "--output=jsonpath={.data}")
	p.InstallPgBouncer(p.db, "--set=replicas=3")
	harness.Must(t, harness.Equal("the Secret after an upgrade", p.Kubectl("get", "secret/pgbouncer", "--output=jsonpath={.data}") == secret, true))
	connect := func() *pgconn.PgConn {
		connection, err := pgconn.Connect(t.Context(), kube.PoolerURL(pod, "api"))
		harness.Must(t, err)
		t.Cleanup(func() { _ = connection.Close(context.Background()) })
		return connection
	}
	idle, busy := connect(), connect()
	harness.Must(t, busy.Exec(t.Context(), "BEGIN").Close())

	evicted := time.Now()
	p.Evict(pod.Name)
	harness.Eventually(t, func() error { return harness.Equal("it shuts down", strings.Contains(p.Log(pod.Name), "SIGINT"), true) })
	harness.Must(t, busy.Exec(t.Context(), "SELECT pg_sleep(0.5); COMMIT").Close())
	_, err := idle.ReceiveMessage(t.Context())
	harness.Must(t, harness.Equal("the idle client is cut off before the grace period ends", err != nil && time.Since(evicted) < 7*time.Second, true))
}
