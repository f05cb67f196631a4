package cluster

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// +kubebuilder:rbac:groups=poolbudget.io,resources=databasebudgets,verbs=get;list;watch
// +kubebuilder:rbac:groups="",resources=pods;namespaces;nodes,verbs=list;watch

// NeedLeaderElection is false: every replica answers admission from its own view.
func (c *Cache) NeedLeaderElection() bool { return false }

// Start watches the cluster until ctx ends.
func (c *Cache) Start(ctx context.Context) error {
	listed := []<-chan struct{}{c.budgetFeed().run(ctx), c.namespaceFeed().run(ctx), c.nodeFeed().run(ctx), c.pods.run(ctx)}
	for _, kind := range workload.Kinds {
		if kind.Custom {
			listed = append(listed, c.followCRD(ctx, kind))
			continue
		}
		list, err := c.client.Scheme().New(kind.Resource.GroupVersion().WithKind(kind.Name + "List"))
		if err != nil {
			return fmt.Errorf("watch %s: %w", kind.Name, err)
		}
		listed = append(listed, c.workloadFeed(kind, list.(client.ObjectList)).run(ctx))
	}
	if await(ctx, listed...) == nil {
		close(c.synced)
	}
	<-ctx.Done()
	return nil
}

// Ready is a readiness check.
func (c *Cache) Ready(*http.Request) error {
	select {
	case <-c.synced:
		return nil
	default:
		return errors.New("the cluster has not been listed yet")
	}
}

// RelistPods returns once the index shows every pod as the API server held it at the call.
func (c *Cache) RelistPods(ctx context.Context) error { return c.pods.relist(ctx) }

func (c *Cache) podFeed() *feed {
	return c.newFeed(feed{
		kind: "Pod", list: &corev1.PodList{}, options: []client.ListOption{client.HasLabels{v1alpha1.BudgetLabel}},
		reduce: func(object client.Object) func() {
			pod := workload.ReadPod(object.(*corev1.Pod))
			if pod.Stopped {
				return nil
			}
			return func() {
				if pod.Seen = time.Now(); c.index.Pod(pod.UID) != nil {
					pod.Seen = c.index.Pod(pod.UID).Seen
				}
				c.index.PutPod(pod)
				c.noteCrowding(pod.Namespace)
			}
		},
		forget: func(name types.NamespacedName, uid types.UID, _ workload.Version) {
			c.index.DeletePod(uid)
			c.noteCrowding(name.Namespace)
		},
	})
}

func (c *Cache) budgetFeed() *feed {
	return c.newFeed(feed{
		kind: "DatabaseBudget", list: &v1alpha1.DatabaseBudgetList{},
		reduce: func(object client.Object) func() {
			budget := reduceBudget(object.(*v1alpha1.DatabaseBudget))
			return func() { c.putBudget(budget) }
		},
		forget: func(name types.NamespacedName, _ types.UID, _ workload.Version) {
			c.index.ReplaceBudget(name.Name, nil)
			c.budgets.Delete(name.Name)
		},
	})
}

func (c *Cache) namespaceFeed() *feed {
	return c.newFeed(feed{
		kind: "Namespace", list: &corev1.NamespaceList{},
		reduce: func(object client.Object) func() {
			name, labels := object.GetName(), object.GetLabels()
			return func() { c.index.SetNamespace(name, labels) }
		},
		forget: func(name types.NamespacedName, _ types.UID, _ workload.Version) { c.index.DeleteNamespace(name.Name) },
	})
}

func (c *Cache) nodeFeed() *feed {
	return c.newFeed(feed{
		kind: "Node", list: &corev1.NodeList{},
		reduce: func(object client.Object) func() {
			name, node := object.GetName(), workload.ReadNode(object.(*corev1.Node))
			return func() { c.index.SetNode(name, node) }
		},
		forget: func(name types.NamespacedName, _ types.UID, _ workload.Version) { c.index.SetNode(name.Name, nil) },
	})
}

func (c *Cache) workloadFeed(kind *workload.Kind, list client.ObjectList) *feed {
	return c.newFeed(feed{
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
			return func() {
				c.index.Put(read)
				if !read.IsPart() {
					c.sightings.note(read.UID, read.Version)
				}
			}
		},
		forget: func(name types.NamespacedName, uid types.UID, version workload.Version) {
			c.index.Delete(workload.Ref{Kind: kind.Name, Namespace: name.Namespace, Name: name.Name})
			c.sightings.note(uid, version)
		},
	})
}

// followCRD watches a custom kind for as long as its CRD is installed. The
// channel is closed once the kind has been listed, or is known to be missing.
func (c *Cache) followCRD(ctx context.Context, kind *workload.Kind) <-chan struct{} {
	// A neighbour's broken CRD must not keep the operator from starting.
	const patience = 10 * time.Second
	definitions := &metav1.PartialObjectMetadataList{TypeMeta: metav1.TypeMeta{APIVersion: "apiextensions.k8s.io/v1", Kind: "CustomResourceDefinitionList"}}
	list := &unstructured.UnstructuredList{}
	list.SetGroupVersionKind(kind.Resource.GroupVersion().WithKind(kind.Name + "List"))

	var objects *feed
	var objectsListed <-chan struct{}
	var stop context.CancelFunc
	definitionListed := c.newFeed(feed{
		kind: "CustomResourceDefinition", list: definitions,
		options: []client.ListOption{client.MatchingFields{"metadata.name": kind.Resource.GroupResource().String()}},
		reduce: func(client.Object) func() {
			return func() {
				if objects == nil {
					var installed context.Context
					installed, stop = context.WithCancel(ctx)
					objects = c.workloadFeed(kind, list)
					objectsListed = objects.run(installed)
				}
			}
		},
		forget: func(_ types.NamespacedName, _ types.UID, version workload.Version) {
			stop()
			for name, uid := range objects.kept {
				objects.forget(name, uid, version)
			}
			objects = nil
		},
	}).run(ctx)

	listed := make(chan struct{})
	go func() {
		defer close(listed)
		_ = await(ctx, definitionListed)
		var pending <-chan struct{}
		c.update(func() { pending = objectsListed })
		if pending != nil {
			bounded, cancel := context.WithTimeout(ctx, patience)
			defer cancel()
			_ = await(bounded, pending)
		}
	}()
	return listed
}
