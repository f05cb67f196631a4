// Package snapshot works out one budget at one moment: who is admitted, the plan, the guarantees and what is held.
package snapshot

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/demand"
	"github.com/poolbudget/poolbudget/internal/wakeup"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// Snapshot belongs to whoever made it. Only Update and Take change it.
type Snapshot struct {
	Budget *demand.Budget
	// Persisted is the status in the cluster, and InFlight the newest that may be.
	Persisted, InFlight *v1alpha1.DatabaseBudgetStatus
	// Limits and Accounts start with the capacity.
	Limits   []demand.Limit
	Accounts []*Account
	// Workloads is ordered by namespace, name and kind.
	Workloads []*WorkloadUsage
	// Expires is when time alone may change it; zero for never.
	Expires time.Time
	// HeldByRole is what live pods may open as each role, in a budget that limits roles or has yet to take limits off.
	HeldByRole map[string]int
	// RoleLimitsInForce holds each limited role's, and PromisedToRoles what the pods need that wait for one. Only the leader knows them.
	RoleLimitsInForce, PromisedToRoles map[string]int

	waiting map[workload.Ref]*Workload
}

// New works a budget out in full. inFlight is a status whose write may yet land, or nil.
func New(in Input, inFlight *v1alpha1.DatabaseBudgetStatus, now time.Time) *Snapshot {
	s := &Snapshot{
		Budget: in.Budget, Persisted: &in.Budget.Status, InFlight: cmp.Or(inFlight, &in.Budget.Status), Limits: in.Budget.Limits(in.Members),
		HeldByRole: map[string]int{}, waiting: map[workload.Ref]*Workload{},
	}
	s.openAccounts(len(in.Workloads))
	s.listWorkloads(in)
	clock := &wakeup.Clock{Now: now}
	for _, u := range s.Workloads {
		s.load(u, clock)
		s.tally(u, 1)
		for _, e := range u.Entries {
			e.Account.Entries = append(e.Account.Entries, &e.Entry)
		}
	}
	for _, a := range s.Accounts {
		s.widenSessions(a)
		a.Admit()
		s.divide(a)
		a.Settle()
	}
	s.Expires = clock.Next
	return s
}

// Update follows a change to one workload's pods, in a time that does not depend on the others. It
// returns false if the change could move the plan, or the snapshot has expired, which is then of no further use.
func (s *Snapshot) Update(w *Workload, now time.Time) bool {
	at, found := s.find(w.Ref)
	if !found || w.Member != s.Workloads[at].Source.Member || s.Expired(now) {
		return false
	}
	old, clock := s.Workloads[at], &wakeup.Clock{Now: now, Next: s.Expires}
	next := &WorkloadUsage{Ref: w.Ref, Source: w, Member: old.Member, Problem: old.Problem, persisted: old.persisted, inFlight: old.inFlight}
	s.load(next, clock)
	if len(next.Entries) != len(old.Entries) {
		return false
	}
	for _, e := range next.Entries {
		was := old.EntryIn(e.Account)
		if was == nil || !e.Account.Replace(&was.Entry, &e.Entry) {
			return false
		}
		e.Sizes = was.Sizes
	}
	s.tally(old, -1)
	s.tally(next, 1)
	s.Workloads[at], s.Expires = next, clock.Next
	return true
}

// Expired reports whether time alone may have changed the snapshot.
func (s *Snapshot) Expired(now time.Time) bool { return !s.Expires.IsZero() && !now.Before(s.Expires) }

// Take counts a pod that has just been granted, until an Update brings it.
func (s *Snapshot) Take(u *WorkloadUsage, pod PodUsage) {
	for _, e := range u.Entries {
		if cost := pod.Cost(e.Account.Name); cost > 0 {
			e.Account.Take(&e.Entry, cost)
		}
	}
	s.countRoles(&pod, 1)
	u.Pods, u.Staying = append(u.Pods, pod), u.Staying+1
	if !u.Outside(pod.Terms) {
		u.WaitingPods--
	}
}

func (s *Snapshot) tally(u *WorkloadUsage, sign int) {
	if sign > 0 && len(u.Source.Waiting) > 0 {
		s.waiting[u.Ref] = u.Source
	} else if sign < 0 {
		delete(s.waiting, u.Ref)
	}
	for i := range u.Pods {
		s.countRoles(&u.Pods[i], sign)
	}
}

// Waiting lists the workloads that have pods at the gate, in no order.
func (s *Snapshot) Waiting() []*Workload { return slices.Collect(maps.Values(s.waiting)) }

// Workload returns nil for one that has no part in the budget.
func (s *Snapshot) Workload(ref workload.Ref) *WorkloadUsage {
	if at, found := s.find(ref); found {
		return s.Workloads[at]
	}
	return nil
}

func (s *Snapshot) find(ref workload.Ref) (int, bool) {
	return slices.BinarySearchFunc(s.Workloads, ref, func(u *WorkloadUsage, ref workload.Ref) int { return u.Compare(ref) })
}

func (s *Snapshot) listWorkloads(in Input) {
	usages := make([]WorkloadUsage, len(in.Workloads))
	s.Workloads = make([]*WorkloadUsage, len(usages))
	for i, w := range in.Workloads {
		usages[i].Ref, usages[i].Source, s.Workloads[i] = w.Ref, w, &usages[i]
		usages[i].Member = w.Member
		if w.Member != nil {
			usages[i].Problem = w.Member.Problem
		}
	}
	s.enterRecords(in, s.Persisted, func(u *WorkloadUsage, record *v1alpha1.WorkloadStatus) { u.persisted = record })
	s.enterRecords(in, s.InFlight, func(u *WorkloadUsage, record *v1alpha1.WorkloadStatus) { u.inFlight = record })
	s.leaveOutExcess(in)
}

// enterRecords also lists the workloads that have gone, since each keeps its guarantee until the fall is stored.
func (s *Snapshot) enterRecords(in Input, status *v1alpha1.DatabaseBudgetStatus, enter func(*WorkloadUsage, *v1alpha1.WorkloadStatus)) {
	at := 0
	for i := range status.Workloads {
		record := &status.Workloads[i]
		ref := workload.RefOfRecord(record)
		// Both lists are in the same order, so the next one is nearly always it.
		if at >= len(s.Workloads) || s.Workloads[at].Ref != ref {
			var found bool
			if at, found = s.find(ref); !found {
				gone := &Workload{Ref: ref, Quotas: in.Budget.QuotasOf(in.Namespaces(ref.Namespace))}
				s.Workloads = slices.Insert(s.Workloads, at, &WorkloadUsage{Ref: ref, Source: gone})
			}
		}
		enter(s.Workloads[at], record)
		at++
	}
}

// leaveOutExcess refuses the members that a status has no room to list: the newest that it does not list yet.
func (s *Snapshot) leaveOutExcess(in Input) {
	if demand.CheckStatusSize(in.Members) == nil {
		return
	}
	members := slices.DeleteFunc(slices.Clone(s.Workloads), func(u *WorkloadUsage) bool { return u.Member == nil })
	slices.SortStableFunc(members, func(u, v *WorkloadUsage) int {
		return cmp.Or(Rank(u.inFlight == nil)-Rank(v.inFlight == nil), cmp.Compare(u.Member.Object.Created, v.Member.Object.Created))
	})
	var size demand.StatusSize
	for _, u := range members {
		if err := size.Add(u.Member); err != nil {
			u.Member, u.Problem = nil, err
		}
	}
}

// Rank orders false before true.
func Rank(set bool) int {
	if set {
		return 1
	}
	return 0
}
