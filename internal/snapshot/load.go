package snapshot

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/demand"
	"github.com/poolbudget/poolbudget/internal/ledger"
	"github.com/poolbudget/poolbudget/internal/wakeup"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// LongestLoan bounds a lender's wait: nothing is lent against a pod that has more of its grace period left.
const LongestLoan = 10 * time.Minute

// load fills in a workload's pods and entries, from nothing but the workload itself.
func (s *Snapshot) load(u *WorkloadUsage, clock *wakeup.Clock) {
	u.wasAllowed = u.inFlight != nil || slices.Contains(s.InFlight.UnplannedNamespaces, u.Namespace)
	if member := u.Member; member != nil {
		for i := range member.Requests {
			request := &member.Requests[i]
			e := s.entry(u, request.Account)
			e.Request, e.Floor, e.Seniority = request, floorOf(request), member.Object.Created
			e.ManagedPooler, e.Idle = member.Managed(), member.Peak.Idle
			if member.Steps() && e.Floor.Pods > 0 {
				e.Scaled, e.Greatest = request.Scaled, request.Greatest
			}
			if e.InFlight.Pods > 0 && e.Floor.Connections > e.InFlight.Connections && !e.ManagedPooler {
				e.Least = request.PodCost(member.Sizes(request, demand.LeastSize))
			}
		}
	}
	s.loadPods(u, clock)
	for _, part := range u.Source.Parts {
		s.noteTemplate(u, part.Terms)
	}
	s.noteUngranted(u)
	// Grants respect a recorded guarantee until its fall is written.
	for _, record := range [...]*v1alpha1.WorkloadStatus{u.persisted, u.inFlight} {
		if record == nil {
			continue
		}
		for i := range record.Guarantees {
			if pooler := record.Guarantees[i].Pooler; pooler != "" {
				s.entry(u, workload.PoolerAccount(s.Budget.Name, pooler))
			} else {
				s.entry(u, s.Accounts[0].Name)
			}
		}
	}
	for _, e := range u.Entries {
		e.Waiting, e.Wanted = u.WaitingPods, u.Wanted()
		// Its rollout needs room in all its accounts.
		if u.Member != nil && e.OldTemplateFloor > e.Floor.Connections {
			_, pending := u.standingElsewhere()
			e.BlockedElsewhere = pending || slices.ContainsFunc(u.Entries, func(other *Entry) bool { return other != e && other.Pending })
		}
	}
}

func (s *Snapshot) loadPods(u *WorkloadUsage, clock *wakeup.Clock) {
	var arrived int64
	for _, pod := range u.Source.Waiting {
		s.noteTemplate(u, pod.Terms)
		if !u.Outside(pod.Terms) {
			u.WaitingPods, arrived = u.WaitingPods+1, max(arrived, pod.Created)
		}
	}
	// A pod counts until its node is taken to be lost.
	uncounted := func(pod PodUsage) bool {
		return u.Outside(pod.Terms) || pod.Terminating() && !clock.Before(pod.Deadline.Add(workload.LostAfter))
	}
	u.Pods = slices.Clip(u.Source.Started)
	if u.Adopting() {
		u.Pods = slices.Concat(u.Pods, u.Source.Unlabelled)
	}
	if slices.ContainsFunc(u.Pods, uncounted) {
		u.Pods = slices.DeleteFunc(slices.Clone(u.Pods), uncounted)
	}
	s.recount(u)
	u.ReplacingUnlabelled = u.Adopting() && !u.Member.ByReference() && (WithinStartup(arrived, clock) || u.JustChanged(clock)) &&
		(u.Member.JoinsByRollout() || len(u.Source.Parts) > 1 || slices.ContainsFunc(u.Pods, func(pod PodUsage) bool { return pod.Terminating() }))

	for i := range u.Pods {
		pod := &u.Pods[i]
		if !pod.Terminating() {
			u.Staying++
			if u.SuccessorOf(pod) == pod.Terms && !pod.Terms.Claimed() {
				s.noteTemplate(u, pod.Terms)
			}
		}
		draining := pod.Terminating() && !clock.Before(pod.Deadline.Add(-LongestLoan))
		for _, charge := range pod.Charges {
			if e := s.entry(u, charge.Account); e != nil {
				// An unlabelled pod is replaced by its workload's rollout.
				leaving := pod.Terminating() || pod.Declaration == nil && u.ReplacingUnlabelled
				borrowed := 0
				if pod.Granted && pod.Terms.Managed() {
					borrowed = min(pod.Borrowed, charge.Connections-1)
				}
				e.Borrowed += borrowed
				e.Pods = append(slices.Grow(e.Pods, len(u.Pods)-i), ledger.Pod{Cost: charge.Connections - borrowed, Leaving: leaving, Draining: draining})
			}
		}
	}
}

// entry finds or starts a workload's part in an account. Connections granted in a reserve that
// has since been removed are the server's; a removed pooler's are nobody's, as are another budget's.
func (s *Snapshot) entry(u *WorkloadUsage, name workload.Account) *Entry {
	a := s.Account(name)
	if a == nil && (name.Reserve() == "" || name.Budget() != s.Budget.Name) {
		return nil
	}
	a = cmp.Or(a, s.Accounts[0])
	if e := u.EntryIn(a); e != nil {
		return e
	}
	e := &u.first
	if u.Entries == nil {
		u.Entries = u.onlyOne[:0]
	} else {
		e = new(Entry)
	}
	e.Workload, e.Account = u, a
	if a == s.Accounts[0] {
		e.Quotas = u.Source.Quotas
	} else if len(a.declared) > 1 && u.Member != nil {
		user := u.Member.UserVia(name.Pooler())
		if i := slices.IndexFunc(a.declared[1:], func(limit demand.Limit) bool { return limit.User == user }); i >= 0 {
			e.Quotas = []int{i}
		}
	}
	e.Persisted, _ = GuaranteeIn(u.persisted, a.Name)
	e.InFlight, e.Pending = GuaranteeIn(u.inFlight, a.Name)
	u.Entries = append(u.Entries, e)
	return e
}

// noteTemplate notes a declaration that still runs or wants pods.
func (s *Snapshot) noteTemplate(u *WorkloadUsage, terms *demand.Member) {
	if terms == u.Member {
		return
	}
	for i := range terms.Requests {
		e := s.entry(u, terms.Requests[i].Account)
		e.OldTemplateFloor = max(e.OldTemplateFloor, terms.Requests[i].FloorCost())
	}
}

// noteUngranted tells the ledger what a workload runs, where some of it started without asking.
func (s *Snapshot) noteUngranted(u *WorkloadUsage) {
	allUngranted := s.Accounts[0].Unenforced || s.InFlight.ObservedGeneration <= 0
	if u.Member == nil || len(u.Pods) == 0 || !allUngranted && !slices.ContainsFunc(u.Pods, func(pod PodUsage) bool { return !pod.Granted }) {
		return
	}
	peak, running, wanted := &u.Member.Peak, u.running(), u.Wanted()
	// A rollout replaces nothing while further pods than it can do without are held back.
	surge := 0
	if running >= wanted || u.rollsOut() && running >= wanted-peak.UnavailableAt(wanted) {
		running = min(running, max(1, wanted))
		surge = peak.SurgeAt(running)
	}
	for _, e := range u.Entries {
		if len(e.Pods) > 0 {
			smallest := slices.MinFunc(e.Pods, func(p, q ledger.Pod) int { return cmp.Compare(p.Cost, q.Cost) })
			e.Ungranted = ledger.Ungranted{
				Running: ledger.Guarantee{Pods: min(running, len(e.Pods)), Connections: smallest.Cost},
				Surge:   surge, HeldBack: running < wanted, Joining: u.Adopting(),
			}
		}
	}
}

// GuaranteeIn reads one account's guarantee from a record, which may be nil.
func GuaranteeIn(record *v1alpha1.WorkloadStatus, account workload.Account) (guarantee ledger.Guarantee, pending bool) {
	if record != nil && account.Reserve() == "" {
		for _, g := range record.Guarantees {
			if g.Pooler == account.Pooler() {
				return ledger.Guarantee{Pods: int(g.Pods), Connections: int(min(g.Connections, math.MaxInt32))}, g.Rising
			}
		}
	}
	return ledger.Guarantee{}, false
}

// floorOf is the guarantee that a request asks for. Pods queue in a reserve: nothing there is guaranteed.
func floorOf(request *demand.Request) ledger.Guarantee {
	if request.Account.Reserve() != "" {
		return ledger.Guarantee{}
	}
	return ledger.Guarantee{Pods: request.Peak, Connections: request.FloorCost()}
}
