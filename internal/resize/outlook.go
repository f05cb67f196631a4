package resize

import (
	"github.com/poolbudget/poolbudget/internal/explain"
	"github.com/poolbudget/poolbudget/internal/ledger"
	"github.com/poolbudget/poolbudget/internal/snapshot"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// Outlook says how a limit that lacks room will get it.
func (r *Review) Outlook(a *snapshot.Account, limit *ledger.Limit) explain.Outlook {
	outlook := explain.Outlook{Lacking: a.Shortfall(limit)}
	if outlook.Observing = !r.snap.Budget.Injects(); outlook.Observing || outlook.Lacking == 0 {
		return outlook
	}
	evictable, gain := 0, 0
	for _, c := range r.inTheWay() {
		if c.entry.Account != a || !limit.Counts(&c.entry.Entry) {
			continue
		}
		if c.blocker.Lasts() {
			outlook.InTheWay = c.inTheWay()
			break
		}
		if evictable, gain = evictable+1, gain+c.gain; gain >= outlook.Lacking {
			outlook.Evictions = evictable
			return outlook
		}
	}
	outlook.Stalled = evictable == 0
	if steps, held := r.stepsUnder(a, limit, outlook.Lacking-gain); steps != nil && (outlook.InTheWay == nil || gain+held >= outlook.Lacking) {
		outlook.InTheWay, outlook.Steps = nil, steps
	}
	if outlook.InTheWay != nil || outlook.Steps != nil {
		return outlook
	}
	for e := range r.snap.EntriesIn(a) {
		if e.Goal.Cost() > e.Floor.Cost() && !e.ManagedPooler && limit.Counts(&e.Entry) {
			outlook.Rollout = &explain.UnfinishedRollout{Workload: e.Workload.Ref, Floor: e.Goal.Connections}
			if u := e.Workload; u.WaitingPods > 0 && u.Replicas() < u.Wanted() && u.Traits().Scalable {
				outlook.Rollout.ScaledFrom = u.Replicas()
			}
			outlook.Stalled = outlook.Stalled && !e.Workload.JustChanged(r.clock)
			if pod := holdsUpRollout(e.Workload); pod != nil && outlook.Stalled {
				outlook.InTheWay = &explain.InTheWay{
					Holds: pod.Cost(a.Name), Planned: e.Planned, Blocker: explain.Blocker{Kind: explain.RolloutWaits}, Remedy: RemedyFor(e.Workload, pod.Pod),
				}
			}
			break
		}
	}
	return outlook
}

// stepsUnder finds the autoscaler that holds the most of a limit beyond its guaranteed replicas, if any does, and what all hold.
func (r *Review) stepsUnder(a *snapshot.Account, limit *ledger.Limit, lacking int) (most *explain.StepsInTheWay, total int) {
	for e := range r.snap.EntriesIn(a) {
		holds := ledger.Guarantee{Pods: min(e.Scaled, e.Goal.Pods) - e.Floor.Pods, Connections: e.Goal.Connections}.Cost()
		if holds <= 0 || !limit.Counts(&e.Entry) {
			continue
		}
		total += holds
		if most == nil || holds > most.Holds {
			member := e.Workload.Member
			peak, pods := member.Guaranteed(), e.Goal.Pods-(lacking+e.Goal.Connections-1)/e.Goal.Connections
			most = &explain.StepsInTheWay{Member: member, Holds: holds, Replicas: max(peak.Ceiling, peak.ReplicasWithin(pods, member.Peak.Replicas))}
		}
	}
	return most, total
}

// holdsUpRollout finds an old pod of a workload that rolls in order, and so replaces none while another is at the gate.
func holdsUpRollout(u *snapshot.WorkloadUsage) (oldest *snapshot.PodUsage) {
	if !rollsInOrder(u) || u.WaitingPods == 0 {
		return nil
	}
	for i := range u.Pods {
		if pod := &u.Pods[i]; u.SuccessorOf(pod) != u.Member && (oldest == nil || pod.Older(oldest.Pod) < 0) {
			oldest = pod
		}
	}
	return oldest
}

// rollsInOrder reports whether the workload runs its pods itself, and so waits for each before it replaces the next.
func rollsInOrder(u *snapshot.WorkloadUsage) bool {
	return u.Known() && u.Traits().Runs == "" && !u.Traits().Batch
}

// Shortage says why some of a workload's pods would wait, and what ends the wait; nil if none would.
func (r *Review) Shortage(u *snapshot.WorkloadUsage) *explain.Shortage {
	for _, e := range u.Entries {
		if e.Short() {
			limit := e.Tightest()
			return &explain.Shortage{Workload: u.Ref, Guarantee: e.Guarantee, Goal: e.Goal, Limit: e.Account.Declared(limit), Outlook: r.Outlook(e.Account, limit)}
		}
	}
	return nil
}

// Overdraft says by how much pods may hold more than there is, and what ends that; nil if they may not.
func (r *Review) Overdraft() *explain.Overdraft {
	for _, a := range r.snap.Accounts {
		for i := range a.Limits {
			if limit := &a.Limits[i]; limit.Overdrawn() {
				return &explain.Overdraft{Limit: a.Declared(limit), Reserved: max(limit.Held(), limit.Max-limit.Free()), Outlook: r.Outlook(a, limit)}
			}
		}
	}
	return nil
}

// RemedyFor suggests no rollout that would wait for the very room that it is to make, or whose controller is stuck.
func RemedyFor(u *snapshot.WorkloadUsage, pod *workload.Pod) explain.Remedy {
	// A StatefulSet brings no pod back behind an outdated one at the gate.
	var outdated *workload.Pod
	for _, waiting := range u.Source.Waiting {
		if rollsInOrder(u) && u.Source.Outdated(waiting.Pod) && (outdated == nil || waiting.Older(outdated) < 0) {
			outdated = waiting.Pod
		}
	}
	// A rollout waits behind a scale-up that is held back, here or in another budget, and a StatefulSet's behind any pod.
	heldBack := u.WaitingPods > 0 && (u.Staying < u.Wanted() || u.Replicas() < u.Wanted() || rollsInOrder(u))
	return explain.Remedy{
		Pooler: u.Member != nil && u.Member.CountOnly() && (pod.Declaration != nil || u.Member.ByReference()),
		Pod:    pod, Outdated: outdated, Workload: u.Ref, Partitioned: u.Member != nil && u.Member.Peak.Partition > 0,
		JoinsByRollout: u.Member.JoinsByRollout(),
		Restart:        u.Guaranteed() && u.Member.Object.Restarts() && !heldBack && u.Staying <= u.Member.Requests[0].Scaled,
	}
}
