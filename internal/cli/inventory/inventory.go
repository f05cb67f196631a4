// Package inventory gathers the objects that the plugin reasons about, from
// files, from a cluster or from both, and hands them to the operator's index.
package inventory

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/cache"
	"github.com/poolbudget/poolbudget/internal/cli/manifest"
	"github.com/poolbudget/poolbudget/internal/cli/scan"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// Inventory is the state of a cluster, real or as files would make it.
type Inventory struct {
	Budgets    map[string]Budget
	Namespaces map[string]map[string]string
	Nodes      map[string]*workload.Node
	// Objects are the workloads and the autoscalers.
	Objects map[workload.Ref]Object
	// Pods are a cluster's labelled pods.
	Pods []corev1.Pod

	stores map[scan.Store]map[string]string
}

// Budget is a budget and where it was read.
type Budget struct {
	*v1alpha1.DatabaseBudget
	Source manifest.Source
}

// Object is a workload or an autoscaler, and where it was read.
type Object struct {
	workload.Manifest
	Source manifest.Source
	// Labelled is set when the object itself, and not only its template, has the budget label.
	Labelled bool
}

// InFile reports whether the object came from a file.
func (o Object) InFile() bool { return o.Source.File != "" }

// New returns an empty inventory.
func New() *Inventory {
	return &Inventory{
		Budgets: map[string]Budget{}, Namespaces: map[string]map[string]string{}, Nodes: map[string]*workload.Node{},
		Objects: map[workload.Ref]Object{}, stores: map[scan.Store]map[string]string{},
	}
}

// Store returns the entries of a ConfigMap or a Secret in the files.
func (v *Inventory) Store(store scan.Store) (map[string]string, bool) {
	entries, ok := v.stores[store]
	return entries, ok
}

// AssumeNodes has every DaemonSet run on so many nodes.
func (v *Inventory) AssumeNodes(nodes int) {
	for _, object := range v.Objects {
		if object.Placement != nil {
			object.Placement, object.Replicas = nil, nodes
		}
	}
}

// LacksNodes reports whether the object's pods cannot be counted for want of the cluster's nodes.
func (v *Inventory) LacksNodes(object Object) bool {
	return object.Placement != nil && len(v.Nodes) == 0
}

// Refs lists the objects by namespace, name and kind.
func (v *Inventory) Refs() []workload.Ref {
	return slices.SortedFunc(maps.Keys(v.Objects), workload.Ref.Compare)
}

// Template returns a workload's pod template, even where another object holds it; nil if it has none.
func (v *Inventory) Template(ref workload.Ref) *corev1.PodTemplateSpec {
	object, ok := v.Objects[ref]
	if ok && !object.TemplateFrom.IsZero() {
		return v.Objects[object.TemplateFrom].Template
	}
	return object.Template
}

// Index puts everything into a new index.
func (v *Inventory) Index() *cache.Cache {
	index := cache.New()
	for _, budget := range v.Budgets {
		index.SetBudget(budget.DatabaseBudget)
	}
	for name, namespaceLabels := range v.Namespaces {
		index.SetNamespace(name, namespaceLabels)
	}
	for name, node := range v.Nodes {
		index.SetNode(name, node)
	}
	for i := range v.Pods {
		index.PutPod(workload.ReadPod(&v.Pods[i]))
	}
	for _, object := range v.Objects {
		if !object.Unplanned() {
			index.Put(object.Object)
		}
	}
	return index
}

// Scannable lists the workloads that can run pods, with their peaks.
func (v *Inventory) Scannable() []scan.Workload {
	index := v.Index()
	var workloads []scan.Workload
	for ref, object := range v.Objects {
		if template := v.Template(ref); template != nil && !object.IsPart() {
			peak := index.PeakOf(object.Object)
			found := scan.Workload{Kind: ref.Kind, Namespace: ref.Namespace, Name: ref.Name, PeakPods: int64(peak.Pods), Derivation: peak.String(), Template: template}
			if v.LacksNodes(object) {
				found.PeakPods, found.Derivation = 1, "one node is counted; give their number with --nodes"
			}
			// A finished Job will open nothing, and its template cannot be changed.
			if found.PeakPods > 0 || !workload.KindNamed(ref.Kind).RunsOnce() {
				workloads = append(workloads, found)
			}
		}
	}
	return workloads
}
