package snapshot

import (
	"cmp"
	"slices"

	"github.com/poolbudget/poolbudget/internal/demand"
	"github.com/poolbudget/poolbudget/internal/ledger"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// Fit works out how a member's floor stands under a limit, beside all other workloads and some
// room that is not sure to be there. The member may be new, or take the place of one of its name, and of the other half of its pair.
func (s *Snapshot) Fit(limit *demand.Limit, member *demand.Member, unsure int) (shortfall demand.Shortfall, fits bool) {
	a, own := s.Account(limit.Account), 0
	counted := &a.Limits[slices.IndexFunc(a.declared, func(l demand.Limit) bool { return l.Quota == limit.Quota && l.User == limit.User })]
	for _, ref := range [...]workload.Ref{member.Ref, member.PairedWith} {
		if u := s.Workload(ref); u != nil && limit.RequestOf(u.Member) != nil {
			own += a.Counted(&u.EntryIn(a).Entry)
		}
	}
	others := counted.Others(own) + unsure
	return demand.ShortfallOf(s.Budget, member, *limit, others), counted.Fits(member.PairSize()*limit.FloorOf(member), others+counted.Max-limit.Capacity)
}

// Members yields the workloads that name the budget.
func (s *Snapshot) Members(yield func(*demand.Member) bool) {
	for _, u := range s.Workloads {
		if u.Member != nil && !yield(u.Member) {
			return
		}
	}
}

// ShortfallOf explains why an entry is not admitted, by the first limit that it does not fit.
func (s *Snapshot) ShortfallOf(e *Entry) (shortfall demand.Shortfall) {
	for limit := range e.Account.LimitsOf(&e.Entry) {
		var fits bool
		if shortfall, fits = s.Fit(new(e.Account.Declared(limit)), e.Workload.Member, 0); !fits {
			break
		}
	}
	return shortfall
}

// AtFault lists who a limit's excess is put down to: those that are not admitted, or where all were before it fell, the largest.
func (s *Snapshot) AtFault(limit *demand.Limit) (unadmitted []*Entry) {
	var largest *Entry
	for e := range s.EntriesIn(s.Account(limit.Account)) {
		if limit.FloorOf(e.Workload.Member) == 0 {
			continue
		}
		if !e.Admitted {
			unadmitted = append(unadmitted, e)
		}
		if largest == nil || e.Floor.Cost() > largest.Floor.Cost() {
			largest = e
		}
	}
	if len(unadmitted) == 0 && largest != nil {
		return []*Entry{largest}
	}
	return unadmitted
}

// ScaledBelowLoad reports whether the entry is not admitted only because fewer pods must each carry
// more of its load. Admission never sees a scale-down, and its guarantee still starts every pod.
func (e *Entry) ScaledBelowLoad() bool {
	return !e.Admitted && e.Request != nil && e.Guarantee.Covers(ledger.Guarantee{
		Pods: e.Floor.Pods, Connections: e.Request.PodCost(e.Workload.Member.Sizes(e.Request, demand.SizeWithoutLoad)),
	})
}

// OverBudget reports whether the entry asks for more than fits.
func (e *Entry) OverBudget() bool { return !e.Admitted && !e.ScaledBelowLoad() || e.Overstepped() }

// Room is what one workload could have of an account now, with nobody evicted.
type Room struct {
	// Limit is the capacity or quota that leaves the least.
	Limit demand.Limit
	// Held is what its live pods may open, and Total what they all could.
	Held, Total int
	// FirstPod is what one new pod could have once all of them have stopped.
	FirstPod int
	// Guaranteed is set when that pod has a place in a guarantee, and so may start below its floor.
	Guaranteed bool
}

// Room is for admission, which must not let a workload give up pods that it could not get back.
func (s *Snapshot) Room(u *WorkloadUsage, name workload.Account) Room {
	a := s.Account(name)
	e := u.EntryIn(a)
	limit := slices.MinFunc(slices.Collect(a.LimitsOf(&e.Entry)), func(l, m *ledger.Limit) int { return cmp.Compare(l.Free(), m.Free()) })
	room := Room{Limit: a.Declared(limit), Held: e.Held(), Total: max(0, limit.Free()+e.Reserved()), Guaranteed: e.Guarantee.Pods > 0}
	room.FirstPod = e.Guarantee.Cost()
	// What its pods give back goes first to any older guarantee that is short.
	if !slices.ContainsFunc(a.Entries, func(other *ledger.Entry) bool { return other != &e.Entry && other.Short() }) {
		room.FirstPod += max(0, room.Total-e.Guarantee.Cost())
	}
	return room
}
