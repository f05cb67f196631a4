package verdict

import (
	"cmp"
	"time"

	"github.com/poolbudget/poolbudget/internal/cache"
	"github.com/poolbudget/poolbudget/internal/demand"
	"github.com/poolbudget/poolbudget/internal/plan"
	"github.com/poolbudget/poolbudget/internal/snapshot"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// edit is one object put into a fork of the cache, with what its workloads asked before and ask now.
type edit struct {
	fork              *cache.Cache
	changed, replaced *workload.Object
	before, after     []*demand.Member
	// budgets holds those that have been judged with it.
	budgets map[string]*view
}

func applyTo(fork *cache.Cache, object *workload.Object) *edit {
	e, affected := &edit{fork: fork, changed: object, replaced: fork.Object(object.Ref), budgets: map[string]*view{}}, fork.Affected(object)
	if e.replaced != nil && e.replaced.Target != object.Target {
		affected = append(affected, e.replaced.Target)
	}
	members := func() (all []*demand.Member) {
		for _, ref := range affected {
			all = append(all, fork.Memberships(ref)...)
		}
		return all
	}
	e.before = members()
	fork.Put(object)
	e.after = members()
	return e
}

func (e *edit) drop() {
	if e.replaced == nil {
		e.fork.Delete(e.changed.Ref)
	} else {
		e.fork.Put(e.replaced)
	}
}

// without is a budget as it is without the edit.
func (e *edit) without(budget string) snapshot.Input {
	e.drop()
	defer e.fork.Put(e.changed)
	return e.fork.Input(budget)
}

// counterpart finds the same workload in the same budget, or nil.
func counterpart(member *demand.Member, among []*demand.Member) *demand.Member {
	for _, other := range among {
		if other.Ref == member.Ref && other.Budget == member.Budget {
			return other
		}
	}
	return nil
}

// exceeds reports whether any of some members has a larger floor than its counterpart, with its autoscaler's steps or without.
func exceeds(members, others []*demand.Member) bool {
	for _, member := range members {
		other := counterpart(member, others)
		for i := range member.Requests {
			request, was := &member.Requests[i], &demand.Request{}
			if other != nil {
				was = cmp.Or(other.Request(request.Account), was)
			}
			if request.Floor() > was.Floor() || plan.Total(0, request.Scaled, request.FloorCost()) > plan.Total(0, was.Scaled, was.FloorCost()) {
				return true
			}
		}
	}
	return false
}

func (e *edit) raises() bool { return exceeds(e.after, e.before) }
func (e *edit) lowers() bool { return exceeds(e.before, e.after) }

// overlay is the admitted changes. Any of them may never be stored, so each
// counts where it raises a floor, and frees nothing where it lowers one.
type overlay struct {
	edits []*edit
	// slots holds the client slots of poolers as they were before a change to their workloads.
	slots map[slotsKey]int
	// life is ReservationLife if any were admitted before this batch.
	life time.Duration
	// latest holds each budget as the last edit left it, where that edit's trial has it.
	latest map[string]*view
}

// slotsKey names a pooler's client slots, or those of one of its users.
type slotsKey struct {
	account workload.Account
	user    string
}

// keep leaves an edit in its fork, unless all that it does is lower floors.
func (o *overlay) keep(e *edit) {
	if e.lowers() && !e.raises() && (e.changed.Claim == nil || e.replaced != nil) {
		e.drop()
		return
	}
	o.edits, o.latest = append(o.edits, e), e.budgets
	for _, member := range e.after {
		if member.Pooler == nil {
			continue
		}
		account, before := workload.PoolerAccount(member.Budget, member.Pooler.Name), e.without(member.Budget)
		for _, limit := range before.Budget.Limits(before.Members) {
			key := slotsKey{account, limit.User}
			if _, noted := o.slots[key]; limit.Account == account && !noted {
				o.slots[key] = limit.Capacity
			}
		}
	}
}

// unsure is the room under a limit that only unstored changes to other objects would make.
func (o *overlay) unsure(limit *demand.Limit, but workload.Ref) (room int) {
	for _, e := range o.edits {
		for _, old := range e.before {
			if e.changed.Ref != but {
				room += max(0, limit.FloorOf(old)-limit.FloorOf(counterpart(old, e.after)))
			}
		}
	}
	if slots, noted := o.slots[slotsKey{limit.Account, limit.User}]; noted {
		room += max(0, limit.Capacity-slots)
	}
	return room
}
