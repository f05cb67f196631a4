package cluster

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/verdict"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// +kubebuilder:rbac:groups=poolbudget.io,resources=databasebudgets,verbs=get;list;watch
// +kubebuilder:rbac:groups="",resources=pods;namespaces;nodes,verbs=list;watch

func (w *Watcher) podReflector() *reflector {
	return w.newReflector(reflector{
		kind: "Pod", list: &corev1.PodList{}, options: []client.ListOption{client.HasLabels{v1alpha1.BudgetLabel}},
		reduce: func(object client.Object) func() {
			pod := workload.ReadPod(object.(*corev1.Pod))
			if pod.Stopped {
				return nil
			}
			return func() {
				pod.Seen = time.Now()
				w.PutPod(pod)
			}
		},
		forget: func(_ types.NamespacedName, uid types.UID, _ workload.Version) { w.DeletePod(uid) },
	})
}

func (w *Watcher) budgetReflector() *reflector {
	return w.newReflector(reflector{
		kind: "DatabaseBudget", list: &v1alpha1.DatabaseBudgetList{},
		reduce: func(object client.Object) func() {
			return func() { w.SetBudget(object.(*v1alpha1.DatabaseBudget)) }
		},
		forget: func(name types.NamespacedName, _ types.UID, _ workload.Version) { w.DeleteBudget(name.Name) },
	})
}

func (w *Watcher) namespaceReflector() *reflector {
	return w.newReflector(reflector{
		kind: "Namespace", list: &corev1.NamespaceList{},
		reduce: func(object client.Object) func() {
			name, labels := object.GetName(), object.GetLabels()
			return func() { w.SetNamespace(name, labels) }
		},
		forget: func(name types.NamespacedName, _ types.UID, _ workload.Version) { w.DeleteNamespace(name.Name) },
	})
}

func (w *Watcher) nodeReflector() *reflector {
	return w.newReflector(reflector{
		kind: "Node", list: &corev1.NodeList{},
		reduce: func(object client.Object) func() {
			name, node := object.GetName(), workload.ReadNode(object.(*corev1.Node))
			return func() { w.SetNode(name, node) }
		},
		forget: func(name types.NamespacedName, _ types.UID, _ workload.Version) { w.SetNode(name.Name, nil) },
	})
}

func (w *Watcher) workloadReflector(kind *workload.Kind, list client.ObjectList) *reflector {
	return w.newReflector(reflector{
		kind: kind.Name, list: list,
		reduce: func(object client.Object) func() {
			manifest, err := kind.Read(object)
			if err != nil {
				log.Log.Error(err, "Leaving out an object that cannot be read")
				return nil
			}
			read := manifest.Object
			if !read.Matters() {
				return nil
			}
			put := func() {
				w.Put(read)
				if !read.IsPart() {
					w.seen.Set(read.UID, read.Version, 2*verdict.ReservationLife)
				}
			}
			if read.Claim != nil {
				return w.afterItsPods(read.Namespace, put)
			}
			return put
		},
		forget: func(name types.NamespacedName, uid types.UID, version workload.Version) {
			w.Delete(workload.Ref{Kind: kind.Name, Namespace: name.Namespace, Name: name.Name})
			w.seen.Set(uid, version, 2*verdict.ReservationLife)
		},
	})
}

// followCRD watches a custom kind for as long as its CRD is installed. The
// channel is closed once the kind has been listed, or is known to be missing.
func (w *Watcher) followCRD(ctx context.Context, kind *workload.Kind) <-chan struct{} {
	// A neighbour's broken CRD must not keep the operator from starting.
	const timeout = 10 * time.Second
	definitions := &metav1.PartialObjectMetadataList{TypeMeta: metav1.TypeMeta{APIVersion: "apiextensions.k8s.io/v1", Kind: "CustomResourceDefinitionList"}}

	var objects *reflector
	var objectsListed <-chan struct{}
	var stop context.CancelFunc
	definition := w.newReflector(reflector{
		kind: "CustomResourceDefinition", list: definitions,
		options: []client.ListOption{client.MatchingFields{"metadata.name": kind.Resource.GroupResource().String()}},
		reduce: func(client.Object) func() {
			return func() {
				if objects == nil {
					var installed context.Context
					installed, stop = context.WithCancel(ctx)
					objects = w.workloadReflector(kind, unstructuredList(kind))
					objectsListed = objects.run(installed)
					go logOnceListed(installed, kind, objectsListed)
				}
			}
		},
		forget: func(_ types.NamespacedName, _ types.UID, version workload.Version) {
			stop()
			objects.clear(version)
			objects = nil
		},
	})
	definitionListed := definition.run(ctx)

	listed := make(chan struct{})
	go func() {
		defer close(listed)
		_ = await(ctx, definitionListed)
		definition.mutex.Lock()
		pending := objectsListed
		definition.mutex.Unlock()
		if pending != nil {
			brief, cancel := context.WithTimeout(ctx, timeout)
			defer cancel()
			_ = await(brief, pending)
		}
	}()
	return listed
}

// logOnceListed tells from when a custom kind counts, since its CRD can be installed at any time.
func logOnceListed(ctx context.Context, kind *workload.Kind, listed <-chan struct{}) {
	if await(ctx, listed) == nil {
		log.Log.Info("Watching a custom kind", "resource", kind.Resource.GroupResource().String())
	}
}

func unstructuredList(kind *workload.Kind) *unstructured.UnstructuredList {
	list := &unstructured.UnstructuredList{}
	list.SetGroupVersionKind(kind.Resource.GroupVersion().WithKind(kind.Name + "List"))
	return list
}
