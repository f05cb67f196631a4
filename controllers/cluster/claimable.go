package cluster

import (
	"context"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// claimableWatches holds a watch of the pods without the label for each namespace that has claims, or is about to.
type claimableWatches struct {
	mutex sync.Mutex
	// running ends them all.
	running     context.Context
	byNamespace map[string]*claimableWatch
}

type claimableWatch struct {
	*reflector
	stop    context.CancelFunc
	started <-chan struct{}
	// wanted is set when a claim has asked for it since the last sweep.
	wanted bool
}

// AwaitClaimable returns once the cache has the pods that a claim in the namespace could select.
func (w *Watcher) AwaitClaimable(ctx context.Context, namespace string) {
	_ = await(ctx, w.watchClaimable(namespace)) // admission answers on what is known
}

func (w *Watcher) watchClaimable(namespace string) (listed <-chan struct{}) {
	w.claimable.mutex.Lock()
	defer w.claimable.mutex.Unlock()
	watch := w.claimable.byNamespace[namespace]
	if watch == nil {
		unlabelled, _ := labels.Parse("!" + v1alpha1.BudgetLabel) // it is a constant
		watch = &claimableWatch{reflector: w.newReflector(reflector{
			kind: "unlabelled Pod", list: &corev1.PodList{}, options: []client.ListOption{client.InNamespace(namespace), client.MatchingLabelsSelector{Selector: unlabelled}},
			reduce: func(object client.Object) func() {
				pod := readUnlabelled(object.(*corev1.Pod))
				if pod.Stopped {
					return nil
				}
				return func() { w.PutClaimable(pod) }
			},
			forget: func(_ types.NamespacedName, uid types.UID, _ workload.Version) { w.DeleteClaimable(namespace, uid) },
		})}
		ctx, stop := context.WithCancel(w.claimable.running)
		watch.stop, watch.started, w.claimable.byNamespace[namespace] = stop, watch.run(ctx), watch
	}
	watch.wanted = true
	return watch.started
}

// sweepClaimable ends the watches of the namespaces that have had no claim since its last call.
func (w *Watcher) sweepClaimable(context.Context) {
	w.claimable.mutex.Lock()
	defer w.claimable.mutex.Unlock()
	for namespace, watch := range w.claimable.byNamespace {
		if !watch.wanted && !w.HasClaims(namespace) {
			watch.stop()
			watch.clear(0)
			delete(w.claimable.byNamespace, namespace)
		}
		watch.wanted = false
	}
}

// afterItsPods stores a claim only once the pods that it selects are known, so that no decision takes their room to be free.
func (w *Watcher) afterItsPods(namespace string, put func()) func() {
	listed, deadline := w.watchClaimable(namespace), time.Now().Add(10*time.Second)
	return func() {
		select {
		case <-listed:
		case <-time.After(time.Until(deadline)):
		}
		put()
	}
}

// ReadTemplates fetches what a claim selects: each workload, and one pod of each other owner. It leaves out what cannot be read.
func (w *Watcher) ReadTemplates(ctx context.Context, claim *workload.Object) (found []workload.Manifest) {
	named := func(name string, list client.ObjectList, visit func(runtime.Object)) {
		if w.client.List(ctx, list, client.InNamespace(claim.Namespace), client.MatchingFields{"metadata.name": name}) == nil {
			_ = meta.EachListItem(list, func(item runtime.Object) error { visit(item); return nil })
		}
	}
	templates, pods := w.SelectedBy(claim)
	for _, ref := range templates {
		kind := workload.KindNamed(ref.Kind)
		named(ref.Name, unstructuredList(kind), func(item runtime.Object) {
			if manifest, err := kind.Read(item); err == nil && manifest.Template != nil {
				found = append(found, manifest)
			}
		})
	}
	for _, pod := range pods {
		named(pod.Name, &corev1.PodList{}, func(item runtime.Object) { found = append(found, workload.ManifestOf(item.(*corev1.Pod))) })
	}
	return found
}
