package decide

import (
	"cmp"
	"slices"

	"github.com/poolbudget/poolbudget/internal/ledger"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// Room is what one workload could have of an account now, with nobody evicted.
type Room struct {
	// Limit names the capacity or quota that leaves the least.
	Limit string
	// Held is what its live pods may open, and Total what they all could.
	Held, Total int
	// FirstPod is what one new pod could have once all of them have stopped.
	FirstPod int
	// Guaranteed is set when that pod has a place in a guarantee, and so may start below its floor.
	Guaranteed bool
}

// Room is for admission, which must not let a workload give up pods that it could not get back.
func (b *Book) Room(line *Line, name workload.Account) Room {
	a := b.account(name)
	e := line.entryIn(a)
	limit := slices.MinFunc(slices.Collect(a.LimitsOf(&e.Entry)), func(l, m *ledger.Limit) int { return cmp.Compare(l.Free(), m.Free()) })
	room := Room{Limit: b.describe(a, limit), Held: e.Held(), Total: max(0, limit.Free()+e.Reserved()), Guaranteed: e.Guarantee.Pods > 0}
	if room.Guaranteed {
		room.FirstPod = e.Guarantee.Connections
	}
	// What its pods give back goes first to any older guarantee that is short.
	if !slices.ContainsFunc(a.entries, func(other *entry) bool { return other != e && other.Short() }) {
		room.FirstPod += max(0, room.Total-e.Guarantee.Cost())
	}
	return room
}
