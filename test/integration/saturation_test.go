package integration

import (
	"net"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/poolbudget/poolbudget/internal/cli"
	"github.com/poolbudget/poolbudget/test/harness"
	"github.com/poolbudget/poolbudget/test/harness/kube"
	"github.com/poolbudget/poolbudget/test/harness/pgtest"
)

func TestSaturationAndExcessReachATeamAndTheMetrics(t *testing.T) {
	t.Parallel()
	s, db := cluster.DatabaseScope(t), pgtest.Start(t, pgtest.Options{})
	s.Monitor(db)
	s.ApplyBudget("maxConnections: 100" + kube.ConnectionSpec)
	s.Deploy(kube.App{Name: "api", Replicas: 1, Pools: kube.Pool(2, 2)})
	s.Kubectl("create", "role", "reader", "--verb=get,list", "--resource=pods,events")
	s.Kubectl("create", "rolebinding", "reader", "--role=reader", "--user=reader")
	explains := func(user string, phrases ...string) {
		t.Helper()
		harness.Eventually(t, func() error {
			return plugin(t, "", "explain", "deployment/api", "-n", s.Name, "--as="+user).has(cli.ExitOK, phrases...)
		})
	}
	const metric = `workload_pool_saturated{budget="$SCOPE",kind="Deployment",workload="api",workload_namespace="$SCOPE"} `
	waitMetrics(t, s, metric+"0")

	pod := s.Pods("api")[0]
	config, err := pgconn.ParseConfig(db.URL(pgtest.App))
	harness.Must(t, err)
	config.DialFunc = (&net.Dialer{LocalAddr: &net.TCPAddr{IP: net.ParseIP(pod.Status.PodIP)}}).DialContext
	open := func(count int, sql string) {
		for range count {
			conn, err := pgconn.ConnectConfig(t.Context(), config)
			harness.Must(t, err)
			t.Cleanup(func() { _ = conn.Conn().Close() })
			harness.Must(t, conn.Exec(t.Context(), sql).Close())
		}
	}
	open(2, "BEGIN")
	waitMetrics(t, s, metric+"1")
	explains("reader", "PoolSaturated, reported", "Pod "+pod.Name+" keeps all its connections in use (2)", "Commit before", "You may not list the operator's Lease")
	explains("", "PoolSaturated, Deployment "+s.Name+"/api:")
	harness.Must(t, plugin(t, "", "status", s.Name).has(cli.ExitOK, "is Ready, but a pool is saturated"))

	open(4, "SELECT 1")
	waitMetrics(t, s, metric+"0")
	explains("reader", "A pool was saturated until")
	s.Kubectl("delete", "pod", pod.Name)
	explains("reader", "Held more than its grant", "Pod "+pod.Name+" of Deployment "+s.Name+"/api holds")
}
