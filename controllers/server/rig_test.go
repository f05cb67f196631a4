package server

import (
	"context"
	"fmt"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/record"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/observe/usage"
	"github.com/poolbudget/poolbudget/test/harness"
	"github.com/poolbudget/poolbudget/test/harness/pgtest"
)

// rig is one monitor on a real server. The test stands in for the operator's
// snapshots, and takes each reading itself.
type rig struct {
	*testing.T
	facts
	db      *pgtest.Postgres
	api     client.Client
	options *Options
	monitor *monitor
	events  *record.FakeRecorder
	// beforeReading refreshes the facts.
	beforeReading func()
}

func onEachVersion(t *testing.T, test func(*rig)) {
	t.Parallel()
	for _, version := range []int{15, 18} {
		t.Run(fmt.Sprint(version), func(t *testing.T) {
			t.Parallel()
			test(newRig(t, version))
		})
	}
}

func newRig(t *testing.T, version int) *rig {
	r := &rig{T: t, events: record.NewFakeRecorder(1000), beforeReading: func() {}}
	r.db = pgtest.Start(t, pgtest.Options{
		Version: version, HBA: []string{"host all monitor all scram-sha-256"},
		Settings: map[string]string{"idle_in_transaction_session_timeout": "10min"},
	})
	r.db.Exec("CREATE ROLE monitor LOGIN PASSWORD 'hunter2' IN ROLE pg_monitor")
	r.api = fake.NewClientBuilder().Build()
	r.setSecret(r.monitorURL("hunter2"))
	r.budget = &v1alpha1.DatabaseBudget{ObjectMeta: metav1.ObjectMeta{Name: "orders"}, Spec: v1alpha1.DatabaseBudgetSpec{
		MaxConnections: 100,
		Connection:     &v1alpha1.Connection{SecretRef: v1alpha1.SecretKeyReference{Namespace: "db", Name: "monitor"}},
	}}
	timing := TimingFor(50 * time.Millisecond)
	timing.Remembers = timing.Lasts
	r.options = &Options{Reader: r.api, Writer: r.api, Connect: Connect, Namespace: "operator", Namespaces: []string{"db"}, Timing: timing, Clock: clock.RealClock{}, events: r.events}
	r.monitor = newMonitor(r.options, leading, r.budget.Status)
	t.Cleanup(func() { r.monitor.connection.close(context.Background()) })
	return r
}

func (r *rig) monitorURL(password string) string {
	return r.db.URL("monitor") + "&password=" + password
}

func (r *rig) setSecret(uri string) {
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "db", Name: "monitor"}, Data: map[string][]byte{"uri": []byte(uri)}}
	harness.Must(r, client.IgnoreNotFound(r.api.Delete(r.Context(), secret)))
	harness.Must(r, r.api.Create(r.Context(), secret))
}

// read takes a reading, and writes the status as the operator would.
func (r *rig) read() v1alpha1.DatabaseBudgetStatus {
	r.beforeReading()
	r.monitor.read(r.Context(), r.facts)
	r.budget.Status = v1alpha1.DatabaseBudgetStatus{Observation: r.monitor.observation(), Conditions: r.monitor.conditions(r.budget.Spec)}
	if text := fmt.Sprint(r.budget.Status); strings.Contains(text, "hunter") {
		r.Fatalf("a password is in the status: %s", text)
	}
	return r.budget.Status
}

// failOver replaces the monitor with a new leader's.
func (r *rig) failOver() {
	r.monitor.connection.close(r.Context())
	r.monitor = newMonitor(r.options, leading, r.budget.Status)
}

func (r *rig) waitCondition(kind, reason, text string) {
	r.Helper()
	harness.Within(r, 30*time.Second, func() error {
		c := meta.FindStatusCondition(r.read().Conditions, kind)
		if c == nil || c.Reason != reason || !strings.Contains(c.Message, text) {
			return fmt.Errorf("%s is %+v, want %s and %q", kind, c, reason, text)
		}
		return nil
	})
}

// addWorkload adds a Deployment with one pod at this loopback address.
func (r *rig) addWorkload(name, address string, granted int, roles ...string) usage.Ref {
	ref := usage.Ref{Kind: "Deployment", Namespace: "shop", Name: name}
	r.holders = append(r.holders, usage.Workload{Ref: ref, Roles: roles, Pods: []usage.Pod{{Name: name + "-1", Addresses: []string{address}, Granted: granted}}})
	return ref
}

// clients are connections that a test holds.
type clients []*pgx.Conn

func (c clients) close() {
	for _, conn := range c {
		_ = conn.PgConn().Conn().Close()
	}
}

// tryConnect opens connections from a loopback address, until it has enough or one is refused.
func (r *rig) tryConnect(url, address string, count int) (clients, error) {
	config, err := pgx.ParseConfig(url)
	harness.Must(r, err)
	config.DialFunc = (&net.Dialer{LocalAddr: &net.TCPAddr{IP: net.ParseIP(address)}}).DialContext
	var opened clients
	r.Cleanup(func() { opened.close() })
	for range count {
		conn, err := pgx.ConnectConfig(r.Context(), config)
		if err != nil {
			return opened, err
		}
		opened = append(opened, conn)
	}
	return opened, nil
}

func (r *rig) connect(url, address string, count int) clients {
	r.Helper()
	opened, err := r.tryConnect(url, address, count)
	harness.Must(r, err)
	return opened
}

func leading() error { return nil }
