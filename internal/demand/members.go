package demand

import (
	"cmp"
	"iter"
	"slices"

	"github.com/poolbudget/poolbudget/internal/recovery"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// Members lists the workloads that name a budget, by namespace, name and kind.
func (x *Index) Members(budget string) []*Member {
	x.refresh()
	roster := x.inBudget[budget]
	if roster == nil {
		return nil
	}
	return roster.inOrder()
}

// Memberships lists what one workload asks of each budget that it names.
func (x *Index) Memberships(ref workload.Ref) []*Member {
	x.refresh()
	return x.members[ref]
}

// Affected lists the workloads whose demand depends on the object.
func (x *Index) Affected(object *workload.Object) []workload.Ref {
	if !object.Target.IsZero() {
		return []workload.Ref{object.Target}
	}
	affected := []workload.Ref{object.Ref}
	if object.IsPart() && workload.KindNamed(object.Kind).Batch {
		affected = append(affected, object.Owner)
	}
	for ref := range x.referrers[object.Ref] {
		if x.objects[ref].TemplateFrom == object.Ref {
			affected = append(affected, ref)
		}
	}
	return affected
}

// Concerns reports whether an object draws on a budget, or scales or lends its template to one that does.
func (x *Index) Concerns(object *workload.Object) bool {
	return object.Declaration != nil || object.Pooler != nil && x.referencedPooler(object.Ref) != nil ||
		slices.ContainsFunc(append(x.Affected(object), object.TemplateFrom), func(ref workload.Ref) bool { return len(x.Memberships(ref)) > 0 })
}

// Root follows parts up to the workload that they belong to, which may be unknown.
func (x *Index) Root(ref workload.Ref) workload.Ref {
	if x.objects[ref] == nil {
		ref = x.likeliestOwner(ref)
	}
	for object := x.objects[ref]; object != nil && object.IsPart(); object = x.objects[ref] {
		ref = object.Owner
	}
	return ref
}

// likeliestOwner goes by the name of a part that is missing, so that its pods
// keep their places in their workload's guarantee. A Rollout may have the name
// of the idle Deployment that holds its template.
func (x *Index) likeliestOwner(part workload.Ref) workload.Ref {
	likeliest, most := part, -1
	for _, ref := range part.LikelyOwners() {
		if owner := x.objects[ref]; owner != nil && owner.Replicas > most {
			likeliest, most = ref, owner.Replicas
		}
	}
	return likeliest
}

// ActiveParts lists the workload's parts that want pods, as an old ReplicaSet does until the rollout ends.
func (x *Index) ActiveParts(ref workload.Ref) (active []*workload.Object) {
	for referrer := range x.referrers[ref] {
		if part := x.objects[referrer]; part.Owner == ref && part.Declaration != nil && part.Replicas > 0 {
			active = append(active, part)
		}
	}
	return active
}

// QuotasOf lists the indexes of a budget's quotas that select a namespace.
func (x *Index) QuotasOf(b *Budget, namespace string) []int {
	return b.quotasOf(x.namespaceLabels(namespace))
}

// Resolve is what pods of a declaration ask of a budget, in a workload with this peak.
func (x *Index) Resolve(ref workload.Ref, declaration *workload.Declaration, peak workload.Peak, budget string) *Member {
	member := &Member{Ref: ref, Budget: budget, Declaration: declaration, Peak: peak, NamespaceLabels: x.namespaceLabels(ref.Namespace)}
	if fault := recovery.Catch(func() { member.resolve(x.budgets[budget], x.poolerLimits) }); fault != nil {
		member.Pools, member.Claims, member.Problem = nil, nil, fault
	}
	return member
}

func (x *Index) touch(refs iter.Seq[workload.Ref]) {
	for ref := range refs {
		x.stale[ref] = struct{}{}
	}
}

func (x *Index) touchAround(object *workload.Object) {
	x.touch(slices.Values(x.Affected(object)))
	if object.Declaration != nil {
		x.markChanged(object.Declaration)
	}
}

func (x *Index) markChanged(declaration *workload.Declaration) {
	for _, budget := range declaration.Budgets {
		x.noteChange(budget)
	}
}

func (x *Index) refresh() {
	if len(x.stale) == 0 {
		return
	}
	for ref := range x.stale {
		x.setMemberships(ref, x.membershipsOf(x.objects[ref]))
	}
	x.stale = map[workload.Ref]struct{}{} // a cleared map would keep its size, and be slow to range over
}

func (x *Index) setMemberships(ref workload.Ref, members []*Member) {
	for _, old := range x.members[ref] {
		roster := x.inBudget[old.Budget]
		if roster.set(ref, nil); len(roster.members) == 0 {
			delete(x.inBudget, old.Budget)
		}
		x.noteChange(old.Budget)
	}
	if len(members) == 0 {
		delete(x.members, ref)
		delete(x.strays, ref)
		delete(x.unsurveyed, ref)
		x.inNamespace.remove(ref.Namespace, ref)
		return
	}
	if x.members[ref] == nil && members[0].Selector != "" {
		x.unsurveyed[ref] = struct{}{}
	}
	x.members[ref] = members
	x.inNamespace.add(ref.Namespace, ref)
	for _, member := range members {
		if x.inBudget[member.Budget] == nil {
			x.inBudget[member.Budget] = &roster{members: map[workload.Ref]*Member{}}
		}
		x.inBudget[member.Budget].set(ref, member)
		x.noteChange(member.Budget)
	}
}

func (x *Index) membershipsOf(object *workload.Object) []*Member {
	if object == nil || !object.Target.IsZero() || object.IsPart() {
		return nil
	}
	declaration, selector := object.Declaration, object.Selector
	if source := x.objects[object.TemplateFrom]; source != nil {
		declaration, selector = source.Declaration, cmp.Or(selector, source.Selector)
	}
	if declaration == nil && object.Pooler != nil {
		declaration = x.referencedPooler(object.Ref)
	}
	if declaration == nil {
		return nil
	}
	var peak workload.Peak
	fault := recovery.Catch(func() { peak = x.PeakOf(object, declaration.MaxPods) })
	members := make([]*Member, len(declaration.Budgets))
	for i, budget := range declaration.Budgets {
		members[i] = x.Resolve(object.Ref, declaration, peak, budget)
		members[i].Object, members[i].Selector = object, selector
		if fault != nil {
			members[i].Problem = fault
		}
	}
	return members
}

// PeakOf is the peak of a workload, labelled or not, under the autoscalers and nodes in the index.
func (x *Index) PeakOf(object *workload.Object, maxPods int) workload.Peak {
	var autoscalers []*workload.Object
	largestRun := 0
	for ref := range x.referrers[object.Ref] {
		switch referrer := x.objects[ref]; {
		case referrer.Target == object.Ref:
			autoscalers = append(autoscalers, referrer)
		case referrer.Owner == object.Ref && workload.KindNamed(referrer.Kind).Batch:
			largestRun = max(largestRun, referrer.Replicas)
		}
	}
	if object.Replicas == 0 && largestRun > 0 { // a suspended CronJob that is run by hand, or has a run to finish
		object = object.WithReplicas(largestRun)
	}
	if object.Placement != nil {
		object = object.WithReplicas(object.Placement.Count(x.nodes))
	}
	return workload.PeakOf(object, autoscalers, maxPods)
}

// referencedPooler lets a pooler join through a budget's poolerRef, with no label.
func (x *Index) referencedPooler(ref workload.Ref) *workload.Declaration {
	for _, name := range x.BudgetNames() {
		if pooler, ok := x.budgets[name].poolerRefs()[ref]; ok {
			return workload.PoolerDeclaration(name, pooler)
		}
	}
	return nil
}
