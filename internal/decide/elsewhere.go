package decide

import (
	"slices"
	"time"

	"github.com/poolbudget/poolbudget/internal/demand"
	"github.com/poolbudget/poolbudget/internal/ledger"
)

// elsewhereInterval is how often a budget looks at another's status, while that can make room in it.
const elsewhereInterval = 5 * time.Second

// noteElsewhere reads how a workload stands in its other accounts, since its rollout needs room in all of them.
func (b *Book) noteElsewhere(index *demand.Index, line *Line) {
	if line.Member == nil || len(line.entries) < 2 && len(line.Member.Declaration.Budgets) < 2 {
		return
	}
	risingElsewhere := false
	for _, member := range index.Memberships(line.Ref) {
		other := index.Budget(member.Budget)
		if member.Budget == b.Budget.Name || other == nil {
			continue
		}
		for i := range member.Claims {
			claim := &member.Claims[i]
			guarantee, rising := guaranteeIn(other.Records[line.Ref], claim.Account)
			risingElsewhere = risingElsewhere || rising
			line.shortElsewhere = line.shortElsewhere || !guarantee.Covers(floorOf(claim))
		}
	}
	for _, e := range line.entries {
		if e.Former > e.Floor.Connections {
			e.Yielding = risingElsewhere || slices.ContainsFunc(line.entries, func(other *entry) bool { return other != e && other.Rising })
		}
	}
	if line.waiting > 0 {
		b.wakeAt(b.now.Add(elsewhereInterval))
	}
}

// floorOf is the guarantee that a claim asks for. Pods queue in a reserve: nothing there is guaranteed.
func floorOf(claim *demand.Claim) ledger.Guarantee {
	if claim.Account.Reserve() != "" {
		return ledger.Guarantee{}
	}
	return ledger.Guarantee{Pods: claim.Peak, Connections: claim.FloorCost()}
}

// guaranteed reports whether the workload can start every pod that it may want.
func (l *Line) guaranteed() bool {
	return l.Member != nil && len(l.Member.Claims) > 0 && !l.shortElsewhere &&
		!slices.ContainsFunc(l.entries, func(e *entry) bool { return !e.Guarantee.Covers(e.Floor) })
}
