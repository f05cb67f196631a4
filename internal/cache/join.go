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
		case pod.Waiting() && w.Member != nil && pod.Declaration.CanBecome(w.Member.Declaration):
			w.Waiting = append(w.Waiting, snapshot.PodUsage{Pod: pod, Terms: w.Member})
		case pod.Waiting():
			w.Waiting = append(w.Waiting, snapshot.PodUsage{Pod: pod, Terms: terms(pod.Declaration)})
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
