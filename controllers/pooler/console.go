package pooler

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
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
		reload = !seen.Loaded(o.file) && !r.clock.Now().Before(f.progress.reloads.retryAt)
		shrink = seen.Loaded(o.file) && !f.progress.shrunk
	}
	var refusal error
	if reload {
		if err := r.syncVolume(ctx, o.pod, kubeletPause); err != nil {
			refusal = pgbouncer.Problemf(v1alpha1.ReasonWriteFailed, "cannot be annotated, so its kubelet is slow to update the file: %.300v", err)
		}
	}
	console, err := pgbouncer.Dial(ctx, o.console, o.login)
	if err != nil {
		return err
	}
	defer console.Close(ctx)

	seen, err := console.Snapshot(ctx)
	switch {
	case err != nil || r.gate.CheckLease() != nil:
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

	f.last = &pgbouncer.PodSnapshot{Pooler: o.pooler, Pod: o.pod.Name, Snapshot: seen, Earlier: ptr.Deref(f.last, pgbouncer.PodSnapshot{}).Stats}
	if reload || shrink {
		f.progress.refusal = refusal
	}
	if loaded := seen.Revision == o.revision; loaded || reload {
		f.progress.reloads.record(!loaded, r.clock.Now(), longestReloadPause)
	}
	return nil
}

func canLoad(seen pgbouncer.Snapshot, file pgbouncer.File) bool {
	return seen.Version.AtLeast(pgbouncer.SinceUserLimits) && seen.Version.AtLeast(file.Version)
}

// syncVolume has the kubelet update the mounted file, which it does on any change to the pod, and gives it time to.
func (r *Reconciler) syncVolume(ctx context.Context, pod *workload.Pod, pause time.Duration) error {
	if err := r.gate.CheckLease(); err != nil {
		return err
	}
	request, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	patch := fmt.Appendf(nil, `{"metadata":{"uid":%q,"annotations":{%q:%q}}}`,
		pod.UID, v1alpha1.SyncAnnotation, r.clock.Now().UTC().Format(time.RFC3339Nano))
	target := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name}}
	if err := r.client.Patch(request, target, client.RawPatch(types.MergePatchType, patch)); err != nil {
		return err
	}
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-r.clock.After(pause):
		return nil
	}
}
