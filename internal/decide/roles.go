package decide

import (
	"fmt"
	"maps"
	"time"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/demand"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// rolePatience bounds a pod's wait for a role's limit to be raised: a slow server blocks no pod.
const rolePatience = 3 * time.Second

// SetRoleLimits notes the CONNECTION LIMIT that each managed role has on the
// server. A pod that would pass one waits a moment for it to be raised.
func (d *Decider) SetRoleLimits(budget string, limits map[string]int) {
	d.memory(budget).roleLimits = limits
}

// RoleLimits is the most that each declared role may hold without another
// decision: its live pods, and its guaranteed ones at the planned size. It is
// empty unless the budget enforces role limits. A role with no pods may get 0.
func (b *Book) RoleLimits() map[string]int {
	if b.Budget.Spec.RoleLimits == nil || !b.Budget.Enforces() {
		return nil
	}
	limits := maps.Clone(b.promisedToRoles)
	if limits == nil {
		limits = map[string]int{}
	}
	for _, line := range b.Lines {
		planned, slots := map[string]int{}, 0
		if line.Member != nil {
			sizes := line.Sizes()
			planned = roleCosts(line.Member, func(i int) int { return sizes[i] })
			if e := line.entryIn(b.accounts[0]); e != nil {
				slots = e.Guarantee.Pods
			}
		}
		for role, cost := range planned {
			limits[role] += cost * max(slots, len(line.Pods))
		}
		for i := range line.Pods {
			for role, cost := range b.heldByRole(&line.Pods[i]) {
				limits[role] += max(0, cost-planned[role])
			}
		}
	}
	return limits
}

// roleCosts is one pod's connections to the server, by role.
func roleCosts(terms *demand.Member, size func(pool int) int) map[string]int {
	costs := map[string]int{}
	for i, pool := range terms.Pools {
		switch {
		case pool.User == "":
		case pool.Via == "":
			costs[pool.User] += pool.Processes*(size(i)+pool.Overflow) + pool.Overhead
		case pool.Overhead > 0:
			costs[pool.User] += pool.Overhead
		}
	}
	return costs
}

func (b *Book) heldByRole(pod *Holding) map[string]int {
	var shares []v1alpha1.Share
	unconfirmed := 0
	if pod.Terms.Managed() {
		// Until a fall is confirmed, any of its users may hold the difference.
		shares = SharesIn(b.stored, pod.Terms.Pooler.Name)
		unconfirmed = max(0, pod.Cost(b.accounts[0].name)-PoolerPodCost(pod.Terms.Pooler, shares))
	}
	return roleCosts(pod.Terms, func(i int) int {
		pool := &pod.Terms.Pools[i]
		if share, listed := shareOf(shares, pool.User); listed {
			return int(share.Size) + (unconfirmed+pool.Processes-1)/pool.Processes
		}
		if pod.Granted && pool.Index < len(pod.Sizes) && pod.Sizes[pool.Index] > 0 {
			return pod.Sizes[pool.Index]
		}
		return pool.Max
	})
}

func (p *pass) awaitRoleLimits(o *offer, pod *workload.Pod) *wait {
	book := o.book
	m := p.memory(book.Budget.Name)
	if len(m.roleLimits) == 0 || !book.Budget.Enforces() {
		return nil
	}
	if book.heldByRoles == nil {
		book.heldByRoles, book.promisedToRoles = map[string]int{}, map[string]int{}
		for _, line := range book.Lines {
			for i := range line.Pods {
				addTo(book.heldByRoles, book.heldByRole(&line.Pods[i]))
			}
		}
	}
	costs := book.heldByRole(&Holding{Pod: pod, Terms: o.terms, Charges: pod.Grant, Granted: true})
	until := p.now.Add(rolePatience)
	if note := p.waits[pod.UID]; note.reason == ReasonWaitingForRoleLimit {
		until = note.since.Add(rolePatience)
	}
	for role, cost := range costs {
		if limit, managed := m.roleLimits[role]; managed && book.heldByRoles[role]+cost > limit && p.now.Before(until) {
			addTo(book.promisedToRoles, costs)
			return &wait{reason: ReasonWaitingForRoleLimit, until: until, explain: func() string {
				return fmt.Sprintf("Waiting, for %s at most, until the CONNECTION LIMIT of role %q has been raised from %d.", rolePatience, role, limit)
			}}
		}
	}
	addTo(book.heldByRoles, costs)
	return nil
}

func addTo(sums, more map[string]int) {
	for key, value := range more {
		sums[key] += value
	}
}
