package snapshot

import (
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/poolbudget/poolbudget/internal/demand"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// Input is all that bears on one budget. It is never changed.
type Input struct {
	// Budget is nil if it does not exist.
	Budget *demand.Budget
	// Workloads is ordered by namespace, name and kind.
	Workloads []*Workload
	// Namespaces gives a namespace's labels.
	Namespaces func(name string) labels.Set
}

// Workload is a workload with its pods, or an owner of pods that is none.
type Workload struct {
	workload.Ref
	// Member is nil for an owner that is no workload, or one that has left the budget.
	Member *demand.Member
	// Quotas are the indexes of the quotas that select its namespace.
	Quotas []int
	// Started holds its pods past the gate, Waiting those at it, and Unlabelled those from before it joined.
	Started, Waiting, Unlabelled []PodUsage
	// UnlabelledKnown is false until those have been listed.
	UnlabelledKnown bool
	// Parts are its ReplicaSets or Jobs that want pods.
	Parts []Part
	// Elsewhere is what it asks of other budgets.
	Elsewhere []Membership
}

// Part is a ReplicaSet or a Job, with what its pods ask.
type Part struct {
	*workload.Object
	Terms *demand.Member
}

// Membership is a member with its budget, which is nil if that does not exist.
type Membership struct {
	Member *demand.Member
	Budget *demand.Budget
}

// Members yields the workloads that name the budget.
func (in Input) Members(yield func(*demand.Member) bool) {
	for _, w := range in.Workloads {
		if w.Member != nil && !yield(w.Member) {
			return
		}
	}
}

// HeldFromBeforeClaims is what pods from before their claims count as under a limit, beyond the floors.
func (in Input) HeldFromBeforeClaims(limit *demand.Limit) (excess int) {
	for _, w := range in.Workloads {
		floor := 0
		if request := limit.RequestOf(w.Member); request != nil {
			floor = request.FloorCost()
		}
		for _, pod := range slices.Concat(w.Unlabelled, w.Started) {
			if pod.Unlabelled && pod.Terms.Claimed() && !pod.Terminating() && limit.RequestOf(pod.Terms) != nil {
				excess += max(0, pod.Cost(limit.Account)-floor)
			}
		}
	}
	return excess
}

// Find returns a workload's place, or the place that it would have.
func (in Input) Find(ref workload.Ref) (int, bool) {
	return slices.BinarySearchFunc(in.Workloads, ref, func(w *Workload, ref workload.Ref) int { return w.Compare(ref) })
}

// Outdated reports whether the workload declares something else than its pod by now, or has left every budget.
func (w *Workload) Outdated(pod *workload.Pod) bool {
	switch {
	case w.Member != nil:
		return !pod.Declaration.SamePools(w.Member.Declaration) && !pod.Declaration.CanBecome(w.Member.Declaration)
	case len(w.Elsewhere) > 0:
		return !pod.Declaration.SamePools(w.Elsewhere[0].Member.Declaration)
	}
	return w.Known()
}

// Serves reports whether a revision takes traffic, in a workload where only some do.
func (w *Workload) Serves(revision workload.Ref) bool {
	return w.Member != nil && slices.Contains(w.Member.Object.Serving, revision.Name)
}

// PodUsage is a pod with what it counts as.
type PodUsage struct {
	*workload.Pod
	// Terms is what the pod's own declaration asks of the budget.
	Terms *demand.Member
	// Charges is what it counts as, in this budget and perhaps in others.
	Charges []workload.Charge
	// Granted is false for a pod that started without a grant, and counts at its largest.
	Granted bool
	// Superseded is set for a pod at the gate whose claim has changed in more than its sizes, or is gone.
	Superseded bool
}

// UsageOf is what a pod past the gate counts as.
func UsageOf(pod *workload.Pod, terms *demand.Member) PodUsage {
	usage := PodUsage{Pod: pod, Terms: terms, Charges: pod.Grant}
	usage.Granted = slices.ContainsFunc(pod.Grant, func(c workload.Charge) bool { return c.Account.Budget() == terms.Budget })
	if !usage.Granted || terms.Pooler != nil && !terms.Managed() {
		usage.Charges = nil
		for i := range terms.Requests {
			usage.Charges = append(usage.Charges, workload.Charge{Account: terms.Requests[i].Account, Connections: terms.Requests[i].MaxCost()})
		}
	}
	return usage
}

// Cost is what the pod counts as in one account.
func (p *PodUsage) Cost(account workload.Account) int {
	for _, charge := range p.Charges {
		if charge.Account == account {
			return charge.Connections
		}
	}
	return 0
}

// ServerCost is what the pod may open on a budget's server, in its named reserves too.
func (p *PodUsage) ServerCost(budget string) (cost int) {
	for _, charge := range p.Charges {
		if charge.Account.Budget() == budget && charge.Account.Pooler() == "" {
			cost += charge.Connections
		}
	}
	return cost
}
