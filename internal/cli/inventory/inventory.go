// Package inventory gathers the objects that the plugin reasons about, from
// files, from a cluster or from both, and puts them into the operator's cache.
package inventory

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/poolbudget/poolbudget/internal/cache"
	"github.com/poolbudget/poolbudget/internal/cli/manifest"
	"github.com/poolbudget/poolbudget/internal/detect"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// Inventory is the state of a cluster, real or as files would make it.
type Inventory struct {
	*cache.Cache
	// Objects are the workloads and the autoscalers, those that bear on no budget included.
	Objects map[workload.Ref]Object
	// BudgetSources says where each budget of the files was read.
	BudgetSources map[string]manifest.Source
	Namespaces    map[string]map[string]string
	// ClusterStores finds what the files lack; nil without a cluster.
	ClusterStores detect.Lookup
	// Uncopied says why a Canary's copies could not all be made.
	Uncopied []error

	stores   map[detect.Store]map[string]string
	hasNodes bool
	// others are the bare pods, and the objects of the kinds that the operator does not read.
	others []manifest.Object
	// selected holds what each claim selects, once that has been asked.
	selected map[workload.Ref][]Object
}

// New returns an empty inventory.
func New() *Inventory {
	return &Inventory{
		Cache: cache.New(), Objects: map[workload.Ref]Object{}, BudgetSources: map[string]manifest.Source{},
		Namespaces: map[string]map[string]string{}, stores: map[detect.Store]map[string]string{},
	}
}

func (v *Inventory) put(object Object) {
	if v.Objects[object.Ref].InFile() {
		v.Delete(object.Ref) // It is replaced even by one that plans no pods.
	}
	v.Objects[object.Ref] = object
	if !object.Unplanned() {
		v.Put(object.Object)
	}
}

// applyClaims gives each object the declaration that its pods would get. The templates stay as they were read.
func (v *Inventory) applyClaims() {
	v.selected = nil
	for ref, object := range v.Objects {
		object.Object = object.Under(v.ClaimsOf(ref.Namespace, object.Labels))
		v.Objects[ref] = object
		if !ref.Known() && object.InFile() {
			v.put(object)
		}
	}
}

// ClaimOf returns the claim that has a workload, or else one of its pods, which may be nil; nil if none does.
func (v *Inventory) ClaimOf(ref workload.Ref, pod *workload.Pod) *workload.Object {
	var labels workload.Labels
	if object, ok := v.Objects[ref]; ok {
		labels = cmp.Or(v.Objects[object.TemplateFrom].Object, object.Object).Labels
	}
	claims := v.ClaimsOf(ref.Namespace, labels)
	if len(claims) == 0 && pod != nil {
		claims = v.ClaimsOf(ref.Namespace, pod.Labels)
	}
	if len(claims) == 0 {
		return nil
	}
	return claims[0]
}

// SelectedBy lists what a claim selects, in order. An owner that is known only by its pods has no template.
func (v *Inventory) SelectedBy(claim *workload.Object) []Object {
	if v.selected == nil {
		v.selected = map[workload.Ref][]Object{}
		note := func(object Object) {
			for _, name := range object.Claims {
				ref := workload.ClaimNamed(object.Namespace, name)
				v.selected[ref] = append(v.selected[ref], object)
			}
		}
		namespaces := sets.New[string]()
		for _, ref := range v.Refs() {
			if object := v.Objects[ref]; object.Claim != nil {
				namespaces.Insert(ref.Namespace)
			} else if !object.IsPart() {
				note(object)
			}
		}
		for namespace := range namespaces {
			for _, selection := range v.Selections(namespace) {
				if known, ok := v.Objects[selection.Ref]; !ok || len(known.Claims) == 0 {
					note(Object{Object: (&workload.Object{Ref: selection.Ref}).Under(selection.Claims)})
				}
			}
		}
	}
	return v.selected[claim.Ref]
}

// Store returns the entries of a ConfigMap or a Secret in the files, or else in the cluster.
func (v *Inventory) Store(store detect.Store) (map[string]string, bool) {
	entries, ok := v.stores[store]
	if !ok && v.ClusterStores != nil {
		return v.ClusterStores(store)
	}
	return entries, ok
}

// ReadsFiles reports whether an object's pods read a ConfigMap or a Secret that is in the files.
func (v *Inventory) ReadsFiles(object Object) (reads bool) {
	if object.template != nil && len(v.stores) > 0 {
		detect.Template(object.Template(), object.Namespace, func(store detect.Store) (map[string]string, bool) {
			entries, ok := v.stores[store]
			reads = reads || ok
			return entries, ok
		})
	}
	return reads
}

// AssumeNodes has every DaemonSet run on so many nodes.
func (v *Inventory) AssumeNodes(nodes int) {
	for _, object := range v.Objects {
		if object.Placement != nil {
			object.Object = object.WithReplicas(nodes)
			object.Placement = nil
			v.put(object)
		}
	}
}

// LacksNodes reports whether the object's pods cannot be counted for want of the cluster's nodes.
func (v *Inventory) LacksNodes(object Object) bool {
	return object.Placement != nil && !v.hasNodes
}

// Refs lists the objects by namespace, name and kind.
func (v *Inventory) Refs() []workload.Ref {
	return slices.SortedFunc(maps.Keys(v.Objects), workload.Ref.Compare)
}

// Template returns a workload's pod template, even where another object holds it; nil if it has none.
func (v *Inventory) Template(ref workload.Ref) *corev1.PodTemplateSpec {
	object, ok := v.Objects[ref]
	if ok && !object.TemplateFrom.IsZero() {
		return v.Objects[object.TemplateFrom].Template()
	}
	return object.Template()
}
