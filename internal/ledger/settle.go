package ledger

import (
	"slices"
	"sort"
)

// Settle moves each guarantee toward its floor: down at once, and up only out of what is free.
func (a *Account) Settle() {
	for _, e := range a.Entries {
		a.enter(e)
	}
	a.resettle()
}

// Replace puts an entry in the place of one that differs only in its pods, in a time that does not
// depend on the settled entries. If that could change who is admitted, it does nothing and returns false.
func (a *Account) Replace(old, next *Entry) bool {
	if next.adopted() != old.had || next.Floor != old.Floor || old.asks() && next.Ungranted != old.Ungranted {
		return false
	}
	next.index, next.had, next.Admitted, next.Planned = old.index, old.had, old.Admitted, old.Planned
	a.count(old, -1)
	a.Entries[old.index], a.unsettled = next, slices.DeleteFunc(a.unsettled, func(e *Entry) bool { return e == old })
	a.enter(next)
	a.resettle()
	return true
}

func (a *Account) enter(e *Entry) {
	e.fall(e.OldTemplateFloor)
	a.count(e, 1)
	if e.Short() || e.Scaled > e.Guarantee.Pods || e.ManagedPooler || e.BlockedElsewhere {
		a.unsettled = append(a.unsettled, e)
	}
}

func (a *Account) resettle() {
	slices.SortFunc(a.unsettled, bySeniority)
	for _, e := range a.unsettled {
		a.change(e, func() { e.fall(e.OldTemplateFloor) })
	}
	// Two rollouts could each keep the room that the other waits for.
	var blocked []*Entry
	for _, e := range a.unsettled {
		if e.BlockedElsewhere && a.least(e, func(l *Limit) int { return l.Max - l.goals }) < 0 {
			blocked = append(blocked, e)
		}
	}
	for _, e := range blocked {
		a.change(e, func() { e.fall(0) })
	}
	for _, e := range a.unsettled {
		if e.Short() {
			a.rise(e)
		}
		if e.Idle {
			a.change(e, func() { e.Goal = e.Guarantee })
		}
	}
	a.takeSteps()
	for _, e := range a.unsettled {
		if e.ManagedPooler && e.Admitted && !e.Short() && !a.ShortFor(e) {
			a.widen(e)
		}
	}
}

// fall drops whatever the entry no longer needs, beside pods that need an old template's floor.
func (e *Entry) fall(oldFloor int) {
	if e.ManagedPooler {
		oldFloor = e.Planned
	}
	e.Goal = Guarantee{max(e.Floor.Pods, min(e.Scaled, e.had.Pods)), max(e.Floor.Connections, min(oldFloor, e.had.Connections))}
	if e.Floor.Connections == 0 && oldFloor > 0 {
		// It has left this account, but its rollout has not ended.
		e.Goal.Pods = e.had.Pods
	}
	e.Guarantee = Guarantee{min(e.had.Pods, e.Goal.Pods), min(e.had.Connections, e.Goal.Connections)}
	if !e.Admitted {
		e.Goal = e.Guarantee
	} else if e.Goal.Pods > 0 && e.Goal.Connections > e.had.Connections && e.Goal.Cost() <= e.had.Cost() {
		// Fewer, larger pods: it trades what it has in one step, since in an overdraft nothing that it gave up would come back.
		e.Guarantee = e.had
	}
}

// rise raises first f, then g.
func (a *Account) rise(e *Entry) {
	if e.Goal.Connections > max(e.Floor.Connections, e.Planned) && !a.affords(e, e.Goal) {
		// More pods at the old floor are more than the plan makes room for.
		a.change(e, func() { e.Goal.Connections = e.Floor.Connections })
	}
	wider := Guarantee{min(e.Guarantee.Pods, e.Goal.Pods), e.Goal.Connections}
	if !a.affords(e, wider) {
		// With no pod, and places too small to start one in, it trades them for fewer that will do.
		if room := e.Reserved() + max(0, a.FreeFor(e)); len(e.Pods) == 0 && e.Least > e.Guarantee.Connections && e.Least <= room {
			a.move(e, Guarantee{min(wider.Pods, room/e.Least), e.Least})
		}
		return
	}
	a.move(e, wider)
	free := a.FreeFor(e)
	pods := max(wider.Pods, len(e.Pods)) + free/wider.Connections
	if free < 0 { // the place of a draining pod goes to end the overdraft
		pods = max(wider.Pods, e.podsWithout(leaving))
	}
	a.move(e, Guarantee{min(e.Goal.Pods, pods), wider.Connections})
}

// widen gives pods that share one size as much of the plan as there is room for in all of them.
func (a *Account) widen(e *Entry) {
	g := e.Guarantee
	g.Connections += sort.Search(max(0, e.Planned-g.Connections), func(more int) bool {
		return !a.affords(e, Guarantee{g.Pods, g.Connections + more + 1})
	})
	a.change(e, func() { e.Guarantee, e.Goal = g, g })
}

func (a *Account) affords(e *Entry, g Guarantee) bool {
	afterDrain := a.least(e, (*Limit).freeAfterDrain)
	return e.reservedAt(g)-e.Reserved() <= max(0, a.FreeFor(e)) &&
		(afterDrain < 0 || e.reservedAfterDrain(g)-e.reservedAfterDrain(e.Guarantee) <= afterDrain)
}

func (a *Account) move(e *Entry, g Guarantee) { a.change(e, func() { e.Guarantee = g }) }
