package verdict

import (
	"slices"

	"github.com/poolbudget/poolbudget/internal/demand"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// edit is one object laid over the index, with what its workloads asked before and ask now.
type edit struct {
	changed       *workload.Object
	before, after []*demand.Member
	undo          func()
}

func lay(index *demand.Index, object *workload.Object) *edit {
	affected := index.Affected(object)
	if current := index.Object(object.Ref); current != nil && current.Target != object.Target {
		affected = append(affected, current.Target)
	}
	members := func() (all []*demand.Member) {
		for _, ref := range affected {
			all = append(all, index.Memberships(ref)...)
		}
		return all
	}
	e := &edit{changed: object, before: members(), undo: index.Try(object)}
	e.after = members()
	return e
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

// exceeds reports whether any of some members has a larger floor than its counterpart.
func exceeds(members, others []*demand.Member) bool {
	for _, member := range members {
		other := counterpart(member, others)
		for i := range member.Claims {
			claim, was := &member.Claims[i], 0
			if other != nil && other.Claim(claim.Account) != nil {
				was = other.Claim(claim.Account).Floor()
			}
			if claim.Floor() > was {
				return true
			}
		}
	}
	return false
}

func (e *edit) raises() bool { return exceeds(e.after, e.before) }
func (e *edit) lowers() bool { return exceeds(e.before, e.after) }

// overlay is the admitted changes laid over the index. Any of them may never be
// stored, so each counts where it raises a floor, and frees nothing where it lowers one.
type overlay struct {
	index *demand.Index
	edits []*edit
	// slots holds the client slots of poolers as they were before a change to their workloads.
	slots map[workload.Account]int
}

// keep leaves an edit in the index until remove, unless all that it does is lower floors.
func (o *overlay) keep(e *edit) {
	if e.lowers() && !e.raises() {
		e.undo()
		return
	}
	o.edits = append(o.edits, e)
	for _, member := range e.after {
		if member.Pooler != nil {
			o.noteSlots(e, member)
		}
	}
}

func (o *overlay) noteSlots(e *edit, pooler *demand.Member) {
	account := workload.PoolerAccount(pooler.Budget, pooler.Pooler.Name)
	if _, noted := o.slots[account]; noted {
		return
	}
	e.undo()
	for _, limit := range o.index.Limits(o.index.Budget(pooler.Budget)) {
		if limit.Account == account {
			o.slots[account] = limit.Capacity
		}
	}
	e.undo = o.index.Try(e.changed)
}

func (o *overlay) remove() {
	for _, e := range slices.Backward(o.edits) {
		e.undo()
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
	if slots, noted := o.slots[limit.Account]; noted {
		room += max(0, limit.Capacity-slots)
	}
	return room
}
