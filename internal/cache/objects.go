package cache

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/poolbudget/poolbudget/internal/workload"
)

// graph holds the workloads and autoscalers.
type graph struct {
	objects map[workload.Ref]*workload.Object
	// referrers holds each object's autoscalers, its parts, its copy, its Revisions, and those that use its template.
	referrers links[workload.Ref]
	// placed holds those whose pods depend on the nodes.
	placed sets.Set[workload.Ref]
}

func newGraph() graph {
	return graph{map[workload.Ref]*workload.Object{}, links[workload.Ref]{}, sets.New[workload.Ref]()}
}

// Object returns nil for an object that is missing, or that can bear on no budget.
func (c *Cache) Object(ref workload.Ref) *workload.Object {
	defer c.lock()()
	return c.objects[ref]
}

// Put adds or replaces a workload, an autoscaler or a claim.
func (c *Cache) Put(object *workload.Object) {
	defer c.lock()()
	c.replace(object.Ref, object)
	c.settleIfDue()
}

// Delete forgets a workload, an autoscaler or a claim.
func (c *Cache) Delete(ref workload.Ref) {
	defer c.lock()()
	c.replace(ref, nil)
	c.settleIfDue()
}

// replace puts an object, or with nil none, under a name.
func (c *Cache) replace(ref workload.Ref, object *workload.Object) {
	if object != nil {
		if object = object.Under(c.claimsOf(ref.Namespace, object.Labels)); !object.Matters() {
			object = nil
		}
	}
	old := c.objects[ref]
	c.byLabel[ref.Namespace].replace(selectable{template: old}, selectable{template: object})
	switch {
	case old == nil && object == nil:
		return
	case old != nil && object != nil && old.UID == object.UID && old.Selector == object.Selector && old.SameStatus(object) && old.SameDemand(object):
		c.objects[ref] = object
		return
	}
	former := c.workloadOf(ref)
	if old != nil {
		c.invalidateAround(old)
		for _, link := range linksOf(old) {
			c.referrers.remove(link, ref)
		}
		delete(c.objects, ref)
		c.inNamespace.remove(ref.Namespace, ref)
		c.placed.Delete(ref)
	}
	if object != nil {
		c.objects[ref] = object
		c.inNamespace.add(ref.Namespace, ref)
		for _, link := range linksOf(object) {
			c.referrers.add(link, ref)
		}
		if object.Placement != nil {
			c.placed.Insert(ref)
		}
		c.invalidateAround(object)
	}
	if ref.Kind == workload.ClaimKind.Name {
		c.claimChanged(ref, old, object)
	}
	c.regroup(former)
	for _, kind := range workload.Kinds {
		c.regroup(workload.Ref{Kind: kind.Name, Namespace: ref.Namespace, Name: ref.Name})
	}
}

func (c *Cache) invalidateAround(object *workload.Object) {
	c.noteClaims(object.Namespace, object.Labels)
	if object.IsPart() && object.Declaration != nil {
		for _, budget := range object.Declaration.Budgets {
			c.mark(budget, object.Owner)
		}
		c.markEverywhere(object.Owner)
	}
	c.invalidate(c.affected(object)...)
}

func linksOf(object *workload.Object) []workload.Ref {
	linked := []workload.Ref{object.Target, object.TemplateFrom, object.CopyOf, object.Revision.Of}
	if object.IsPart() {
		linked = append(linked, object.Owner)
	}
	return slices.DeleteFunc(linked, workload.Ref.IsZero)
}

// Affected lists the workloads whose demand depends on the object.
func (c *Cache) Affected(object *workload.Object) []workload.Ref {
	defer c.lock()()
	if object.Claim != nil {
		return c.affectedByClaim(object)
	}
	return c.affected(object)
}

func (g *graph) affected(object *workload.Object) []workload.Ref {
	scaled := cmp.Or(g.objects[object.Target], object)
	affected := []workload.Ref{cmp.Or(object.Target, object.Ref), object.TemplateFrom, scaled.CopyOf}
	if object.IsPart() && object.Traits().Batch {
		affected = append(affected, object.Owner)
	}
	for ref := range g.referrers[affected[0]] {
		if referrer := g.objects[ref]; referrer.TemplateFrom == object.Ref || referrer.CopyOf == affected[0] {
			affected = append(affected, ref)
		}
	}
	if newest := g.newestBeside(scaled); newest != nil {
		affected = append(affected, newest.Ref)
	}
	return slices.DeleteFunc(affected, workload.Ref.IsZero)
}

// WorkloadOf is the one way from a pod's owner to its workload, which may be unknown.
func (c *Cache) WorkloadOf(owner workload.Ref) workload.Ref {
	defer c.lock()()
	return c.workloadOf(owner)
}

// workloadOf goes by the name of a part that is missing, so that its pods keep their places in their
// workload's guarantee. A Rollout may have the name of the idle Deployment that holds its template.
func (g *graph) workloadOf(ref workload.Ref) workload.Ref {
	if g.objects[ref] == nil && len(g.referrers[ref]) == 0 {
		most := -1
		for i, likely := range ref.LikelyOwners() {
			if owner := g.objects[likely]; owner != nil && owner.Replicas > most {
				ref, most = likely, owner.Replicas
			} else if i == 0 {
				ref = likely
			}
		}
	}
	for object := g.objects[ref]; object != nil && object.IsPart(); object = g.objects[ref] {
		ref = object.Owner
	}
	return ref
}

// HasParts reports whether a workload has any ReplicaSet or Job with the budget label.
func (c *Cache) HasParts(ref workload.Ref) bool {
	defer c.lock()()
	return len(c.partsOf(ref)) > 0
}

func (g *graph) partsOf(ref workload.Ref) (parts []*workload.Object) {
	for referrer := range g.referrers[ref] {
		if part := g.objects[referrer]; part.Owner == ref && part.Declaration != nil {
			parts = append(parts, part)
		}
	}
	return parts
}
