package snapshot

import (
	"github.com/poolbudget/poolbudget/internal/demand"
	"github.com/poolbudget/poolbudget/internal/ledger"
	"github.com/poolbudget/poolbudget/internal/plan"
)

// A switch from Shared to Reserved restarts nothing. So it takes effect only once every
// peak has room beside the pods that run, and until then new pods get the sizes that make that room.

// Switch is a limit that has no room for the peaks.
type Switch struct {
	Limit demand.Limit
	// Floors is what the peaks need at their floors, and Needs what they need beside the pods that run.
	Floors, Needs int
	// Largest is the pod of the workload Of that holds the most beyond the plan; nil if none does.
	Largest *PodUsage
	Of      *WorkloadUsage
}

// SwitchLacks returns the first limit that keeps Reserved from taking effect, or nil.
func (s *Snapshot) SwitchLacks() *Switch {
	for _, a := range s.Accounts {
		for i := range a.Limits {
			if lack := s.switchUnder(a, &a.Limits[i]); lack.Needs > lack.Limit.Capacity {
				return lack
			}
		}
	}
	return nil
}

func (s *Snapshot) switchUnder(a *Account, limit *ledger.Limit) *Switch {
	lack, most := &Switch{Limit: a.Declared(limit)}, 0
	for e := range s.EntriesIn(a) {
		if !limit.Counts(&e.Entry) {
			continue
		}
		goal := e.Goal
		if e.Floor.Pods > 0 {
			goal = ledger.Guarantee{Pods: e.Workload.Member.Peak.Pods, Connections: e.Floor.Connections}
			lack.Floors += goal.Cost()
			goal.Connections = max(e.placeAtRest(), e.Goal.Connections)
		}
		lack.Needs += e.ReservedByStaying(goal)
		for i := range e.Workload.Pods {
			pod := &e.Workload.Pods[i]
			above := pod.Cost(a.Name) - e.Allowed()
			if e.Workload.Staying > goal.Pods || pod.Terms != e.Workload.Member && goal.Connections > e.Floor.Connections {
				above = pod.Cost(a.Name)
			}
			if above > 0 && !pod.Terminating() && !e.ManagedPooler && (above > most || above == most && pod.Older(lack.Largest.Pod) < 0) {
				lack.Largest, lack.Of, most = pod, e.Workload, above
			}
		}
	}
	return lack
}

// divideAsReserved replaces an account's plan with that for the peaks, if they fit.
func (s *Snapshot) divideAsReserved(a *Account, workloads []*plan.Workload) {
	at := 0
	for e := range s.EntriesIn(a) {
		if e.planned() {
			w, peak := *workloads[at], e.Workload.Member.Peak // a copy, since a member is never changed
			w.Peak, w.Greatest, w.Ceiling = peak.Pods, peak.Pods, peak.SteadyPodsAt(peak.Ceiling)
			workloads[at] = &w
		}
		at++
	}
	if reserved := a.divide(s.Budget, workloads); reserved.Fits {
		a.Plan = reserved
	}
}
