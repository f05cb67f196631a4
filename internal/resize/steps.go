package resize

import (
	"slices"

	"github.com/poolbudget/poolbudget/internal/explain"
)

// aboveThePlan lists the pods to shrink so that autoscalers in Shared find their room, the best to evict first.
// Pods that started while the budget was emptier hold it, though no guarantee lacks any.
func (r *Review) aboveThePlan() (found []candidate) {
	s := r.snap
	if !s.Budget.Shared || s.Budget.Switching() {
		return nil
	}
	for _, a := range s.Accounts {
		for i := range a.Limits {
			// Not every newcomer is worth evictions. Once they have begun, they go on to the plan.
			if surplus, room := s.SurplusOverSteps(a, &a.Limits[i]); surplus == 0 || 10*surplus <= room && !r.shrinkingForSteps {
				continue
			}
			for e := range s.EntriesIn(a) {
				if a.Limits[i].Counts(&e.Entry) && e.Floor.Pods > 0 && nothingLacks(e.Workload) {
					found = append(found, r.candidatesOf(e)...)
				}
			}
		}
	}
	found = slices.DeleteFunc(found, func(c candidate) bool { return c.Cost(c.entry.Account.Name) <= c.entry.Allowed() })
	slices.SortFunc(found, bestFirst)
	return found
}

// InTheWayOfSteps is the first of those, or nil.
func (r *Review) InTheWayOfSteps() *explain.InTheWay {
	if found := r.aboveThePlan(); len(found) > 0 {
		return found[0].inTheWay()
	}
	return nil
}
