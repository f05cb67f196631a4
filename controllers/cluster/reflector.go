package cluster

import (
	"context"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metainternal "k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/poolbudget/poolbudget/internal/bounded"
	"github.com/poolbudget/poolbudget/internal/recovery"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// reconnect paces a broken watch. Pods wait while it is down, and client-go's own pause grows to a minute.
var reconnect = wait.Backoff{Duration: 200 * time.Millisecond, Factor: 2, Jitter: 1, Steps: 4, Cap: 1500 * time.Millisecond}

// reflector keeps no objects: it reduces each one and hands it to the cache.
// An informer would hold a second copy of all of them, and cannot be made to list afresh.
type reflector struct {
	watcher *Watcher
	kind    string
	list    client.ObjectList
	options []client.ListOption
	// reduce runs outside the lock. It returns how to store the object,
	// or nil for one that is not kept.
	reduce func(client.Object) (put func())
	// forget removes what was stored.
	forget func(name types.NamespacedName, uid types.UID, version workload.Version)

	// mutex covers kept, and the calls that store and forget.
	mutex   *sync.Mutex
	kept    map[types.NamespacedName]types.UID
	listed  chan struct{}
	relists chan chan struct{}
}

// reduced is an object on its way from the reflector to the cache.
type reduced struct {
	metav1.PartialObjectMetadata
	put func()
}

func (w *Watcher) newReflector(f reflector) *reflector {
	f.watcher, f.mutex, f.kept, f.listed, f.relists = w, new(sync.Mutex), map[types.NamespacedName]types.UID{}, make(chan struct{}), make(chan chan struct{})
	return &f
}

// run lists and watches until ctx ends, and returns a channel that is closed after the first list.
func (f *reflector) run(ctx context.Context) (listed <-chan struct{}) {
	listed = f.listed
	go func() {
		for ctx.Err() == nil {
			term, end := context.WithCancel(ctx)
			ended := make(chan struct{})
			go func() {
				defer close(ended)
				source := &toolscache.ListWatch{ListWithContextFunc: f.listPage, WatchFuncWithContext: f.watch}
				options := toolscache.ReflectorOptions{Name: f.kind, TypeDescription: f.kind, Backoff: new(reconnect)}
				r := toolscache.NewReflectorWithOptions(source, nil, f, options)
				r.WatchListPageSize = bounded.PageSize
				r.RunWithContext(term)
			}()
			var relisted chan struct{}
			select {
			case relisted = <-f.relists:
			case <-ctx.Done():
			}
			end()
			<-ended
			f.listed = relisted
		}
	}()
	return listed
}

// relist returns once the cache shows everything that the API server held at the call.
func (f *reflector) relist(ctx context.Context) error {
	listed := make(chan struct{})
	select {
	case f.relists <- listed:
	case <-ctx.Done():
	}
	return await(ctx, listed)
}

func await(ctx context.Context, signals ...<-chan struct{}) error {
	for _, signal := range signals {
		select {
		case <-signal:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

func (f *reflector) request(raw metav1.ListOptions) (client.ObjectList, []client.ListOption) {
	options := &client.ListOptions{Raw: &raw, Limit: raw.Limit, Continue: raw.Continue}
	return f.list.DeepCopyObject().(client.ObjectList), append(slices.Clip(f.options), options)
}

func (f *reflector) watch(ctx context.Context, raw metav1.ListOptions) (watch.Interface, error) {
	list, options := f.request(raw)
	return f.watcher.client.Watch(ctx, list, options...)
}

// listPage reduces each page as it comes, where the API server cannot stream a list.
func (f *reflector) listPage(ctx context.Context, raw metav1.ListOptions) (runtime.Object, error) {
	raw.ResourceVersion = "" // the newest: with any other, a paged list could be stale
	list, options := f.request(raw)
	if err := f.watcher.client.List(ctx, list, options...); err != nil {
		return nil, err
	}
	page := &metainternal.List{ListMeta: metav1.ListMeta{ResourceVersion: list.GetResourceVersion(), Continue: list.GetContinue()}}
	return page, meta.EachListItemWithAlloc(list, func(object runtime.Object) error {
		page.Items = append(page.Items, f.reduced(object))
		return nil
	})
}

func (f *reflector) reduced(item any) *reduced {
	if done, ok := item.(*reduced); ok {
		return done
	}
	object := item.(client.Object)
	r := &reduced{}
	if fault := recovery.Catch(func() { r.put = f.reduce(object) }); fault != nil {
		log.Log.Error(fault, "Leaving out an object that cannot be read", "kind", f.kind, "object", client.ObjectKeyFromObject(object), "stack", fault.Stack)
	}
	r.Namespace, r.Name, r.UID, r.ResourceVersion = object.GetNamespace(), object.GetName(), object.GetUID(), object.GetResourceVersion()
	return r
}

// store applies one object under the lock.
func (f *reflector) store(r *reduced) {
	name := types.NamespacedName{Namespace: r.Namespace, Name: r.Name}
	if uid, kept := f.kept[name]; kept && (r.put == nil || uid != r.UID) {
		f.forget(name, uid, workload.ParseVersion(r.ResourceVersion))
		delete(f.kept, name)
	}
	if r.put != nil && f.kept != nil {
		r.put()
		f.kept[name] = r.UID
	}
}

// clear forgets all that a reflector which has been stopped has stored, and what it may still bring.
func (f *reflector) clear(version workload.Version) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	for name, uid := range f.kept {
		f.forget(name, uid, version)
	}
	f.kept = nil
}

func (f *reflector) apply(r *reduced) error {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	f.store(r)
	f.watcher.reached.Store(f.kind, workload.ParseVersion(r.ResourceVersion))
	return nil
}

func (f *reflector) Transformer() toolscache.TransformFunc {
	return func(item any) (any, error) { return f.reduced(item), nil }
}

func (f *reflector) Add(item any) error    { return f.apply(f.reduced(item)) }
func (f *reflector) Update(item any) error { return f.apply(f.reduced(item)) }
func (f *reflector) Resync() error         { return nil }

func (f *reflector) Delete(item any) error {
	r := f.reduced(item)
	r.put = nil
	return f.apply(r)
}

func (f *reflector) Replace(items []any, resourceVersion string) error {
	version := workload.ParseVersion(resourceVersion)
	f.mutex.Lock()
	defer f.mutex.Unlock()
	present := map[types.NamespacedName]bool{}
	for _, item := range items {
		r := f.reduced(item)
		f.store(r)
		present[types.NamespacedName{Namespace: r.Namespace, Name: r.Name}] = true
	}
	for name, uid := range f.kept {
		if !present[name] {
			f.forget(name, uid, version)
			delete(f.kept, name)
		}
	}
	f.watcher.reached.Store(f.kind, version)
	if f.listed != nil {
		close(f.listed)
		f.listed = nil
	}
	return nil
}
