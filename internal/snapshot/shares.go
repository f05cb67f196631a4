package snapshot

import (
	"slices"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/demand"
)

// File is what a pooler's ConfigMap holds.
type File struct {
	// Shares is nil when it holds none, or they cannot be read.
	Shares []v1alpha1.Share
	// Stuck is set when the operator cannot write it, so that pods do not wait for that.
	Stuck bool
	// Changing is set while a write may have replaced Shares. The pooler's new pods wait meanwhile.
	Changing bool
}

// SharesIn returns the shares that a status holds for a pooler.
func SharesIn(status *v1alpha1.DatabaseBudgetStatus, pooler string) []v1alpha1.Share {
	for _, recorded := range status.Poolers {
		if recorded.Name == pooler {
			return recorded.Shares
		}
	}
	return nil
}

// PoolerPodCost is what one pod of a pooler may hold under these shares.
func PoolerPodCost(pooler *v1alpha1.Pooler, shares []v1alpha1.Share) int {
	cost := int(pooler.Overhead)
	for _, share := range shares {
		cost += int(share.Size * share.Databases)
	}
	return cost
}

func shareOf(shares []v1alpha1.Share, user string) (v1alpha1.Share, bool) {
	if i := slices.IndexFunc(shares, func(share v1alpha1.Share) bool { return share.User == user }); i >= 0 {
		return shares[i], true
	}
	return v1alpha1.Share{}, false
}

// RisesAbove reports whether any user has more in the next shares.
func RisesAbove(next, current []v1alpha1.Share) bool {
	return slices.ContainsFunc(next, func(share v1alpha1.Share) bool {
		was, _ := shareOf(current, share.User)
		return share.Size > was.Size || share.Databases > was.Databases
	})
}

// lesser holds each user that both lists have, at the lower of its shares.
func lesser(a, b []v1alpha1.Share) (shares []v1alpha1.Share) {
	for _, share := range a {
		if other, listed := shareOf(b, share.User); listed {
			shares = append(shares, v1alpha1.Share{User: share.User, Size: min(share.Size, other.Size), Databases: min(share.Databases, other.Databases)})
		}
	}
	return shares
}

// NextShares is a pooler's shares as the next status will hold them.
func (s *Snapshot) NextShares(pooler string) []v1alpha1.Share {
	if s.Budget.Pooler(pooler).ConfigMap == "" || !s.Budget.Injects() {
		return nil
	}
	// Admission allows a pooler one workload. Should two slip in, the older decides.
	var e *Entry
	for other := range s.EntriesIn(s.Accounts[0]) {
		if other.Resizable && other.Workload.Member.Pooler.Name == pooler && (e == nil || other.Seniority < e.Seniority) {
			e = other
		}
	}
	current := SharesIn(s.InFlight, pooler)
	if e == nil {
		return current
	}
	// The status can be ahead of the file by a rise, or have been lost. What falls must then fall from the file.
	cost := PoolerPodCost(e.Workload.Member.Pooler, current)
	differs := slices.ContainsFunc(e.Workload.Pods, func(pod PodUsage) bool {
		return pod.Granted && (len(current) == 0 || pod.Cost(e.Account.Name) < cost)
	})
	file, read := s.Files[pooler]
	if differs && !read {
		return current
	}
	next := e.stepFrom(current)
	if fallen := lesser(next, file.Shares); differs && len(fallen) > 0 && (len(current) == 0 || RisesAbove(file.Shares, next)) {
		return fallen
	}
	return next
}

// stepFrom takes one step toward the sizes that the guarantee has room for.
// All falls come first, and rises only once every pod has confirmed them: a
// busy pool keeps its connections for a while after its limit has been lowered.
func (e *Entry) stepFrom(current []v1alpha1.Share) []v1alpha1.Share {
	member := e.Workload.Member
	allowance := e.Guarantee.Connections
	if e.Account.Unenforced {
		allowance = e.Planned
	}
	floors := member.Sizes(e.Request, demand.FloorSize)
	kept := member.Sizes(e.Request, func(pool *demand.Pool) int {
		share, _ := shareOf(current, pool.User)
		return max(pool.Floor, min(int(share.Size), e.Sizes[pool.Index]))
	})
	sizes := e.Request.Within(allowance, kept, e.Sizes)
	if e.Request.PodCost(kept) > allowance {
		sizes = e.Request.Within(allowance, floors, kept)
	}

	var target []v1alpha1.Share
	for i, pool := range member.Pools {
		target = append(target, v1alpha1.Share{User: pool.User, Size: int64(sizes[i]), Databases: int64(pool.Processes)})
	}
	lowered := lesser(target, current)
	cost := PoolerPodCost(member.Pooler, current)
	falls := PoolerPodCost(member.Pooler, lowered) < cost
	unconfirmed := slices.ContainsFunc(e.Workload.Pods, func(pod PodUsage) bool { return pod.Cost(e.Account.Name) > cost })
	if e.Request.PodCost(sizes) > allowance || len(current) > 0 && len(e.Workload.Pods) > 0 && (falls || unconfirmed) {
		return lowered
	}
	return target
}
