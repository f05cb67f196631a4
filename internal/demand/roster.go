package demand

import (
	"maps"
	"slices"

	"github.com/poolbudget/poolbudget/internal/workload"
)

// roster holds one budget's members.
type roster struct {
	members map[workload.Ref]*Member
	// sorted is the order as last read, and edited the members that have changed since.
	sorted []*Member
	edited []workload.Ref
}

// mostEdits is how many changes are cheaper to splice in than sorting afresh.
const mostEdits = 32

// set adds or replaces a member, or with nil removes it.
func (r *roster) set(ref workload.Ref, member *Member) {
	if r.members[ref] = member; member == nil {
		delete(r.members, ref)
	}
	if r.edited = append(r.edited, ref); len(r.edited) > mostEdits {
		r.sorted, r.edited = nil, nil
	}
}

// inOrder never changes a list that it has returned.
func (r *roster) inOrder() []*Member {
	if r.sorted == nil {
		r.sorted = slices.SortedFunc(maps.Values(r.members), func(a, b *Member) int { return a.Compare(b.Ref) })
	} else if len(r.edited) > 0 {
		r.sorted = slices.Clone(r.sorted)
		for _, ref := range r.edited {
			at, listed := slices.BinarySearchFunc(r.sorted, ref, func(m *Member, ref workload.Ref) int { return m.Compare(ref) })
			if listed {
				r.sorted = slices.Delete(r.sorted, at, at+1)
			}
			if member := r.members[ref]; member != nil {
				r.sorted = slices.Insert(r.sorted, at, member)
			}
		}
	}
	r.edited = nil
	return r.sorted
}
