package cache

import (
	"cmp"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/poolbudget/poolbudget/internal/demand"
	"github.com/poolbudget/poolbudget/internal/recovery"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// memberships holds what each workload asks of the budgets that it names.
type memberships struct {
	members map[workload.Ref][]*demand.Member
	// stale holds those to work out again, and multiBudget those with several budgets.
	stale, multiBudget sets.Set[workload.Ref]
}

func newMemberships() memberships {
	return memberships{map[workload.Ref][]*demand.Member{}, sets.New[workload.Ref](), sets.New[workload.Ref]()}
}

// Memberships lists what one workload asks of each budget that it names.
func (c *Cache) Memberships(ref workload.Ref) []*demand.Member {
	defer c.lock()()
	c.refresh()
	return c.members[ref]
}

// Concerns reports whether an object draws on a budget, or scales or lends its template to one that does.
func (c *Cache) Concerns(object *workload.Object) bool {
	defer c.lock()()
	c.refresh()
	return object.Declaration != nil || object.Claim != nil || object.Pooler != nil && c.referencedPooler(object.Ref) != nil ||
		slices.ContainsFunc(c.affected(object), func(ref workload.Ref) bool { return len(c.members[ref]) > 0 })
}

// Resolve is what a pod of no planned workload asks of a budget.
func (c *Cache) Resolve(owner workload.Ref, declaration *workload.Declaration, budget string) *demand.Member {
	defer c.lock()()
	return c.resolve(owner, declaration, workload.Peak{}, budget)
}

// TermsOf is what a claim asks of each of its budgets, whatever it selects.
func (c *Cache) TermsOf(claim *workload.Object) (terms []*demand.Member) {
	if claim.Declaration == nil {
		return nil
	}
	for _, budget := range claim.Declaration.Budgets {
		terms = append(terms, c.Resolve(claim.Ref, claim.Declaration, budget))
	}
	return terms
}

func (c *Cache) resolve(ref workload.Ref, declaration *workload.Declaration, peak workload.Peak, budget string) *demand.Member {
	member := &demand.Member{Ref: ref, Budget: budget, Declaration: declaration, Peak: peak, NamespaceLabels: c.namespaceLabels(ref.Namespace)}
	find := func(ref workload.Ref) *workload.Object { return c.objects[ref] }
	if fault := recovery.Catch(func() { member.Resolve(c.budgets[budget], find) }); fault != nil {
		member.Pools, member.Requests, member.Problem = nil, nil, fault
	}
	return member
}

func (c *Cache) invalidate(refs ...workload.Ref) {
	c.stale.Insert(refs...)
	c.signal()
}

func (c *Cache) invalidateBudget(name string) {
	c.refresh()
	c.noteChange(name)
	if r := c.byBudget[name]; r != nil {
		c.invalidate(r.refs()...)
	}
}

// markMultiBudget is for the workloads whose standing in another budget depends on this one's status.
func (c *Cache) markMultiBudget(budget string) {
	for ref := range c.multiBudget {
		if slices.Contains(c.members[ref][0].Declaration.Budgets, budget) {
			c.markEverywhere(ref)
		}
	}
}

func (c *Cache) refresh() {
	if len(c.stale) == 0 {
		return
	}
	stale := c.stale
	c.stale = sets.New[workload.Ref]() // a cleared map would keep its size, and be slow to range over
	for ref := range stale {
		c.markEverywhere(ref)
		members := c.membershipsOf(c.objects[ref])
		if old := c.members[ref]; len(members) == 0 || members[0].Claimed() {
			delete(c.unlabelled, ref)
			c.unlisted.Delete(ref)
		} else if (old == nil || old[0].Claimed()) && members[0].Selector != "" {
			c.unlisted.Insert(ref)
		}
		c.multiBudget.Delete(ref)
		if len(members) == 0 {
			delete(c.members, ref)
			continue
		}
		c.members[ref] = members
		if len(members) > 1 {
			c.multiBudget.Insert(ref)
		}
		c.markEverywhere(ref)
	}
}

func (c *Cache) membershipsOf(object *workload.Object) []*demand.Member {
	if object == nil || !object.Target.IsZero() || object.Claim != nil || object.IsPart() {
		return nil
	}
	declaration, selector := object.Declaration, object.Selector
	if source := c.objects[object.TemplateFrom]; source != nil {
		declaration, selector = source.Declaration, cmp.Or(selector, source.Selector)
	}
	if declaration == nil && object.Pooler != nil {
		declaration = c.referencedPooler(object.Ref)
	}
	if declaration == nil {
		return nil
	}
	var peak workload.Peak
	var other *workload.Object
	fault := recovery.Catch(func() {
		peak = c.declaredPeak(object, declaration)
		other = c.pairedWith(object, peak)
	})
	members, unselected := make([]*demand.Member, len(declaration.Budgets)), c.unselectedOf(object)
	for i, budget := range declaration.Budgets {
		members[i] = c.resolve(object.Ref, declaration, peak, budget)
		members[i].Object, members[i].Selector, members[i].Unselected = object, selector, unselected
		if other != nil && members[i].Covers(c.resolve(other.Ref, other.Declaration, peak, budget)) {
			members[i].PairedWith = other.Ref
		}
		if fault != nil {
			members[i].Problem = fault
		}
	}
	return members
}

// referencedPooler lets a pooler join through a budget's poolerRef, with no label.
func (c *Cache) referencedPooler(ref workload.Ref) *workload.Declaration {
	for _, name := range slices.Sorted(maps.Keys(c.budgets)) {
		if pooler, ok := c.budgets[name].PoolerRefs()[ref]; ok {
			return workload.PoolerDeclaration(name, pooler)
		}
	}
	return nil
}
