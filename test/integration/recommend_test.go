package integration

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/cli"
	"github.com/poolbudget/poolbudget/internal/cli/recommend"
	"github.com/poolbudget/poolbudget/test/harness"
	"github.com/poolbudget/poolbudget/test/harness/kube"
	"github.com/poolbudget/poolbudget/test/harness/pgtest"
)

// useFrom opens connections from a pod's address, each in a transaction, and returns how to close them.
func useFrom(t *testing.T, db *pgtest.Postgres, pod corev1.Pod, count int) (closeAll func()) {
	config, err := pgx.ParseConfig(db.URL(pgtest.App))
	harness.Must(t, err)
	config.DialFunc = (&net.Dialer{LocalAddr: &net.TCPAddr{IP: net.ParseIP(pod.Status.PodIP)}}).DialContext
	var opened []*pgx.Conn
	for range count {
		conn, err := pgx.ConnectConfig(t.Context(), config)
		harness.Must(t, err)
		_, err = conn.Begin(t.Context())
		harness.Must(t, err)
		opened = append(opened, conn)
	}
	closeAll = func() {
		for _, conn := range opened {
			_ = conn.PgConn().Conn().Close()
		}
	}
	t.Cleanup(closeAll)
	return closeAll
}

// waitRecommended waits until a workload's row passes the check.
func waitRecommended(s *kube.Scope, name string, check func(*recommend.Workload) error) {
	s.T.Helper()
	harness.Eventually(s.T, func() error {
		var result recommend.Result
		printed := plugin(s.T, "", "recommend", s.Name, "-o", "json")
		if err := errors.Join(printed.has(cli.ExitOK), json.Unmarshal([]byte(printed.text), &result)); err != nil {
			return err
		}
		if i := slices.IndexFunc(result.Workloads, func(w *recommend.Workload) bool { return w.Name == name }); i >= 0 {
			return check(result.Workloads[i])
		}
		return fmt.Errorf("%s is not in %s", name, printed.text)
	})
}

func peakInUse(want int) func(*recommend.Workload) error {
	return func(w *recommend.Workload) error { return harness.Equal("the peak in use", w.InUse.Peak, want) }
}

func TestRecommendLeadsFromObserveToEnforce(t *testing.T) {
	t.Parallel()
	s, db := cluster.DatabaseScope(t), pgtest.Start(t, pgtest.Options{})
	s.ApplyBudget("maxConnections: 100\nmode: Observe")
	harness.Must(t, plugin(t, "", "recommend", s.Name).has(cli.ExitError, "set spec.connection"))
	s.Monitor(db)
	s.ApplyBudget("maxConnections: 100\nmode: Observe" + kube.ConnectionSpec)
	s.Deploy(kube.App{Name: "api", Replicas: 2, URL: db.URL(pgtest.App), Env: map[string]string{"POOL_SIZE": "20"}})
	s.Deploy(kube.App{Name: "opaque", Replicas: 1})
	s.WaitRollout("api")
	s.WaitRollout("opaque")
	useFrom(t, db, s.Pods("opaque")[0], 3)
	stop := useFrom(t, db, s.Pods("api")[0], 8)
	waitRecommended(s, "api", peakInUse(8))
	waitRecommended(s, "opaque", peakInUse(3))
	stop()
	harness.Must(t, plugin(t, "", "recommend", s.Name).has(cli.ExitOK, "too short to rely on", "The claim only counts", "What Enforce would have done"))

	var claims, warnings strings.Builder
	code := cli.Run(t.Context(), pluginFlags(cluster.Cluster, "recommend", s.Name, "-o", "yaml"), genericiooptions.IOStreams{Out: &claims, ErrOut: &warnings})
	harness.Must(t, errors.Join(harness.Equal(warnings.String(), code, cli.ExitOK), plugin(t, claims.String(), "plan", "--live", "-f", "-").has(cli.ExitOK, "fits")))

	t.Log("It foretells whether Enforce takes them: the floors are 36, and two running pods count for 20 more.")
	enforce := func(capacity int) {
		s.ApplyBudget(fmt.Sprint("maxConnections: ", capacity+v1alpha1.DefaultSuperuserReserve, kube.ConnectionSpec))
	}
	enforce(49)
	harness.Must(t, plugin(t, "", "recommend", s.Name, "-o", "yaml").has(cli.ExitDoesNotFit, "20 above their floors", "mode Warn"))
	harness.Eventually(t, func() error {
		_, err := s.DryRun(claims.String())
		return harness.Equal(fmt.Sprint("admission rejects them too: ", err), strings.Contains(fmt.Sprint(err), "20 above their floors"), true)
	})
	enforce(97)
	harness.Must(t, plugin(t, "", "recommend", s.Name).has(cli.ExitOK, "The claims fit"))
	harness.Eventually(t, func() error { _, err := s.TryApply(claims.String()); return err })
	s.Kubectl("wait", "poolclaims", "--all", "--for=condition=Ready", "--timeout=2m")
	s.Restart("api")
	s.WaitRollout("api")
	s.WaitPlan("Deployment api 3×20", "Deployment opaque 2×3")

	t.Log("Its history follows it into the budget, and through the rollout.")
	useFrom(t, db, s.Pods("api")[0], 1)
	useFrom(t, db, s.Pods("api")[1], 1)
	waitRecommended(s, "api", func(w *recommend.Workload) error {
		return errors.Join(peakInUse(8)(w), harness.Equal("joined", w.Joined, true), harness.Equal("min", w.Pools[0].Min, 10), harness.Equal("has seen both pods", w.Replicas.Peak >= 2, true))
	})

	ref := s.GetBudget().Status.History
	var checkpoint corev1.ConfigMap
	harness.Must(t, cluster.Client.Get(t.Context(), client.ObjectKey{Namespace: ref.Namespace, Name: ref.Name}, &checkpoint))
	harness.Must(t, harness.Equal("its owner", checkpoint.OwnerReferences[0].UID, s.GetBudget().UID))
}

func TestHistoryOutlastsALeaderThatIsKilled(t *testing.T) {
	s, db := cluster.DatabaseScope(t), pgtest.Start(t, pgtest.Options{})
	s.Monitor(db)
	s.ApplyBudget("maxConnections: 100" + kube.ConnectionSpec)
	for _, name := range []string{"before", "after"} {
		s.Deploy(kube.App{Name: name, Replicas: 1, Pools: kube.Pool(2, 10)})
		s.WaitRollout(name)
	}
	stop := useFrom(t, db, s.Pods("before")[0], 5)
	waitRecommended(s, "before", peakInUse(5))
	stop()

	former, leader := s.GetBudget().Status.Leader, leadingManager(s)
	leader.Stop(syscall.SIGKILL)
	harness.Must(t, leader.Start())
	waitForNewTerm(s, former)
	s.WaitCondition(v1alpha1.ConditionServerObserved, metav1.ConditionTrue)
	useFrom(t, db, s.Pods("after")[0], 2)
	waitRecommended(s, "after", peakInUse(2))
	waitRecommended(s, "before", peakInUse(5))
}
