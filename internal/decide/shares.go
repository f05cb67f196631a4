package decide

import (
	"slices"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/demand"
)

// SharesIn returns the shares that a status holds for a pooler.
func SharesIn(status *v1alpha1.DatabaseBudgetStatus, pooler string) []v1alpha1.Share {
	for _, recorded := range status.Poolers {
		if recorded.Name == pooler {
			return recorded.Shares
		}
	}
	return nil
}

// NextShares returns a pooler's shares as the next status will hold them.
func (b *Book) NextShares(pooler string) []v1alpha1.Share { return b.shares[pooler] }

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

func risesAbove(next, current []v1alpha1.Share) bool {
	return slices.ContainsFunc(next, func(share v1alpha1.Share) bool {
		was, _ := shareOf(current, share.User)
		return share.Size > was.Size || share.Databases > was.Databases
	})
}

func (b *Book) settleShares(files map[string]File) {
	if len(b.Budget.Spec.Poolers) == 0 || !b.Budget.Injects() {
		return
	}
	b.shares = map[string][]v1alpha1.Share{}
	for _, pooler := range b.Budget.Spec.Poolers {
		if pooler.ConfigMap != "" {
			b.shares[pooler.Name] = SharesIn(b.latest, pooler.Name)
		}
	}
	// Admission allows a pooler one workload. Should two slip in, the older decides.
	deciders := map[string]*entry{}
	for _, e := range b.accounts[0].entries {
		if e.Shared {
			if name := e.line.Member.Pooler.Name; deciders[name] == nil || e.Seniority < deciders[name].Seniority {
				deciders[name] = e
			}
		}
	}
	for name, e := range deciders {
		file, read := files[name]
		b.shares[name] = b.nextSharesAfter(e, b.shares[name], file, read)
	}
}

// nextSharesAfter takes what falls from the file, where the status is ahead of it by a rise, or has been lost.
func (b *Book) nextSharesAfter(e *entry, current []v1alpha1.Share, file File, read bool) []v1alpha1.Share {
	cost := PoolerPodCost(e.line.Member.Pooler, current)
	differs := slices.ContainsFunc(e.line.Pods, func(pod Holding) bool {
		return pod.Granted && (len(current) == 0 || pod.Cost(e.account.name) < cost)
	})
	if differs && !read {
		return current
	}
	next := b.nextShares(e, current)
	fallen := lesser(next, file.Shares)
	if differs && len(fallen) > 0 && (len(current) == 0 || risesAbove(file.Shares, next)) {
		return fallen
	}
	return next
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

// nextShares takes one step toward the sizes that the guarantee has room for.
// All falls come first, and rises only once every pod has confirmed them: a
// busy pool keeps its connections for a while after its limit has been lowered.
func (b *Book) nextShares(e *entry, current []v1alpha1.Share) []v1alpha1.Share {
	member := e.line.Member
	allowance := e.Guarantee.Connections
	if !b.Budget.Enforces() {
		allowance = e.Planned
	}
	floors := member.Sizes(e.claim, floorSize)
	kept := member.Sizes(e.claim, func(pool *demand.Pool) int {
		share, _ := shareOf(current, pool.User)
		return max(pool.Floor, min(int(share.Size), e.sizes[pool.Index]))
	})
	sizes := e.claim.Within(allowance, kept, e.sizes)
	if e.claim.PodCost(kept) > allowance {
		sizes = e.claim.Within(allowance, floors, kept)
	}

	var target []v1alpha1.Share
	for i, pool := range member.Pools {
		target = append(target, v1alpha1.Share{User: pool.User, Size: int64(sizes[i]), Databases: int64(pool.Processes)})
	}
	lowered := lesser(target, current)
	cost := PoolerPodCost(member.Pooler, current)
	falls := PoolerPodCost(member.Pooler, lowered) < cost
	unconfirmed := slices.ContainsFunc(e.line.Pods, func(pod Holding) bool { return pod.Cost(e.account.name) > cost })
	if e.claim.PodCost(sizes) > allowance || len(current) > 0 && len(e.line.Pods) > 0 && (falls || unconfirmed) {
		return lowered
	}
	return target
}
