// Package cache joins workloads with their autoscalers, claims, pods, namespaces and budgets. It takes
// objects in any order, works out anew only what a change touches, and does no I/O.
package cache

import (
	"iter"
	"maps"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	corev1 "k8s.io/api/core/v1"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/demand"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// Cache is safe for concurrent use. What it is given and what it returns never changes.
type Cache struct {
	mutex      sync.Mutex
	budgets    map[string]*demand.Budget
	namespaces map[string]labels.Set
	nodes      map[string]*workload.Node
	graph
	memberships
	podStore
	claimStore
	rosters
}

// New returns an empty cache.
func New() *Cache {
	return &Cache{
		budgets: map[string]*demand.Budget{}, namespaces: map[string]labels.Set{}, nodes: map[string]*workload.Node{},
		graph: newGraph(), memberships: newMemberships(), podStore: newPodStore(), claimStore: newClaimStore(), rosters: newRosters(),
	}
}

// lock is used as in "defer c.lock()()".
func (c *Cache) lock() (unlock func()) {
	c.mutex.Lock()
	return c.mutex.Unlock
}

// Budget returns nil for a budget that does not exist.
func (c *Cache) Budget(name string) *demand.Budget {
	defer c.lock()()
	return c.budgets[name]
}

// BudgetNames lists the budgets that exist, in order.
func (c *Cache) BudgetNames() []string {
	defer c.lock()()
	return slices.Sorted(maps.Keys(c.budgets))
}

// SetBudget adds or replaces a budget, unless a newer version of it is known.
func (c *Cache) SetBudget(object *v1alpha1.DatabaseBudget) { c.setBudget(object, false) }

// RefreshBudget is SetBudget for one that was read past the watch, and may have been deleted since.
func (c *Cache) RefreshBudget(object *v1alpha1.DatabaseBudget) { c.setBudget(object, true) }

// ReplaceBudget is for trying a spec in a fork, whatever its version.
func (c *Cache) ReplaceBudget(object *v1alpha1.DatabaseBudget) {
	c.DeleteBudget(object.Name)
	c.SetBudget(object)
}

func (c *Cache) setBudget(object *v1alpha1.DatabaseBudget, onlyIfKnown bool) {
	object.ManagedFields = nil
	budget, version := demand.NewBudget(object), workload.ParseVersion(object.ResourceVersion)
	defer c.lock()()
	old := c.budgets[object.Name]
	if known := old != nil && old.UID == object.UID; known && version > 0 && version <= workload.ParseVersion(old.ResourceVersion) || !known && onlyIfKnown {
		return
	}
	c.budgets[object.Name] = budget
	c.noteChange(object.Name)
	if old == nil || old.Shared != budget.Shared || !equality.Semantic.DeepEqual(&old.Spec, &budget.Spec) {
		c.invalidateBudget(object.Name)
		c.invalidate(slices.Collect(maps.Keys(budget.PoolerRefs()))...)
	}
	c.markMultiBudget(object.Name)
	if old == nil {
		c.markPodsOf(object.Name)
	}
}

// DeleteBudget forgets a budget.
func (c *Cache) DeleteBudget(name string) {
	defer c.lock()()
	delete(c.budgets, name)
	c.invalidateBudget(name)
	c.markPodsOf(name)
}

// HasNamespace reports whether the namespace's labels are known.
func (c *Cache) HasNamespace(name string) bool {
	defer c.lock()()
	return c.namespaces[name] != nil
}

// SetNamespace records a namespace's labels.
func (c *Cache) SetNamespace(name string, given map[string]string) {
	set := labels.Merge(given, labels.Set{corev1.LabelMetadataName: name})
	defer c.lock()()
	unchanged := maps.Equal(set, c.namespaceLabels(name))
	c.namespaces[name] = set
	if unchanged {
		return
	}
	for _, refs := range []iter.Seq[workload.Ref]{maps.Keys(c.members), maps.Keys(c.owners)} {
		for ref := range refs {
			if ref.Namespace == name {
				c.stale.Insert(ref)
			}
		}
	}
	c.signal()
}

// DeleteNamespace forgets a namespace.
func (c *Cache) DeleteNamespace(name string) {
	defer c.lock()()
	delete(c.namespaces, name)
}

func (c *Cache) namespaceLabels(name string) labels.Set {
	if set := c.namespaces[name]; set != nil {
		return set
	}
	return labels.Set{corev1.LabelMetadataName: name}
}

// SetNode records a node; nil forgets it.
func (c *Cache) SetNode(name string, node *workload.Node) {
	defer c.lock()()
	if old := c.nodes[name]; old != nil && node != nil && old.Equal(node) {
		return
	}
	c.nodes[name] = node
	if node == nil {
		delete(c.nodes, name)
	}
	c.invalidate(c.placed.UnsortedList()...)
}

// links holds a set of objects for each object, or each namespace.
type links[K comparable] map[K]sets.Set[workload.Ref]

func (l links[K]) add(from K, to workload.Ref) {
	if l[from] == nil {
		l[from] = sets.New[workload.Ref]()
	}
	l[from].Insert(to)
}

func (l links[K]) remove(from K, to workload.Ref) {
	if l[from].Delete(to); len(l[from]) == 0 {
		delete(l, from)
	}
}
