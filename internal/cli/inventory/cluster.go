package inventory

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/cli/manifest"
	"github.com/poolbudget/poolbudget/internal/detect"
	"github.com/poolbudget/poolbudget/internal/workload"
)

var budgetResource = v1alpha1.GroupVersion.WithResource("databasebudgets")

// errNotInstalled is returned where the cluster does not serve DatabaseBudgets.
var errNotInstalled = errors.New("this cluster has no DatabaseBudget kind: install poolbudget's chart first")

// Cluster reads from a cluster. It never writes, and never reads a Secret.
type Cluster struct {
	Client    dynamic.Interface
	Discovery discovery.DiscoveryInterface
	// Namespace is that of -n, or else the context's.
	Namespace string
}

func core(resource string) schema.GroupVersionResource {
	return corev1.SchemeGroupVersion.WithResource(resource)
}

// Everything reads all that bears on any budget.
func (c Cluster) Everything(ctx context.Context) (*Inventory, error) {
	v := New()
	budgets, err := c.Budgets(ctx)
	if err != nil && !errors.Is(err, errNotInstalled) {
		return nil, err
	}
	for _, budget := range budgets {
		v.SetBudget(budget)
	}
	if _, err := c.addPods(ctx, v, metav1.NamespaceAll); err != nil {
		return nil, err
	}
	return v, errors.Join(c.AddNamespaces(ctx, v), c.AddNodes(ctx, v), c.AddWorkloads(ctx, v, metav1.NamespaceAll))
}

// AddClaimable reads the pods without the label, in the namespaces that have claims and in any further ones.
func (c Cluster) AddClaimable(ctx context.Context, v *Inventory, further ...string) (all []*workload.Pod, err error) {
	namespaces := sets.New(further...)
	for _, claim := range v.Claims() {
		namespaces.Insert(claim.Namespace)
	}
	for namespace := range namespaces {
		pods, err := c.pods(ctx, namespace, metav1.ListOptions{LabelSelector: "!" + v1alpha1.BudgetLabel})
		if err != nil {
			return nil, err
		}
		for _, pod := range pods {
			pod.Gated = false
			v.PutClaimable(pod)
		}
		all = append(all, pods...)
	}
	return all, nil
}

// AddWorkloads reads a namespace's workloads, autoscalers and claims. It carries on past a kind that it may not read.
func (c Cluster) AddWorkloads(ctx context.Context, v *Inventory, namespace string) error {
	var refusals []error
	for _, kind := range workload.Kinds {
		switch err := c.add(ctx, v, kind.Resource, namespace); {
		case apierrors.IsForbidden(err):
			// A kind that is not installed is forbidden too, to all but administrators.
			if served, failed := discovery.IsResourceEnabled(c.Discovery, kind.Resource); served || failed != nil {
				refusals = append(refusals, err)
			}
		case err != nil && !apierrors.IsNotFound(err):
			return err
		}
	}
	v.applyClaims()
	return errors.Join(refusals...)
}

// AddNamespaces reads the namespaces' labels.
func (c Cluster) AddNamespaces(ctx context.Context, v *Inventory) error {
	return c.add(ctx, v, core("namespaces"), "")
}

// AddNodes reads the nodes.
func (c Cluster) AddNodes(ctx context.Context, v *Inventory) error {
	return c.add(ctx, v, core("nodes"), "")
}

// Budgets lists the budgets by name.
func (c Cluster) Budgets(ctx context.Context) ([]*v1alpha1.DatabaseBudget, error) {
	budgets, err := list[v1alpha1.DatabaseBudget](ctx, c, budgetResource, "", metav1.ListOptions{})
	if apierrors.IsNotFound(err) {
		return nil, errNotInstalled
	}
	return budgets, err
}

// addPods reads a namespace's labelled pods.
func (c Cluster) addPods(ctx context.Context, v *Inventory, namespace string) ([]*workload.Pod, error) {
	pods, err := c.pods(ctx, namespace, metav1.ListOptions{LabelSelector: v1alpha1.BudgetLabel})
	for _, pod := range pods {
		v.PutPod(pod)
	}
	return pods, err
}

func (c Cluster) pods(ctx context.Context, namespace string, options metav1.ListOptions) (pods []*workload.Pod, err error) {
	err = c.each(ctx, core("pods"), namespace, options, func(object *unstructured.Unstructured) error {
		whole, err := convert[corev1.Pod](object)
		pods = append(pods, workload.ReadPod(whole))
		return err
	})
	return pods, err
}

// ConfigMaps returns a lookup that reads each ConfigMap once, when a workload refers to it.
func (c Cluster) ConfigMaps(ctx context.Context) detect.Lookup {
	known := map[detect.Store]*corev1.ConfigMap{}
	return func(store detect.Store) (map[string]string, bool) {
		configMap, tried := known[store]
		if !tried && store.Kind == detect.ConfigMap {
			// The report names each one that could not be read.
			configMap, _ = get[corev1.ConfigMap](ctx, c, core("configmaps"), store.Namespace, store.Name)
			known[store] = configMap
		}
		if configMap == nil {
			return nil, false
		}
		return configMap.Data, true
	}
}

func (c Cluster) add(ctx context.Context, v *Inventory, resource schema.GroupVersionResource, namespace string) error {
	return c.each(ctx, resource, namespace, metav1.ListOptions{}, func(object *unstructured.Unstructured) error { return v.apply(manifest.Object{Object: object}) })
}
