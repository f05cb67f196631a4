package pooler

import (
	"context"
	"fmt"
	"net/netip"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/pgbouncer"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// kubeletPause is about what a kubelet takes to update a volume. A RELOAD that comes too early is repeated.
const kubeletPause = 400 * time.Millisecond

// task is what a visit does besides reading the console.
type task int

const (
	taskRead task = iota
	taskReload
	taskShrink
)

// visit is one session on one pod's console.
type visit struct {
	*Controller
	pooler  string
	pod     *workload.Pod
	address netip.AddrPort
	login   pgbouncer.Login
	file    pgbouncer.File
	task    task
}

// visited is a visit's result.
type visited struct {
	pod      *podState
	task     task
	snapshot pgbouncer.PodSnapshot
	shrunk   bool
	// failure is why there is no snapshot, and refusal why the task was not done.
	failure, refusal error
}

func (v visit) run(ctx context.Context) visited {
	result := visited{task: v.task}
	if v.task == taskReload {
		result.refusal = v.syncVolume(ctx)
	}
	console, err := pgbouncer.Dial(ctx, v.address, v.login)
	if err != nil {
		return visited{failure: err}
	}
	defer console.Close(ctx)

	now, err := console.Snapshot(ctx)
	switch {
	case err != nil || v.gate.CheckLease() != nil:
	case v.task == taskReload && !now.Loaded(v.file) && canLoad(now, v.file):
		if refusal := console.Reload(ctx, now); refusal != nil {
			result.refusal = refusal
		}
		now, err = console.Snapshot(ctx)
	case v.task == taskShrink && now.Loaded(v.file):
		result.shrunk, result.refusal = console.Shrink(ctx, now, v.file)
	}
	result.failure = err
	result.snapshot = pgbouncer.PodSnapshot{Pooler: v.pooler, Pod: v.pod.Name, At: time.Now(), Snapshot: now}
	return result
}

func (v visit) syncVolume(ctx context.Context) error {
	if err := v.annotate(ctx, v.pod); err != nil {
		return pgbouncer.Problemf(v1alpha1.ReasonWriteFailed, "cannot be annotated, so its kubelet is slow to update the file: %.300v", err)
	}
	select {
	case <-ctx.Done():
	case <-time.After(kubeletPause):
	}
	return nil
}

// annotate has the kubelet update the mounted file, which it does on any change to the pod.
func (c *Controller) annotate(ctx context.Context, pod *workload.Pod) error {
	if err := c.gate.CheckLease(); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	patch := fmt.Appendf(nil, `{"metadata":{"uid":%q,"annotations":{%q:%q}}}`,
		pod.UID, v1alpha1.SyncAnnotation, time.Now().UTC().Format(time.RFC3339Nano))
	return c.client.Patch(ctx, &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name}}, client.RawPatch(types.MergePatchType, patch))
}
