// Package shares decides the pool sizes of a pooler's users: where demand takes them from the plan, and by which steps.
package shares

import (
	"slices"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
)

// Of returns the zero Share for a user who has none.
func Of(shares []v1alpha1.Share, user string) v1alpha1.Share {
	if i := slices.IndexFunc(shares, func(share v1alpha1.Share) bool { return share.User == user }); i >= 0 {
		return shares[i]
	}
	return v1alpha1.Share{}
}

// PodCost is what one pod of a pooler may hold under these shares.
func PodCost(pooler *v1alpha1.Pooler, shares []v1alpha1.Share) int {
	cost := int(pooler.Overhead)
	for _, share := range shares {
		cost += int(share.Size * share.Databases)
	}
	return cost
}

// RisesAbove reports whether any user has more in the next shares.
func RisesAbove(next, current []v1alpha1.Share) bool {
	return slices.ContainsFunc(next, func(share v1alpha1.Share) bool {
		was := Of(current, share.User)
		return share.Size > was.Size || share.Databases > was.Databases
	})
}

// Equal ignores the order.
func Equal(a, b []v1alpha1.Share) bool { return !RisesAbove(a, b) && !RisesAbove(b, a) }

// Lesser holds each user that both lists have, at the lower of its shares.
func Lesser(a, b []v1alpha1.Share) (shares []v1alpha1.Share) {
	for _, share := range a {
		if other := Of(b, share.User); other.User != "" {
			shares = append(shares, v1alpha1.Share{User: share.User, Size: min(share.Size, other.Size), Databases: min(share.Databases, other.Databases)})
		}
	}
	return shares
}

// Step takes running pods one step toward the target. All falls come first, and rises only once every
// pod keeps to the current shares: a busy pool holds its connections for a while after its limit has been lowered.
func Step(current, target []v1alpha1.Share, keptTo bool) []v1alpha1.Share {
	if !keptTo || RisesAbove(current, target) {
		return Lesser(target, current)
	}
	return target
}
