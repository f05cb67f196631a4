package pooler

import (
	"context"
	"fmt"
	"net/netip"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/controllers/apiserver"
	"github.com/poolbudget/poolbudget/internal/pgbouncer"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// kubeletPause is about what a kubelet takes to update a volume. A RELOAD that comes too early is repeated.
const kubeletPause = 400 * time.Millisecond

// visit is one session on a pod's console. It reads the pod, and takes it a step
// further if the last reading calls for one: first a RELOAD, then shrinking its pools.
func (r *Reconciler) visit(ctx context.Context, o *orders, f *findings) error {
	var reload, shrink bool
	if seen := f.current(); seen != nil && o.apply && canLoad(seen.Snapshot, o.file) {
		reload = !seen.Loaded(o.file) && !r.Clock.Now().Before(f.progress.reloads.retryAt)
		shrink = seen.Loaded(o.file) && !f.progress.shrunk
	}
	var refusal error
	if reload {
		if err := r.syncVolume(ctx, o.pod, kubeletPause); err != nil {
			refusal = pgbouncer.Problemf(v1alpha1.ReasonWriteFailed, "cannot be annotated, so its kubelet is slow to update the file: %.300v", err)
		}
	}
	console, err := r.Dial(ctx, o.console, o.login)
	if err != nil {
		return err
	}
	defer console.Close(ctx)

	seen, err := console.Snapshot(ctx)
	switch {
	case err != nil || r.Gate.CheckLease() != nil:
	case reload && !seen.Loaded(o.file) && canLoad(seen, o.file):
		if err := console.Reload(ctx, seen); err != nil {
			refusal = err
		}
		seen, err = console.Snapshot(ctx)
	case shrink && seen.Loaded(o.file):
		f.progress.shrunk, refusal = console.Shrink(ctx, seen, o.file)
	}
	if err != nil {
		return err
	}

	f.last = &pgbouncer.PodSnapshot{Pod: o.pod.Name, Snapshot: seen, Earlier: ptr.Deref(f.last, pgbouncer.PodSnapshot{}).Stats}
	queued := sets.New[string]()
	for _, pool := range seen.Pools {
		if pool.ClientsWaiting > 0 {
			queued.Insert(pool.User)
		}
	}
	f.queued, f.newQueue = queued, !f.queued.IsSuperset(queued)
	if reload || shrink {
		f.progress.refusal = refusal
	}
	if loaded := seen.Revision == o.revision; loaded || reload {
		f.progress.reloads.record(!loaded, r.Clock.Now(), longestReloadPause)
	}
	return nil
}

func canLoad(seen pgbouncer.Snapshot, file pgbouncer.File) bool {
	return seen.Version.AtLeast(pgbouncer.SinceUserLimits) && seen.Version.AtLeast(file.Version)
}

// syncVolume has the kubelet update the mounted file, which it does on any change to the pod, and gives it time to.
func (r *Reconciler) syncVolume(ctx context.Context, pod *workload.Pod, pause time.Duration) error {
	patch := fmt.Appendf(nil, `{"metadata":{"uid":%q,"annotations":{%q:%q}}}`,
		pod.UID, v1alpha1.SyncAnnotation, r.Clock.Now().UTC().Format(time.RFC3339Nano))
	target := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name}}
	err := r.write(ctx, func(ctx context.Context) error {
		return r.API.Patch(ctx, target, client.RawPatch(types.MergePatchType, patch))
	})
	if err != nil {
		return err
	}
	return r.Sleep(ctx, pause)
}

// write sends a request, if this replica may still write.
func (r *Reconciler) write(ctx context.Context, send func(context.Context) error) error {
	if err := r.Gate.CheckLease(); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, apiserver.RequestTimeout)
	defer cancel()
	return send(ctx)
}

func dial(ctx context.Context, address netip.AddrPort, login pgbouncer.Login) (Console, error) {
	return pgbouncer.Dial(ctx, address, login)
}

func sleep(ctx context.Context, pause time.Duration) error {
	select {
	case <-ctx.Done():
	case <-time.After(pause):
	}
	return ctx.Err()
}
