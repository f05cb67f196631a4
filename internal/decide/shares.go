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

func (b *Book) settleShares() {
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
		b.shares[name] = b.nextShares(e, b.shares[name])
	}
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

	var target, lowered []v1alpha1.Share
	for i, pool := range member.Pools {
		share := v1alpha1.Share{User: pool.User, Size: int64(sizes[i]), Databases: int64(pool.Processes)}
		target = append(target, share)
		if was, listed := shareOf(current, pool.User); listed {
			lowered = append(lowered, v1alpha1.Share{User: pool.User, Size: min(share.Size, was.Size), Databases: min(share.Databases, was.Databases)})
		}
	}
	cost := PoolerPodCost(member.Pooler, current)
	falls := PoolerPodCost(member.Pooler, lowered) < cost
	unconfirmed := slices.ContainsFunc(e.line.Pods, func(pod Holding) bool { return pod.Cost(e.account.name) > cost })
	if e.claim.PodCost(sizes) > allowance || len(current) > 0 && len(e.line.Pods) > 0 && (falls || unconfirmed) {
		return lowered
	}
	return target
}
