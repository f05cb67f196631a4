package integration

import (
	"strings"
	"syscall"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/workload"
	"github.com/poolbudget/poolbudget/test/harness"
	"github.com/poolbudget/poolbudget/test/harness/kube"
	"github.com/poolbudget/poolbudget/test/harness/pgtest"
)

func TestPoolerConnectionsAreHandedOnOnlyOnceTheyAreSeenToBeGone(t *testing.T) {
	r := newPoolerRig(t)
	r.ApplyBudget(r.managed("{name: app, min: 2, max: 10}"))
	pods := r.deploy(2)
	busy := r.serve(pods[0], pgtest.PgBouncerOptions{Ini: includeLimits})
	hung := r.serve(pods[1], pgtest.PgBouncerOptions{Ini: includeLimits})
	r.WaitShares("app=10")
	r.db.StartLoad(t, busy.URL(pgtest.App, "postgres"), 7, 5*time.Minute)
	harness.Eventually(t, func() error { return harness.Equal("connections", r.db.Connections(pgtest.App), 7) })
	harness.Must(t, hung.Signal(syscall.SIGSTOP))

	// It needs all that is left when the pooler's three pods are at 2.
	newcomer := r.Deployment(kube.App{Name: "newcomer", Replicas: 1, Pools: kube.Pool(24, 24)})
	newcomer.Spec.Strategy.Type = "Recreate"
	r.Apply(newcomer)
	stillWaits := func() {
		t.Helper()
		r.WaitPods("newcomer", 0, 1)
		harness.Consistently(t, time.Second, func() error { return harness.Equal("gated", len(r.GatedPods("newcomer")), 1) })
	}

	t.Log("One pod keeps what its long transactions hold, and the one that does not answer keeps everything.")
	harness.Eventually(t, r.grants(pods[0], 7))
	stillWaits()
	harness.Must(t, r.grants(pods[1], 10)())

	harness.Must(t, hung.Signal(syscall.SIGCONT))
	harness.Eventually(t, r.grants(pods[1], 2))
	r.WaitPoolers(v1alpha1.ReasonApplying, pods[0].Name, "keeps its grant of 7 connections until it is seen to hold no more than 2")
	stillWaits()

	r.db.Exec("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = 'app'")
	r.WaitRollout("newcomer")
	r.WaitShares("app=2")
	harness.Must(t, harness.Equal("RECONNECTs in the busy and the idle pod",
		[2]int{strings.Count(busy.Log(), "RECONNECT"), strings.Count(hung.Log(), "RECONNECT")}, [2]int{1, 0}))
}

func TestPoolerPodsAreGrantedARiseBeforeTheFileHoldsIt(t *testing.T) {
	r := newPoolerRig(t)
	r.ApplyBudget(r.managed("{name: app, size: 2}"))
	for _, pod := range r.deploy(2) {
		r.serve(pod, pgtest.PgBouncerOptions{Ini: includeLimits})
	}
	r.WaitShares("app=2")
	changes, err := cluster.Clientset.CoreV1().Pods(r.Name).Watch(t.Context(), metav1.ListOptions{})
	harness.Must(t, err)
	defer changes.Stop()

	r.ApplyBudget(r.managed("{name: app, size: 4, databases: 2}"))
	r.WaitShares("app=4")
	written, err := r.configMap()
	harness.Must(t, err)
	kube.Says(t, written.Data["users.ini"], "app = pool_size=4 max_user_connections=8\n")
	for _, pod := range r.Pods("pgbouncer") {
		harness.Must(t, r.grants(pod, 8)())
	}
	// Both kinds are in one etcd, so their versions are in one order.
	for raised := map[string]bool{}; len(raised) < 2; {
		pod := (<-changes.ResultChan()).Object.(*corev1.Pod)
		if poolerGrant(pod) == 8 && !raised[pod.Name] {
			raised[pod.Name] = true
			harness.Must(t, harness.Equal("granted first", workload.ParseVersion(pod.ResourceVersion) < workload.ParseVersion(written.ResourceVersion), true))
		}
	}

	t.Log("The overhead changes the grants and leaves the file alone.")
	r.ApplyBudget(r.spec(`version: "1.24", configMap: limits, overhead: 2, users: [{name: app, size: 4, databases: 2}]`))
	for _, pod := range r.Pods("pgbouncer") {
		harness.Eventually(t, r.grants(pod, 10))
	}
	harness.Must(t, harness.Equal("the file", r.file(), written.Data["users.ini"]))
}

func TestPoolerUserIsRemovedAndListedAgain(t *testing.T) {
	r := newPoolerRig(t)
	const other = "{name: other, min: 1, max: 15}"
	r.ApplyBudget(r.managed(other + ", {name: app, size: 2}"))
	bouncer := r.serve(r.deploy(1)[0], pgtest.PgBouncerOptions{Ini: includeLimits, Settings: map[string]string{"default_pool_size": "5"}})
	load := r.db.StartLoad(t, bouncer.URL(pgtest.App, "postgres"), 6, 200*time.Millisecond)
	holds := func(want int) {
		t.Helper()
		harness.Eventually(t, func() error { return harness.Equal("connections", r.db.Connections(pgtest.App), want) })
	}
	r.WaitShares("other=13 app=2")
	holds(2)

	r.ApplyBudget(r.managed(other))
	holds(5)
	r.WaitPoolers(v1alpha1.ReasonUnlistedUser, `"app" has 5`)

	t.Log("The way out that the message names works, though the user holds connections that nobody granted.")
	r.ApplyBudget(r.managed(other + ", {name: app, size: 3}"))
	r.WaitShares("other=12 app=3")
	holds(3)
	load.Finish()

	t.Log("Without clients, its connections are closed and handed on, and its line goes.")
	r.ApplyBudget(r.managed(other))
	r.WaitShares("other=15")
	holds(0)
	harness.Eventually(t, func() error { return harness.Equal("a line for app", strings.Contains(r.file(), "app ="), false) })
}

func TestPoolerThatAlreadyRunsIsAdopted(t *testing.T) {
	r := newPoolerRig(t)
	r.Deploy(kube.App{Name: "pgbouncer", Replicas: 2})
	unlabelled := r.serve(r.WaitPods("pgbouncer", 2, 0)[0], pgtest.PgBouncerOptions{})

	// Its two pods count at 20 each, which is more than there is.
	r.ApplyBudget(r.managed("{name: app, min: 2, max: 20}"))
	r.Apply(poolerDeployment(r.Scope, "main", 2))
	r.WaitRollout("pgbouncer")
	for _, pod := range r.WaitPods("pgbouncer", 2, 0) {
		r.serve(pod, pgtest.PgBouncerOptions{Ini: includeLimits})
	}
	r.WaitShares("app=10")
	r.WaitCondition(v1alpha1.ConditionReady, metav1.ConditionTrue)
	harness.Must(t, harness.Equal("logins but for the test's own", strings.Count(unlabelled.Log(), "login attempt")-1, 0))
}

func TestANewLeaderDisturbsNoPoolerAndCarriesOn(t *testing.T) {
	r := poolerRigIn(cluster.DatabaseScope(t))
	r.ApplyBudget(r.managed("{name: app, size: 5}"))
	bouncer := r.serve(r.deploy(1)[0], pgtest.PgBouncerOptions{Ini: includeLimits})
	r.WaitShares("app=5")
	file := r.file()
	replaceLeader(r.Scope)
	r.ApplyBudget(r.managed("{name: app, size: 5, weight: 2}"))
	r.WaitShares("app=5")
	harness.Must(t, harness.Equal("the file", r.file(), file))
	harness.Must(t, harness.Equal("RELOADs", strings.Count(bouncer.Log(), "RELOAD"), 0))

	r.ApplyBudget(r.managed("{name: app, size: 3}"))
	r.WaitShares("app=3")
}

func replaceLeader(s *kube.Scope) {
	s.T.Helper()
	leader := s.GetBudget().Status.Leader
	name, err := cluster.Leader(s.T.Context())
	harness.Must(s.T, err)
	for _, manager := range cluster.Managers {
		if manager.Name == name {
			manager.Stop(syscall.SIGTERM)
			harness.Must(s.T, manager.Start())
		}
	}
	s.WaitBudget(func(b *v1alpha1.DatabaseBudget) error {
		return harness.Equal("same leader", b.Status.Leader == leader, false)
	})
}
