package integration

import (
	"errors"
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/test/harness"
	"github.com/poolbudget/poolbudget/test/harness/kube"
	"github.com/poolbudget/poolbudget/test/harness/pgtest"
)

// lending is a server of 40 slots, on which a lender with no pod is guaranteed 24, and each of two users is planned at 4.
type lending struct {
	*poolerRig
	pod     corev1.Pod
	bouncer *pgtest.PgBouncer
}

func startLending(r *poolerRig) lending {
	r.T.Helper()
	r.db = pgtest.Start(r.T, pgtest.Options{Settings: map[string]string{"max_connections": "44"}})
	r.Monitor(r.db, pgtest.App)
	lender := r.Recreating(kube.App{Name: "lender", Pools: kube.Pool(24, 24)})
	lender.Spec.Template.Annotations[v1alpha1.MaxPodsAnnotation] = "1"
	r.ApplyBudget(strings.Replace(r.managed("{name: app, min: 1, max: 30}, {name: other, min: 1, max: 30}"), "33", "44", 1) + kube.RoleLimitsSpec(pgtest.App))
	r.Apply(lender)
	l := lending{poolerRig: r, pod: r.deploy(1)[0]}
	l.bouncer = r.serve(l.pod, pgtest.PgBouncerOptions{Ini: includeLimits})
	r.WaitShares("app=4 other=4")
	return l
}

func (l lending) holds(want int) func() error {
	return func() error { return harness.Equal("connections", l.db.Connections(pgtest.App), want) }
}

func TestAHotUserGetsIdleConnectionsAndGivesThemBack(t *testing.T) {
	l := startLending(poolerRigIn(cluster.DatabaseScope(t)))
	synced := func() string {
		return fmt.Sprint(meta.FindStatusCondition(l.GetBudget().Status.Conditions, v1alpha1.ConditionPoolersInSync))
	}
	before := synced()
	load := l.db.StartLoad(t, l.bouncer.URL(pgtest.App, "postgres"), 35, 100*time.Millisecond)
	harness.Eventually(t, l.holds(4+3+32/2))
	l.WaitBudget(func(b *v1alpha1.DatabaseBudget) error {
		return harness.Equal("the current shares", fmt.Sprint(b.Status.Poolers[0].CurrentShares), "[{app 23 1} {other 1 1}]")
	})

	t.Log("Neither steady load nor a new leader moves anything.")
	file := l.file()
	replaceLeader(l.Scope)
	harness.Consistently(t, 4*time.Second, func() error {
		return errors.Join(harness.Equal("the file", l.file(), file), harness.Equal("the condition", synced(), before))
	})

	t.Log("The lender needs more than the other half, and waits for as long as the pooler does not answer.")
	harness.Must(t, l.bouncer.Signal(syscall.SIGSTOP))
	_, err := l.Scale("lender", 1)
	harness.Must(t, err)
	l.WaitEvent("WaitingForConnections", "has borrowed the room")
	harness.Must(t, l.bouncer.Signal(syscall.SIGCONT))
	l.WaitRollout("lender")
	kube.AtMost(t, "the pooler's connections beside the lender's 24", l.db.Connections(pgtest.App), 16)
	harness.Eventually(t, l.holds(4+3+8/2))
	load.Finish()
	harness.Must(t, harness.Equal("refusals", l.db.Refusals(), 0))
}

func TestAUserThatIdlesInTransactionsDoesNotGrow(t *testing.T) {
	l := startLending(newPoolerRig(t))
	file := l.file()
	for range 12 {
		connection, err := pgconn.Connect(t.Context(), l.bouncer.URL(pgtest.App, "postgres"))
		harness.Must(t, err)
		connection.Exec(t.Context(), "BEGIN") // sent, and never waited for
	}
	harness.Eventually(t, l.holds(4))
	harness.Consistently(t, 7*time.Second, func() error { return harness.Equal("the file", l.file(), file) })
}

func TestObserveModeLeavesThePlannedSharesBehind(t *testing.T) {
	l := startLending(newPoolerRig(t))
	load := l.db.StartLoad(t, l.bouncer.URL(pgtest.App, "postgres"), 35, 100*time.Millisecond)
	harness.Eventually(t, l.holds(4+3+32/2))
	l.Kubectl("patch", "databasebudget", l.Name, "--type=merge", `--patch={"spec":{"mode":"Observe"}}`)
	l.WaitPoolers(v1alpha1.ReasonInSync, "keeps its last shares")
	kube.Says(t, l.file(), "app = pool_size=4 ", "other = pool_size=4 ")
	harness.Eventually(t, l.holds(4))
	harness.Eventually(t, l.grants(l.pod, 8))
	load.Finish()
}

func TestALoanIsGivenUpWhenItsRolesLimitCannotRise(t *testing.T) {
	l := startLending(newPoolerRig(t))
	harness.Eventually(t, func() error {
		return harness.Equal("roles limited to 7", l.db.Count("SELECT count(*) FROM pg_roles WHERE rolname = 'app' AND rolconnlimit >= 7"), 1)
	})
	l.db.Exec("REVOKE app FROM monitor")
	load := l.db.StartLoad(t, l.bouncer.URL(pgtest.App, "postgres"), 35, 100*time.Millisecond)
	harness.Eventually(t, l.grants(l.pod, 8+32/2))
	_, err := l.Scale("lender", 1)
	harness.Must(t, err)
	l.WaitRollout("lender")
	harness.Eventually(t, l.grants(l.pod, 8))
	load.Finish()
	harness.Must(t, harness.Equal("refusals", l.db.Refusals(), 0))
}
