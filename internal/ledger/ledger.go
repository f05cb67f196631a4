// Package ledger keeps one account: who is guaranteed what, and whether the
// next pod may start.
//
//	reserved(w) = Σ over its live pods of max(grant, f) + max(0, g − live pods) × f
//	free        = capacity − Σ reserved(w)
//	spare       = capacity − Σ max(reserved(w), planned cost of w)
//
// Each holds for the capacity, and for every quota over the workloads in it. While
// connections are on loan, free is below 0, but not once the draining pods have stopped.
//
// An account is used in three steps: Admit, then Settle once the plan is known,
// then Offer and Take for each waiting pod. Replace follows a change of pods.
package ledger

import "github.com/poolbudget/poolbudget/internal/plan"

// largestCost is far above any capacity, and low enough that totals can be added to and taken from without overflow.
const largestCost = 1 << 44

// Guarantee is g pods at f connections each.
type Guarantee struct{ Pods, Connections int }

// Cost is g × f.
func (g Guarantee) Cost() int { return min(plan.Total(0, g.Pods, g.Connections), largestCost) }

// Covers reports whether g gives at least what other does.
func (g Guarantee) Covers(other Guarantee) bool {
	return other.Pods == 0 || g.Pods >= other.Pods && g.Connections >= other.Connections
}

// Pod is a live pod.
type Pod struct {
	Cost int
	// Leaving is set when it will go without the operator's doing.
	Leaving bool
	// Draining is set when it is also sure to be gone soon enough to repay a loan.
	Draining bool
}

// Entry is one workload in one account. Pods that belong to no workload make
// entries with no Floor.
type Entry struct {
	// Floor is the pods that its spec is guaranteed, at its floor cost.
	Floor Guarantee
	// Scaled is above Floor.Pods by an autoscaler's steps so far, and Greatest by all that it may take.
	Scaled, Greatest int
	// Least is the least that one of its pods can start with; needed only while its floor rises.
	Least int
	// OldTemplateFloor is the largest floor cost among older declarations that still run pods.
	OldTemplateFloor int
	// BlockedElsewhere is set while its rollout waits for room in another account.
	BlockedElsewhere bool
	// Quotas are the indexes of the quotas that it counts against.
	Quotas []int
	// Seniority orders rises: the smaller goes first.
	Seniority int64
	Pods      []Pod
	// Borrowed is what its pods hold beyond their costs, and give back when a pod needs it.
	Borrowed int
	// Waiting is the number of its pods at the gate, and Wanted the number that it asks for now.
	Waiting, Wanted int
	Ungranted       Ungranted
	// Idle is set while it makes no pod, so that nobody need give way to it yet.
	Idle bool
	// ManagedPooler is set when its pods all run at one size, which can change while they run.
	ManagedPooler bool

	// Persisted is its guarantee in the budget's status, and InFlight that in a
	// write that may yet land; with no write under way they are equal.
	Persisted, InFlight Guarantee
	// Pending is set when it was admitted for more than InFlight.
	Pending bool

	// Admitted is set by Admit.
	Admitted bool
	// Planned is one pod's planned cost, given before Settle.
	Planned int
	// Guarantee and Goal are set by Settle: what it has, and what it rises to.
	Guarantee, Goal Guarantee

	// had is InFlight, or more where Admit has adopted what runs.
	had   Guarantee
	index int
}

// Ungranted is what a workload runs, where some of its pods started without asking the ledger.
type Ungranted struct {
	// Running is the pods that run, and the cost of the smallest. Surge is what those need to roll.
	Running Guarantee
	Surge   int
	// HeldBack is set while it wants more pods than run.
	HeldBack bool
	// Joining is set while some are from before it joined, and only its rollout can replace them.
	Joining bool
}

// Short reports whether the entry's guarantee waits for room.
func (e *Entry) Short() bool { return !e.Guarantee.Covers(e.Goal) }

// Held is what its live pods may open, less what they have borrowed.
func (e *Entry) Held() int {
	held := 0
	for _, pod := range e.Pods {
		held += pod.Cost
	}
	return held
}

// ReservedByStaying is what it would reserve under a guarantee once every leaving pod has gone, and resizable ones have shrunk.
func (e *Entry) ReservedByStaying(g Guarantee) int {
	if e.ManagedPooler {
		return Guarantee{max(g.Pods, e.podsWithout(leaving)), g.Connections}.Cost()
	}
	return e.reservedWithout(leaving, g)
}

func (e *Entry) reservedAt(g Guarantee) int { return e.reservedWithout(nil, g) }

func (e *Entry) reservedAfterDrain(g Guarantee) int { return e.reservedWithout(draining, g) }

func leaving(pod Pod) bool  { return pod.Leaving }
func draining(pod Pod) bool { return pod.Draining }

func (e *Entry) reservedWithout(gone func(Pod) bool, g Guarantee) (sum int) {
	for _, pod := range e.Pods {
		if gone == nil || !gone(pod) {
			sum, g.Pods = sum+max(pod.Cost, g.Connections), max(0, g.Pods-1)
		}
	}
	return sum + g.Cost()
}

func (e *Entry) podsWithout(gone func(Pod) bool) (pods int) {
	for _, pod := range e.Pods {
		if !gone(pod) {
			pods++
		}
	}
	return pods
}

// addedBy is how much one more pod raises what the entry reserves under g.
func (e *Entry) addedBy(cost int, g Guarantee) int {
	if len(e.Pods) < g.Pods {
		return max(0, cost-g.Connections)
	}
	return max(cost, g.Connections)
}
