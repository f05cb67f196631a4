package ledger

import (
	"cmp"
	"slices"
)

// Share is how much more a workload may take of the room that autoscalers share, when it holds so much of
// it and so much is free. It gets four fifths of what the others leave, so that the next still gets some.
func Share(free, holds int) int { return (free+holds)*4/5 - holds }

// Stepped is what the entry holds of that room.
func (e *Entry) Stepped() int {
	places := Guarantee{max(0, e.Guarantee.Pods-e.Floor.Pods), e.Guarantee.Connections}.Cost()
	return max(places, e.reservedAfterDrain(e.Guarantee)-Guarantee{e.Floor.Pods, e.Planned}.Cost())
}

// Overstepped reports whether the entry has more replicas than there is room for, after a step that admission did not shorten.
func (e *Entry) Overstepped() bool {
	return e.Admitted && !e.Short() && e.Scaled > max(e.Floor.Pods, e.Guarantee.Pods)
}

// takeSteps raises guarantees to the replicas that autoscalers have set, out of what no other guarantee waits for.
// A step that admission has passed fits whole, so the small ones go first, and one that slipped in gets its share of the rest.
func (a *Account) takeSteps() {
	var stepping []*Entry
	for _, e := range a.unsettled {
		if e.Overstepped() && !a.ShortFor(e) {
			stepping = append(stepping, e)
		}
	}
	step := func(e *Entry) int { return Guarantee{e.Scaled - e.Guarantee.Pods, e.Guarantee.Connections}.Cost() }
	slices.SortStableFunc(stepping, func(e, f *Entry) int { return cmp.Compare(step(e), step(f)) })
	for _, e := range stepping {
		g := Guarantee{e.Scaled, e.Guarantee.Connections}
		if !a.affords(e, g) {
			g.Pods = e.Guarantee.Pods + max(0, Share(a.FreeFor(e), e.Stepped()))/g.Connections
		}
		a.change(e, func() { e.Guarantee, e.Goal = g, g })
	}
}

// leavesRoomForStep reports whether the step's further pods can start at the floor beside one of this cost, though draining pods have their places.
func (a *Account) leavesRoomForStep(e *Entry, cost int) bool {
	placeless := len(e.Pods) + e.Wanted - e.podsWithout(leaving) - max(len(e.Pods), e.Guarantee.Pods)
	return placeless <= 0 || Guarantee{placeless, e.Floor.Connections}.Cost()+cost-e.Floor.Connections <= a.FreeFor(e)
}

// leavesRoomToScale reports whether a pod of this cost leaves the entry's share enough for the rest of the way to its greatest, at the floor.
func (a *Account) leavesRoomToScale(e *Entry, cost int) bool {
	way := Guarantee{max(0, e.Greatest-e.Guarantee.Pods), e.Floor.Connections}.Cost()
	return way+cost-e.Floor.Connections <= Share(a.least(e, (*Limit).freeAfterDrain), e.Stepped())
}
