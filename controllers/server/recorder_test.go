package server

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolbudget/poolbudget/internal/leader/leadertest"
	"github.com/poolbudget/poolbudget/internal/observe/history"
	"github.com/poolbudget/poolbudget/internal/observe/usage"
	"github.com/poolbudget/poolbudget/internal/snapshot"
	"github.com/poolbudget/poolbudget/internal/workload"
	"github.com/poolbudget/poolbudget/test/harness"
	"github.com/poolbudget/poolbudget/test/harness/pgtest"
)

// countingWriter counts updates, or refuses them.
type countingWriter struct {
	client.Writer
	updates int
	refusal error
}

func (w *countingWriter) Update(ctx context.Context, object client.Object, options ...client.UpdateOption) error {
	if w.refusal != nil {
		return w.refusal
	}
	w.updates++
	return w.Writer.Update(ctx, object, options...)
}

func TestHistoryIsWrittenSeldomAndOutlastsLeadersAndOutages(t *testing.T) {
	t.Parallel()
	r := newRig(t, 15)
	clock, writer := clocktesting.NewFakeClock(time.Now()), &countingWriter{Writer: r.api}
	r.options.Clock, r.options.Writer, r.options.Timing = clock, writer, TimingFor(DefaultInterval)
	c := leadertest.New(t, "maxConnections: 100")
	c.SetBudget(c.Edited("shop", "maxConnections: 100, connection: {secretRef: {namespace: db, name: monitor}}"))
	g := &fixedGate{snapshots: map[string]*snapshot.Snapshot{"shop": c.Leader.Snapshot("shop")}, reasons: map[string]string{}}
	servers := &Reconciler{Options: *r.options, gate: g}
	defer func() { servers.disconnect(t.Context()) }()
	run := func(length time.Duration) {
		for range length / DefaultInterval {
			clock.Step(DefaultInterval)
			_, err := servers.Reconcile(t.Context(), "shop")
			harness.Must(t, err)
		}
	}
	nextLeader := func() {
		servers.disconnect(t.Context())
		servers = &Reconciler{Options: *r.options, gate: g}
	}
	checkpoint := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "operator", Name: "poolbudget-history-shop"}}
	stored := func() []byte {
		harness.Must(t, r.api.Get(t.Context(), client.ObjectKeyFromObject(checkpoint), checkpoint))
		return checkpoint.BinaryData[history.Key]
	}
	store := func(packed []byte) {
		stored()
		checkpoint.BinaryData[history.Key] = packed
		harness.Must(t, r.api.Update(t.Context(), checkpoint))
	}
	expect := func(open int, seen time.Duration) {
		t.Helper()
		h, err := history.Decode(stored())
		harness.Must(t, err)
		use := h.Of(workload.Ref(usage.Role(pgtest.App)))
		harness.Must(t, errors.Join(harness.Equal("most open", use.Open, open), harness.Equal("seen", use.Seen(), seen)))
	}

	r.connect(r.db.URL(pgtest.App), "127.0.0.2", 3)
	const lookup = 15 * time.Second // for which a new address may yet turn out to be a pod's
	run(lookup + 10*time.Second)
	expect(3, 10*time.Second)
	run(10 * time.Minute)
	harness.Must(t, harness.Equal("writes in ten idle minutes", writer.updates, 2))

	t.Log("A leader that stops writes what it has, and an outage adds nothing.")
	run(time.Minute)
	nextLeader()
	expect(3, 11*time.Minute+10*time.Second)
	r.db.Shutdown()
	run(time.Minute)
	r.db.Restart(nil)

	t.Log("A new peak is written soon, and again if that fails.")
	r.connect(r.db.URL(pgtest.App), "127.0.0.2", 5)
	writer.refusal = errors.New("the API server is away")
	run(lookup + 10*time.Second)
	writer.refusal = nil
	run(20 * time.Second)
	expect(5, 11*time.Minute+40*time.Second)

	t.Log("A newer format is left alone, and a damaged one replaced.")
	var newer bytes.Buffer
	packer := gzip.NewWriter(&newer)
	_, err := packer.Write([]byte(`{"version": 2}`))
	harness.Must(t, errors.Join(err, packer.Close()))
	nextLeader()
	store(newer.Bytes())
	run(time.Minute)
	nextLeader()
	harness.Must(t, harness.Equal("the checkpoint", string(stored()), newer.String()))
	store([]byte("damaged"))
	run(lookup + 10*time.Second)
	expect(5, 10*time.Second)
}
