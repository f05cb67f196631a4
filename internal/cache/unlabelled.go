package cache

import (
	"slices"

	"github.com/poolbudget/poolbudget/internal/workload"
)

// Unlabelled lists a workload's pods that carry no budget label, if they are known.
func (c *Cache) Unlabelled(ref workload.Ref) (pods []*workload.Pod, known bool) {
	defer c.lock()()
	c.refresh()
	return c.unlabelled[ref], !c.unlisted.Has(ref)
}

// UnlistedBeside lists the workloads whose unlabelled pods hold room in an object's budgets, and are not known.
func (c *Cache) UnlistedBeside(object *workload.Object) (refs []workload.Ref) {
	defer c.lock()()
	c.refresh()
	var budgets []string
	if object.Declaration != nil {
		budgets = object.Declaration.Budgets
	} else if members := c.members[object.Ref]; len(members) > 0 {
		budgets = members[0].Declaration.Budgets
	}
	for _, name := range budgets {
		if b := c.budgets[name]; b != nil {
			refs = append(refs, b.Unlabelled...)
		}
	}
	return slices.DeleteFunc(refs, func(ref workload.Ref) bool { return !c.unlisted.Has(ref) })
}

// AnyUnlisted returns a workload for which they are not, if there is any.
func (c *Cache) AnyUnlisted() (workload.Ref, bool) {
	defer c.lock()()
	c.refresh()
	for ref := range c.unlisted {
		return ref, true
	}
	return workload.Ref{}, false
}

// SetUnlabelled replaces that list.
func (c *Cache) SetUnlabelled(ref workload.Ref, pods []*workload.Pod) {
	defer c.lock()()
	c.refresh()
	if len(c.members[ref]) == 0 || c.members[ref][0].Claimed() {
		return
	}
	c.unlabelled[ref] = pods
	if len(pods) == 0 {
		delete(c.unlabelled, ref)
	}
	c.unlisted.Delete(ref)
	c.markEverywhere(ref)
}
