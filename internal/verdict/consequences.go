package verdict

import (
	"fmt"
	"slices"
	"strings"

	"github.com/poolbudget/poolbudget/internal/decide"
	"github.com/poolbudget/poolbudget/internal/demand"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// roomy reports whether every pool can have its largest size, so that no change can shrink one.
func roomy(b *demand.Budget, limits []demand.Limit) bool {
	return b.Spec.Server == nil && !slices.ContainsFunc(limits, func(limit demand.Limit) bool { return limit.Most > limit.Capacity })
}

// warnOfConsequences says which pools will shrink, and whether the subject's pods will wait.
func (t *trial) warnOfConsequences(budget string, subject workload.Ref) {
	before := t.without(budget)
	after := decide.Preview(t.index, t.index.Budget(budget), t.now)
	t.warnOfShrinking(before, after)
	if line := after.Line(subject); line != nil && after.Budget.Enforces() {
		if shortage := after.Shortage(line); shortage != "" {
			t.warn("Some pods will wait: %s", shortage)
		}
	}
}

// warnOfClientSlots says when a change leaves a pooler too small for its clients.
// That raises no floor, so it passes, as a lowered maxConnections does.
func (t *trial) warnOfClientSlots(limits []demand.Limit, pooler *demand.Member) {
	for _, limit := range limits {
		if limit.Account.Pooler() == pooler.Pooler.Name && limit.Over() {
			t.warn("The floors add up to %d, above the %d of %s, which %s has with %s available in a rollout. Clients may be turned away: give it more replicas, or a higher max_client_conn.",
				limit.Floor, limit.Capacity, &limit, pooler.Ref, demand.Count(limit.PoolerPods, "pod"))
		}
	}
}

func (v *Verdict) warnOfShrinking(before, after *decide.Book) {
	const shown = 3
	var shrunk []string
	count := 0
	for _, line := range after.Lines {
		old := before.Line(line.Ref)
		// A pool with no pods is planned at its largest, and one whose declaration changes is meant to.
		if old == nil || old.Member == nil || line.Member == nil || old.Member.Peak.Pods == 0 || !old.Member.Declaration.SamePools(line.Member.Declaration) {
			continue
		}
		was, will := old.Sizes(), line.Sizes()
		for i := range min(len(was), len(will)) {
			if will[i] < was[i] {
				if count++; count <= shown {
					shrunk = append(shrunk, fmt.Sprintf("%s from %d to %d", line.Ref, was[i], will[i]))
				}
			}
		}
	}
	if count > shown {
		shrunk = append(shrunk, "and "+demand.Count(count-shown, "more pool"))
	}
	if count > 0 {
		v.warn("Pools in %s will shrink: %s.", after.Budget, strings.Join(shrunk, ", "))
	}
}

// warnOfReserves is for pods that keep running: those that do not fit a reserve never get their turn.
func (v *Verdict) warnOfReserves(b *demand.Budget, member *demand.Member) {
	if kind := workload.KindNamed(member.Kind); kind == nil || kind.Batch || !b.Enforces() {
		return
	}
	for i := range member.Claims {
		claim := &member.Claims[i]
		if name := claim.Account.Reserve(); name != "" && claim.Floor() > b.Reserve(name) {
			v.warn("Some pods will wait for good, and a rollout may never finish: %s needs %d connections of %s (%s × %d: %s), which has %d. Raise the reserve, or take the pool out of it.",
				member.Ref, claim.Floor(), claim.Account.Describe(), demand.Count(claim.Peak, "pod"), claim.FloorCost(), member.Peak, b.Reserve(name))
		}
	}
}
