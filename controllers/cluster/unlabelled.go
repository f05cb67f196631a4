package cluster

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// ListUnlabelled finds a workload's pods that carry no budget label, because they are older than its
// joining. If it has any, they are watched until none has been left for a minute, or ctx ends.
// Those of a pooler that never has the label are always watched.
func (w *Watcher) ListUnlabelled(ctx context.Context, ref workload.Ref) error {
	members := w.Memberships(ref)
	if len(members) == 0 || w.knowsUnlabelled(ref) {
		return nil
	}
	selector, err := labels.Parse(members[0].Selector + ",!" + v1alpha1.BudgetLabel)
	if err != nil {
		w.SetUnlabelled(ref, nil)
		return nil //nolint:nilerr // It selects nothing, for its controller either.
	}
	options := []client.ListOption{client.InNamespace(ref.Namespace), client.MatchingLabelsSelector{Selector: selector}}

	// They have run for a while, so the API server's own cache is fresh enough.
	var pods corev1.PodList
	if err := w.client.List(ctx, &pods, append(options, &client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: "0"}})...); err != nil {
		return fmt.Errorf("list the unlabelled pods of %s: %w", ref, err)
	}
	found := map[types.UID]*workload.Pod{}
	for i := range pods.Items {
		if pod := readUnlabelled(&pods.Items[i]); pod.BelongsTo(ref) && !pod.Stopped {
			found[pod.UID] = pod
		}
	}
	w.SetUnlabelled(ref, slices.Collect(maps.Values(found)))
	if len(found) > 0 || members[0].ByReference() {
		w.watchUnlabelled(ctx, ref, options, found)
	}
	return nil
}

func (w *Watcher) knowsUnlabelled(ref workload.Ref) bool {
	_, known := w.Unlabelled(ref)
	return known
}

// AwaitUnlabelled is for admission, which any replica answers: it lists what the leader alone may have.
func (w *Watcher) AwaitUnlabelled(ctx context.Context, ref workload.Ref) {
	if !w.knowsUnlabelled(ref) {
		go func() { _ = w.ListUnlabelled(context.WithoutCancel(ctx), ref) }() // its watch outlives the request
		w.Await(ctx, func() bool { return w.knowsUnlabelled(ref) })
	}
}

func readUnlabelled(object *corev1.Pod) *workload.Pod {
	pod := workload.ReadPod(object)
	pod.Gated = false // a gate without the label is not this operator's to open
	return pod
}

func (w *Watcher) watchUnlabelled(ctx context.Context, ref workload.Ref, options []client.ListOption, found map[types.UID]*workload.Pod) {
	ctx, stop := context.WithCancel(ctx)
	if earlier, watched := w.unlabelled.Swap(ref, &stop); watched {
		(*earlier.(*context.CancelFunc))()
	}

	lastSeen := time.Now()
	publish := func() {
		lastSeen = time.Now()
		if ctx.Err() == nil {
			w.SetUnlabelled(ref, slices.Collect(maps.Values(found)))
		}
	}
	f := w.newReflector(reflector{
		kind: "unlabelled Pod", list: &corev1.PodList{}, options: options,
		reduce: func(object client.Object) func() {
			pod := readUnlabelled(object.(*corev1.Pod))
			if !pod.BelongsTo(ref) || pod.Stopped {
				return nil
			}
			return func() { found[pod.UID] = pod; publish() }
		},
		forget: func(_ types.NamespacedName, uid types.UID, _ workload.Version) { delete(found, uid); publish() },
	})
	for uid, pod := range found {
		f.kept[types.NamespacedName{Namespace: pod.Namespace, Name: pod.Name}] = uid
	}
	f.run(ctx)

	// An old ReplicaSet may be between losing a pod and creating the next.
	const quiet = time.Minute
	go wait.UntilWithContext(ctx, func(context.Context) {
		f.mutex.Lock()
		defer f.mutex.Unlock()
		if members := w.Memberships(ref); len(members) == 0 || len(found) == 0 && !members[0].ByReference() && time.Since(lastSeen) > quiet {
			stop()
			w.unlabelled.CompareAndDelete(ref, &stop)
		}
	}, quiet/4)
}
