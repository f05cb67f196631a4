package cache

import (
	"slices"
	"strings"

	"github.com/poolbudget/poolbudget/internal/demand"
	"github.com/poolbudget/poolbudget/internal/snapshot"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// join gathers a workload's part in a budget; nil if it has none.
func (c *Cache) join(budget string, ref workload.Ref) *snapshot.Workload {
	w := &snapshot.Workload{Ref: ref, UnlabelledKnown: !c.unlisted.Has(ref)}
	if b := c.budgets[budget]; b != nil {
		w.Quotas = b.QuotasOf(c.namespaceLabels(ref.Namespace))
	}
	for _, member := range c.members[ref] {
		if member.Budget == budget {
			w.Member = member
		} else {
			w.Elsewhere = append(w.Elsewhere, snapshot.Membership{Member: member, Budget: c.budgets[member.Budget]})
		}
	}
	terms, present := c.termsIn(budget, w), w.Member != nil
	for _, part := range c.partsOf(ref) {
		if part.Replicas > 0 {
			w.Parts = append(w.Parts, snapshot.Part{Object: part, Terms: terms(part.Declaration)})
			present = present || slices.Contains(part.Declaration.Budgets, budget)
		}
	}
	for pod := range c.podsOf(ref) {
		switch {
		case !slices.Contains(c.listedIn(pod), budget):
		case pod.Unlabelled:
			joinClaimed(w, *pod, terms(pod.Declaration))
		case pod.Waiting():
			present, superseded := c.presentOf(pod, w)
			w.Waiting = append(w.Waiting, snapshot.PodUsage{Pod: pod, Terms: terms(present), Superseded: superseded})
		case !pod.Gated:
			w.Started = append(w.Started, snapshot.UsageOf(pod, terms(pod.Declaration)))
		}
	}
	// In an order, so that one cluster always gives the same decisions.
	for _, pods := range [...][]snapshot.PodUsage{w.Started, w.Unlabelled} {
		slices.SortFunc(pods, func(p, q snapshot.PodUsage) int { return strings.Compare(p.Name, q.Name) })
	}
	if w.Member != nil {
		for _, pod := range c.unlabelled[ref] {
			w.Unlabelled = append(w.Unlabelled, snapshot.UsageOf(pod, w.Member))
		}
	}
	if !present && len(w.Waiting)+len(w.Started) == 0 {
		return nil
	}
	return w
}

// presentOf is the declaration that a pod at the gate is to start with. Where a claim gave it one that no longer
// holds, that is the one that does if only sizes differ. Else it is superseded, and only a new pod will do.
func (c *Cache) presentOf(pod *workload.Pod, w *snapshot.Workload) (_ *workload.Declaration, superseded bool) {
	stamped := pod.Declaration
	if stamped.Claim == "" {
		return stamped, false
	}
	var claimed, present *workload.Declaration
	if claim := c.objects[workload.ClaimNamed(pod.Namespace, stamped.Claim)]; claim != nil {
		claimed, present = claim.Declaration, claim.Declaration
	}
	if members := c.members[w.Ref]; len(members) > 0 && (members[0].Claimed() || !stamped.SamePools(claimed)) {
		present = members[0].Declaration
	}
	if stamped.SamePools(present) || present != nil && stamped.CanBecome(present) {
		return present, false
	}
	return stamped, !stamped.SamePools(claimed) // else the next pod would be given the same
}

// joinClaimed counts a pod from before its claim.
func joinClaimed(w *snapshot.Workload, pod workload.Pod, terms *demand.Member) {
	switch pod.Declaration = nil; {
	case w.Member == nil:
		w.Started = append(w.Started, snapshot.UsageOf(&pod, terms))
	case w.Member.Claimed() || w.Member.Selector == "": // else the workload's own list has it
		w.Unlabelled = append(w.Unlabelled, snapshot.UsageOf(&pod, terms))
	}
}

// termsIn returns what a declaration asks within a workload. Each pod is costed by its own.
func (c *Cache) termsIn(budget string, w *snapshot.Workload) func(*workload.Declaration) *demand.Member {
	var peak workload.Peak
	if w.Member != nil {
		peak = w.Member.Peak
	}
	others := map[*workload.Declaration]*demand.Member{}
	return func(declaration *workload.Declaration) *demand.Member {
		if w.Member != nil && declaration.SamePools(w.Member.Declaration) {
			return w.Member
		}
		if others[declaration] == nil {
			others[declaration] = c.resolve(w.Ref, declaration, peak, budget)
		}
		return others[declaration]
	}
}
