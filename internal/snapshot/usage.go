package snapshot

import (
	"slices"
	"time"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/demand"
	"github.com/poolbudget/poolbudget/internal/wakeup"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// StartupTimeout is how long a pod may be unready before it is taken to be stuck, not starting.
const StartupTimeout = 2 * time.Minute

// WorkloadUsage is what one workload has of a budget.
type WorkloadUsage struct {
	workload.Ref
	Source *Workload
	// Member is the source's, unless the status has no room to list it.
	Member *demand.Member
	// Problem is why the workload's declaration is refused.
	Problem error
	Entries []*Entry
	// Pods are its live pods, of which Staying are not draining. WaitingPods are at the gate.
	Pods                 []PodUsage
	Staying, WaitingPods int
	// ReplacingUnlabelled is set while a rollout seems to be replacing its unlabelled pods.
	ReplacingUnlabelled bool

	// persisted and inFlight are its records in the two statuses, or nil.
	persisted, inFlight *v1alpha1.WorkloadStatus
	// Nearly every workload has one entry, which then takes no allocation of its own.
	first      Entry
	onlyOne    [1]*Entry
	wasAllowed bool
}

// EntryIn returns nil for an account that the workload has no part in.
func (u *WorkloadUsage) EntryIn(a *Account) *Entry {
	for _, e := range u.Entries {
		if e.Account == a {
			return e
		}
	}
	return nil
}

// Sizes are the planned sizes of Member.Pools.
func (u *WorkloadUsage) Sizes() []int {
	if u.Member == nil {
		return nil
	}
	if len(u.Entries) == 1 {
		return u.Entries[0].Sizes
	}
	sizes := make([]int, len(u.Member.Pools))
	for _, e := range u.Entries {
		for i, size := range e.Sizes {
			sizes[e.Request.Of[i]] = size
		}
	}
	return sizes
}

// SuccessorOf is what the pod that would replace this one asks.
func (u *WorkloadUsage) SuccessorOf(pod *PodUsage) *demand.Member {
	if u.Member != nil && (u.Member.Claimed() || pod.Terms.Claimed()) {
		return u.Member
	}
	return pod.Terms
}

// Admitted reports whether the workload's floors count in every account.
func (u *WorkloadUsage) Admitted() bool {
	return !slices.ContainsFunc(u.Entries, func(e *Entry) bool { return !e.Admitted })
}

// Outside reports whether a pod's namespace was never allowed. It counts for nothing, whatever grant it writes itself.
func (u *WorkloadUsage) Outside(terms *demand.Member) bool {
	return terms.NamespaceDenied && !u.wasAllowed
}

// Listed is false for a workload from a namespace that is not allowed, unless it was once and still has pods.
func (u *WorkloadUsage) Listed() bool {
	return u.Member != nil && (!u.Member.NamespaceDenied || u.inFlight != nil && len(u.Pods) > 0)
}

// Guaranteed reports whether the workload can start every pod that it may want.
func (u *WorkloadUsage) Guaranteed() bool {
	return u.Member != nil && len(u.Member.Requests) > 0 && !u.ShortElsewhere() &&
		!slices.ContainsFunc(u.Entries, func(e *Entry) bool { return !e.Guarantee.Covers(e.Floor) || e.Overstepped() })
}

// ShortElsewhere reports whether another budget does not guarantee the workload's floor.
func (u *WorkloadUsage) ShortElsewhere() bool {
	short, _ := u.standingElsewhere()
	return short
}

func (u *WorkloadUsage) standingElsewhere() (short, pending bool) {
	for _, other := range u.Source.Elsewhere {
		if other.Budget == nil {
			continue
		}
		for i := range other.Member.Requests {
			request := &other.Member.Requests[i]
			guarantee, rising := GuaranteeIn(other.Budget.Records[u.Ref], request.Account)
			short, pending = short || !guarantee.Covers(floorOf(request)), pending || rising
		}
	}
	return short, pending
}

// JustChanged reports whether any of its pods drains, or has lately started or become ready.
func (u *WorkloadUsage) JustChanged(clock *wakeup.Clock) bool {
	return slices.ContainsFunc(u.Pods, func(pod PodUsage) bool { return WithinStartup(pod.Changed, clock) || pod.Terminating() })
}

// WithinStartup reports whether a Unix time is less than StartupTimeout ago.
func WithinStartup(seconds int64, clock *wakeup.Clock) bool {
	return clock.Before(time.Unix(seconds, 0).Add(StartupTimeout))
}
