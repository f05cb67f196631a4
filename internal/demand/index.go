// Package demand holds what the cluster asks of each budget. It joins
// workloads with their autoscalers, namespaces and budgets, and does no I/O.
package demand

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// Index takes objects in any order, and works out anew only what a change
// touches. It is not safe for concurrent use, not even for reading; what it
// returns never changes, and may be kept.
type Index struct {
	budgets    map[string]*Budget
	namespaces map[string]labels.Set
	nodes      map[string]*workload.Node
	objects    map[workload.Ref]*workload.Object
	// referrers holds each object's autoscalers, its parts, and those that use its template.
	referrers   sets[workload.Ref, workload.Ref]
	inNamespace sets[string, workload.Ref]
	placed      map[workload.Ref]struct{}

	members  map[workload.Ref][]*Member
	inBudget map[string]*roster
	stale    map[workload.Ref]struct{}
	// changed is nil until somebody asks for it, which only the leader does.
	changed map[string]struct{}

	pods map[types.UID]*workload.Pod
	// waiting counts the pods at the gate, by namespace.
	waiting    map[string]int
	podGroups  map[string]map[workload.Ref]PodGroup
	strays     map[workload.Ref][]*workload.Pod
	unsurveyed map[workload.Ref]struct{}
}

// NewIndex returns an empty index.
func NewIndex() *Index {
	return &Index{
		budgets: map[string]*Budget{}, namespaces: map[string]labels.Set{}, nodes: map[string]*workload.Node{},
		objects: map[workload.Ref]*workload.Object{}, referrers: sets[workload.Ref, workload.Ref]{},
		inNamespace: sets[string, workload.Ref]{}, placed: map[workload.Ref]struct{}{},
		members: map[workload.Ref][]*Member{}, inBudget: map[string]*roster{},
		stale: map[workload.Ref]struct{}{},
		pods:  map[types.UID]*workload.Pod{}, waiting: map[string]int{}, podGroups: map[string]map[workload.Ref]PodGroup{},
		strays: map[workload.Ref][]*workload.Pod{}, unsurveyed: map[workload.Ref]struct{}{},
	}
}

// Budget returns nil for a budget that does not exist.
func (x *Index) Budget(name string) *Budget { return x.budgets[name] }

// BudgetNames lists the budgets that exist, in order.
func (x *Index) BudgetNames() []string { return slices.Sorted(maps.Keys(x.budgets)) }

// NamedBudgets lists, in order, the budgets that workloads or pods name, whether or not they exist.
func (x *Index) NamedBudgets() []string {
	x.refresh()
	names := slices.AppendSeq(slices.Collect(maps.Keys(x.inBudget)), maps.Keys(x.podGroups))
	slices.Sort(names)
	return slices.Compact(names)
}

// SetBudget adds or replaces a budget, which must not be changed afterwards.
func (x *Index) SetBudget(object *v1alpha1.DatabaseBudget) {
	x.ReplaceBudget(object.Name, NewBudget(object))
}

// ReplaceBudget puts a budget, or with nil none, under a name.
func (x *Index) ReplaceBudget(name string, budget *Budget) {
	old := x.budgets[name]
	if x.budgets[name] = budget; budget == nil {
		delete(x.budgets, name)
	}
	x.noteChange(name)
	if old != nil && budget != nil && equality.Semantic.DeepEqual(&old.Spec, &budget.Spec) {
		return
	}
	if roster := x.inBudget[name]; roster != nil {
		x.touch(maps.Keys(roster.members))
	}
	if budget != nil {
		x.touch(maps.Keys(budget.poolerRefs()))
	}
}

// HasNamespace reports whether the namespace's labels are known.
func (x *Index) HasNamespace(name string) bool { return x.namespaces[name] != nil }

// SetNamespace records a namespace's labels.
func (x *Index) SetNamespace(name string, given map[string]string) {
	set := labels.Merge(given, labels.Set{corev1.LabelMetadataName: name})
	unchanged := maps.Equal(set, x.namespaceLabels(name))
	if x.namespaces[name] = set; unchanged {
		return
	}
	x.touch(maps.Keys(x.inNamespace[name]))
	for budget := range x.podGroups {
		x.noteChange(budget)
	}
}

// DeleteNamespace forgets a namespace.
func (x *Index) DeleteNamespace(name string) { delete(x.namespaces, name) }

func (x *Index) namespaceLabels(name string) labels.Set {
	if set := x.namespaces[name]; set != nil {
		return set
	}
	return labels.Set{corev1.LabelMetadataName: name}
}

// SetNode records a node; nil forgets it.
func (x *Index) SetNode(name string, node *workload.Node) {
	if old := x.nodes[name]; old != nil && node != nil && old.Equal(node) {
		return
	}
	if x.nodes[name] = node; node == nil {
		delete(x.nodes, name)
	}
	x.touch(maps.Keys(x.placed))
}

// Object returns nil for an object that is missing, or that bears on no budget.
func (x *Index) Object(ref workload.Ref) *workload.Object { return x.objects[ref] }

// Put adds or replaces a workload or an autoscaler.
func (x *Index) Put(object *workload.Object) {
	if old := x.objects[object.Ref]; old != nil && old.UID == object.UID && old.Selector == object.Selector &&
		slices.Equal(old.Serving, object.Serving) && old.SameDemand(object) {
		x.objects[object.Ref] = object
		return
	}
	x.Delete(object.Ref)
	if !object.Matters() {
		return
	}
	x.objects[object.Ref] = object
	for _, link := range linksOf(object) {
		x.referrers.add(link, object.Ref)
	}
	if object.Placement != nil {
		x.placed[object.Ref] = struct{}{}
	}
	x.touchAround(object)
}

// Delete forgets a workload or an autoscaler.
func (x *Index) Delete(ref workload.Ref) {
	object := x.objects[ref]
	if object == nil {
		return
	}
	x.touchAround(object)
	for _, link := range linksOf(object) {
		x.referrers.remove(link, ref)
	}
	delete(x.placed, ref)
	delete(x.objects, ref)
}

// Try puts an object, and returns a function that restores what was there.
func (x *Index) Try(object *workload.Object) (undo func()) {
	old := x.objects[object.Ref]
	x.Put(object)
	if old == nil {
		return func() { x.Delete(object.Ref) }
	}
	return func() { x.Put(old) }
}

// TakeChanged names the budgets that anything has changed for since the last call; at the first call, all.
func (x *Index) TakeChanged() []string {
	x.refresh()
	names := slices.Collect(maps.Keys(x.changed))
	if x.changed == nil {
		names = append(x.BudgetNames(), x.NamedBudgets()...)
	}
	x.changed = map[string]struct{}{}
	slices.Sort(names)
	return slices.Compact(names)
}

func (x *Index) noteChange(budget string) {
	if x.changed != nil {
		x.changed[budget] = struct{}{}
	}
}

func linksOf(object *workload.Object) []workload.Ref {
	links := []workload.Ref{object.Target, object.TemplateFrom}
	if object.IsPart() {
		links = append(links, object.Owner)
	}
	return slices.DeleteFunc(links, workload.Ref.IsZero)
}

type sets[K, V comparable] map[K]map[V]struct{}

func (s sets[K, V]) add(key K, value V) {
	if s[key] == nil {
		s[key] = map[V]struct{}{}
	}
	s[key][value] = struct{}{}
}

func (s sets[K, V]) remove(key K, value V) {
	if delete(s[key], value); len(s[key]) == 0 {
		delete(s, key)
	}
}
