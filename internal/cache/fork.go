package cache

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/poolbudget/poolbudget/internal/demand"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// Fork returns a cache of one moment, in which these objects can be tried. It copies only what they
// are linked to, and shares the rest of their budgets, so it knows no other objects or budgets in full.
func (c *Cache) Fork(objects ...*workload.Object) *Cache {
	defer c.lock()()
	c.refresh()
	var refs []workload.Ref
	objects = slices.Clone(objects)
	for i, object := range objects {
		objects[i] = object.Under(c.claimsOf(object.Namespace, object.Labels))
		refs = append(append(refs, object.Ref), c.needs(objects[i])...)
		if object.Claim != nil {
			refs = append(refs, c.affectedByClaim(object)...)
		}
	}
	fork := c.copyAround(refs)
	share := func(name string) {
		if own := fork.rosterOf(name); own.sorted == nil {
			own.sorted = c.settle(name)
		}
	}
	for name := range fork.byBudget {
		share(name)
	}
	for _, object := range objects {
		fork.namespaces[object.Namespace] = c.namespaces[object.Namespace]
		if object.Placement != nil && len(fork.nodes) == 0 {
			fork.nodes = maps.Clone(c.nodes)
		}
		if object.Claim != nil && fork.claimable[object.Namespace] == nil {
			fork.claimable[object.Namespace] = maps.Clone(c.claimable[object.Namespace])
			for name := range c.budgets { // what it lets go of may draw on any
				share(name)
			}
		}
		declaration := object.Declaration
		if declaration == nil && object.Pooler != nil {
			declaration = c.referencedPooler(object.Ref)
		}
		if declaration != nil {
			for _, name := range declaration.Budgets {
				share(name)
			}
		}
	}
	return fork
}

// ForkBudget returns a cache with a copy of all that bears on a budget, and on the poolers that a spec of it names.
func (c *Cache) ForkBudget(b *demand.Budget) *Cache {
	defer c.lock()()
	c.refresh()
	refs := slices.Collect(maps.Keys(b.PoolerRefs()))
	if r := c.byBudget[b.Name]; r != nil {
		refs = append(refs, r.refs()...)
	}
	return c.copyAround(refs)
}

// needs lists what an object's demand is worked out from.
func (c *Cache) needs(object *workload.Object) []workload.Ref {
	refs := linksOf(object)
	if d := object.Declaration; d != nil && d.Pooler != "" && c.budgets[d.Budget] != nil {
		refs = slices.AppendSeq(refs, maps.Keys(c.budgets[d.Budget].PoolerRefs()))
	}
	return refs
}

// copyAround copies some workloads with their pods, and all objects that they are linked to.
func (c *Cache) copyAround(refs []workload.Ref) *Cache {
	fork, copied := New(), sets.New[workload.Ref]()
	fork.budgets = maps.Clone(c.budgets)
	for ; len(refs) > 0; refs = refs[1:] {
		ref := refs[0]
		if copied.Has(ref) {
			continue
		}
		copied.Insert(ref)
		fork.namespaces[ref.Namespace] = c.namespaces[ref.Namespace]
		if c.hasClaims(ref.Namespace) {
			c.claims[ref.Namespace] = claimIndex{c.claims[ref.Namespace].byLabel, true}
			fork.claims[ref.Namespace] = c.claims[ref.Namespace]
		}
		refs = slices.AppendSeq(refs, maps.Keys(c.referrers[ref]))
		if object := c.objects[ref]; object != nil {
			if object.Placement != nil && len(fork.nodes) == 0 {
				fork.nodes = maps.Clone(c.nodes)
			}
			refs = append(refs, c.needs(object)...)
		}
	}
	for ref := range copied {
		fork.replace(ref, c.objects[ref])
	}
	fork.refresh()
	for ref := range copied {
		for owner := range c.owners[ref] {
			fork.groups[owner] = &group{ref, maps.Clone(c.groups[owner].pods)}
			fork.owners.add(ref, owner)
			if c.selectable[owner.Namespace].Has(owner) {
				fork.selectable.add(owner.Namespace, owner)
			}
			for uid, pod := range c.groups[owner].pods {
				fork.pods[uid] = pod
				if claim := workload.ClaimNamed(pod.Namespace, pod.Declaration.Claim); pod.Gated && c.objects[claim] != nil {
					fork.objects[claim] = c.objects[claim]
				}
			}
		}
		fork.unlabelled[ref] = c.unlabelled[ref]
		if !c.unlisted.Has(ref) {
			fork.unlisted.Delete(ref)
		}
		fork.markEverywhere(ref)
	}
	clear(fork.byLabel) // it lacks the pods
	return fork
}
