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

// RoleLimits is the most that each limited role may hold without another
// decision: its live pods, and its guaranteed ones at the planned size. A role
// is limited while a namespace that is selected for it needs connections. Pools
// elsewhere then count too, or their pods would use up the others' room.
func (b *Book) RoleLimits() map[string]int {
	selectors := b.Budget.RoleSelectors()
	if len(selectors) == 0 || !b.Budget.Enforces() {
		return nil
	}
	needs, limited := map[string]int{}, map[string]bool{}
	addTo(needs, b.promisedToRoles)
	add := func(terms *demand.Member, role string, connections int) {
		if selector := selectors[role]; selector != nil && connections > 0 {
			needs[role] += connections
			limited[role] = limited[role] || selector.Matches(terms.NamespaceLabels)
		}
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
			add(line.Member, role, cost*max(slots, len(line.Pods)))
		}
		for i := range line.Pods {
			for role, cost := range b.heldByRole(&line.Pods[i]) {
				add(line.Pods[i].Terms, role, cost-planned[role])
			}
		}
	}
	maps.DeleteFunc(needs, func(role string, _ int) bool { return !limited[role] })
	return needs
}

// UnlistedRoles holds each role that is declared from a namespace which
// spec.roleLimits.roles does not select for it, with the first such workload.
func (b *Book) UnlistedRoles() map[string]workload.Ref {
	if b.Budget.Spec.RoleLimits == nil {
		return nil
	}
	selectors, unlisted := b.Budget.RoleSelectors(), map[string]workload.Ref{}
	for _, line := range b.Lines {
		if line.Member == nil {
			continue
		}
		for role := range roleCosts(line.Member, func(int) int { return 0 }) {
			_, known := unlisted[role]
			if !known && (!b.Budget.ListsRole(role) || !selectors[role].Matches(line.Member.NamespaceLabels)) {
				unlisted[role] = line.Ref
			}
		}
	}
	return unlisted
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
