package pooler

import (
	"errors"
	"net"
	"net/netip"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/poolbudget/poolbudget/controllers/internal/loop"
	"github.com/poolbudget/poolbudget/internal/pgbouncer"
	"github.com/poolbudget/poolbudget/internal/workload"
	"github.com/poolbudget/poolbudget/test/harness"
)

func TestAFailingConsoleIsTriedEverLaterAndOnlyOnCurrentOrders(t *testing.T) {
	listener, err := (&net.ListenConfig{}).Listen(t.Context(), "tcp", "127.0.0.1:0")
	harness.Must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	var dials atomic.Int32
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			dials.Add(1)
			_ = conn.Close()
		}
	}()
	clock := clocktesting.NewFakeClock(time.Now())
	budgets := loop.NewQueue[string](t.Name())
	defer budgets.ShutDown()
	r := &Reconciler{Gate: &fixedGate{}, Dial: dial, Clock: clock, Budgets: budgets}
	box := &Mailbox{}
	p := &pooler{mailboxes: map[types.UID]*Mailbox{"pod": box}}
	box.orders.Store(&orders{
		urgent: urgent{console: netip.MustParseAddrPort(listener.Addr().String())}, expires: clock.Now().Add(ordersTimeout),
		budget: "orders", pod: &workload.Pod{}, login: pgbouncer.Login{User: "admin", Password: "hunter2"},
	})
	reconcile := func(dialled bool, pause time.Duration) {
		t.Helper()
		before := dials.Load()
		result, err := r.ReconcilePod(t.Context(), box)
		harness.Must(t, errors.Join(err, harness.Equal("dialled", dials.Load() > before, dialled), harness.Equal("the pause", result.RequeueAfter, pause)))
	}

	reconcile(true, 100*time.Millisecond)
	reconcile(true, 200*time.Millisecond)
	harness.Must(t, harness.Equal("failures", box.findings.Load().failures.count, 2))
	clock.Step(ordersTimeout + time.Second)
	reconcile(false, resyncInterval)
	p.keepOnly(nil)
	reconcile(false, 0)
}
