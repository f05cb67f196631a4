package ledger_test

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/poolbudget/poolbudget/internal/ledger"
)

type guarantee = ledger.Guarantee

func of(pods, connections int) guarantee { return guarantee{Pods: pods, Connections: connections} }

// entry asks for floor, has recorded, and runs pods of these costs; one below 0 drains.
func entry(floor, recorded guarantee, pods ...int) *ledger.Entry {
	e := &ledger.Entry{Floor: floor, Persisted: recorded, InFlight: recorded, Planned: floor.Connections}
	for _, cost := range pods {
		e.Pods = append(e.Pods, ledger.Pod{Cost: max(cost, -cost), Leaving: cost < 0})
	}
	return e
}

func with(e *ledger.Entry, edit func(*ledger.Entry)) *ledger.Entry { edit(e); return e }

func settled(capacity int, entries ...*ledger.Entry) *ledger.Account {
	a := &ledger.Account{Capacity: capacity, Quotas: []int{20}, Entries: entries}
	a.Admit()
	a.Settle()
	return a
}

func inQuota(e *ledger.Entry) { e.Quotas = []int{0} }

func TestGuarantees(t *testing.T) {
	var none guarantee
	former := func(e *ledger.Entry) { e.OldTemplateFloor = 8 }
	blocked := func(e *ledger.Entry) { e.OldTemplateFloor, e.BlockedElsewhere = 8, true }
	for name, test := range map[string]struct {
		account *ledger.Account
		want    []guarantee
	}{
		"falls at once":                       {settled(50, entry(of(2, 3), of(5, 8), 8, 8, 8)), []guarantee{of(2, 3)}},
		"rises out of what is free":           {settled(50, entry(of(2, 5), of(2, 5), 15, 15), entry(of(5, 6), none)), []guarantee{of(2, 5), of(3, 6)}},
		"connections rise before pods":        {settled(50, entry(of(1, 1), of(1, 1), 30), entry(of(6, 8), of(2, 4))), []guarantee{of(1, 1), of(2, 8)}},
		"what does not fit keeps what it had": {settled(50, entry(of(20, 5), of(4, 5)), entry(of(6, 5), none)), []guarantee{of(4, 5), of(6, 5)}},
		"a lowered capacity lowers none":      {settled(10, entry(of(4, 5), of(4, 5)), entry(of(1, 1), none)), []guarantee{of(4, 5), none}},
		"a quota admits the first that fit":   {settled(50, with(entry(of(3, 5), none), inQuota), with(entry(of(2, 5), none), inQuota)), []guarantee{of(3, 5), none}},
		"an admitted rise goes before an older workload's": {
			settled(50, entry(of(6, 5), none), with(entry(of(6, 5), none), func(e *ledger.Entry) { e.Pending, e.Seniority = true, 9 })), []guarantee{none, of(6, 5)},
		},
		"a former floor lasts through the rollout": {settled(50, with(entry(of(5, 2), of(5, 8), 8), former), entry(of(5, 4), none)), []guarantee{of(5, 8), of(2, 4)}},
		"unless that waits in another account":     {settled(50, with(entry(of(5, 2), of(5, 8), 8), blocked), entry(of(5, 4), none)), []guarantee{of(5, 2), of(5, 4)}},
		"and the room is wanted":                   {settled(60, with(entry(of(5, 2), of(5, 8), 8), blocked), entry(of(5, 4), none)), []guarantee{of(5, 8), of(5, 4)}},
		"what already runs is adopted, room or not": {
			settled(20, entry(of(4, 5), of(4, 5)), with(entry(of(3, 5), none, 30, 30), func(e *ledger.Entry) { e.Ungranted.Running, e.Ungranted.Surge = of(2, 30), 1 })), []guarantee{of(4, 5), of(3, 5)},
		},
		"and no more than runs": {
			settled(20, entry(of(4, 5), of(4, 5)), with(entry(of(5, 18), none, 18), func(e *ledger.Entry) { e.Ungranted.Running = of(1, 18) })), []guarantee{of(4, 5), of(1, 18)},
		},
		"at no more than it runs with": {
			settled(20, entry(of(4, 5), of(4, 5)), with(entry(of(3, 50), none, 5, 5), func(e *ledger.Entry) { e.Ungranted.Running, e.Ungranted.Surge = of(2, 5), 1 })), []guarantee{of(4, 5), of(3, 5)},
		},
		"a surge that is in use earns no other": {
			settled(20, with(entry(of(9, 10), of(3, 10), 10, 10, 10), func(e *ledger.Entry) { e.Ungranted.Running, e.Ungranted.Surge = of(3, 10), 1 })), []guarantee{of(3, 10)},
		},
		"one that joins can roll, whatever it had before its pods were seen": {
			settled(20, with(entry(of(3, 5), of(2, 5), 30, 30), func(e *ledger.Entry) {
				e.Ungranted.Running, e.Ungranted.Surge, e.Ungranted.Joining = of(2, 30), 1, true
			})), []guarantee{of(3, 5)},
		},
		"a rise waits for room in its quota": {
			settled(99, with(entry(of(2, 2), of(2, 2), 8, 8), inQuota), with(entry(of(3, 4), none), inQuota)), []guarantee{of(2, 2), of(1, 4)},
		},
		"an overdraft gives no place to a draining pod": {settled(20, entry(of(4, 5), of(1, 5), 9, 9, -9)), []guarantee{of(2, 5)}},
	} {
		var got []guarantee
		for _, e := range test.account.Entries {
			got = append(got, e.Guarantee)
		}
		if !slices.Equal(got, test.want) {
			t.Errorf("%s: got %v, want %v", name, got, test.want)
		}
	}
}

func TestOffers(t *testing.T) {
	full := of(2, 5)
	for name, test := range map[string]struct {
		account *ledger.Account
		want    int
		refusal ledger.Refusal
	}{
		"within, with room":          {settled(50, entry(full, full)), 10, ledger.Offered},
		"within, with some room":     {settled(50, entry(full, full), entry(full, full, 19, 19)), 7, ledger.Offered},
		"within, beside a short one": {settled(50, entry(full, full), entry(full, full, 30), entry(of(1, 9), guarantee{})), 5, ledger.Offered},
		"within, in an overdraft":    {settled(5, entry(full, full)), 5, ledger.Offered},
		"beyond, out of spare":       {settled(30, entry(full, full, 10, -10)), 10, ledger.Offered},
		"beyond, with too little":    {settled(29, entry(full, full, 10, -10)), 0, ledger.NoSpare},
		"beyond, where a neighbour's plan needs it": {
			settled(40, entry(full, full, 10, -10), with(entry(full, full), func(e *ledger.Entry) { e.Planned = 8 })), 0, ledger.NoSpare,
		},
		"beyond, in a full quota": {settled(99, with(entry(full, full, 10, -10), inQuota)), 0, ledger.NoSpareInQuota},
		"within, in a quota":      {settled(99, with(entry(full, full), inQuota), with(entry(of(1, 8), of(1, 8)), inQuota)), 7, ledger.Offered},
		"not admitted":            {settled(30, entry(of(9, 5), full, 5, 5)), 0, ledger.NotAdmitted},
		"short":                   {settled(30, entry(of(3, 5), full, 15, 15)), 0, ledger.NoRoomYet},
	} {
		if got, refusal := test.account.Offer(test.account.Entries[0], ledger.Ask{Least: 5, Floor: 5, Wish: 10}); got != test.want || refusal != test.refusal {
			t.Errorf("%s: got %d and refusal %d, want %d and %d", name, got, refusal, test.want, test.refusal)
		}
	}
}

func TestOffersToPodsThatCannotJustWait(t *testing.T) {
	two, pressing := of(2, 2), ledger.Ask{Least: 2, Floor: 2, Wish: 10, Pressing: true}
	planned := func(e *ledger.Entry) { e.Planned = 10 }
	for name, test := range map[string]struct {
		account *ledger.Account
		ask     ledger.Ask
		want    int
		refusal ledger.Refusal
	}{
		"takes what is spare":          {settled(27, entry(two, two, 10, -10)), pressing, 7, ledger.Offered},
		"or its floor, out of free":    {settled(40, entry(two, two, 10, -10), with(entry(two, two), planned)), pressing, 2, ledger.Offered},
		"but nothing guaranteed":       {settled(25, entry(two, two, 10, -10), entry(two, two)), pressing, 0, ledger.NoSpare},
		"nor what a newcomer awaits":   {settled(27, entry(two, two, 10, -10), entry(of(1, 9), guarantee{})), pressing, 0, ledger.NoSpare},
		"starts at the size it had":    {settled(10, entry(of(1, 6), of(1, 5)), entry(of(1, 1), of(1, 1), 5)), ledger.Ask{Least: 1, Floor: 6, Wish: 6}, 5, ledger.Offered},
		"unless it cannot":             {settled(10, entry(of(1, 6), of(1, 5)), entry(of(1, 1), of(1, 1), 5)), ledger.Ask{Least: 6, Floor: 6, Wish: 6}, 0, ledger.NoRoomYet},
		"a scale-up in an overdraft":   {settled(10, entry(two, two, 2), entry(two, two, 7)), ledger.Ask{Least: 2, Floor: 2, Wish: 2, Adds: true}, 0, ledger.Overdrawn},
		"passes while there are slots": {settled(11, entry(two, two, 2), entry(two, two, 7)), ledger.Ask{Least: 2, Floor: 2, Wish: 2, Adds: true}, 2, ledger.Offered},
		"a preview leaves a place":     {settled(99, entry(two, two, 2)), ledger.Ask{Least: 2, Floor: 2, Wish: 2, Behind: 1}, 0, ledger.KeptForTraffic},
	} {
		if got, refusal := test.account.Offer(test.account.Entries[0], test.ask); got != test.want || refusal != test.refusal {
			t.Errorf("%s: got %d and refusal %d, want %d and %d", name, got, refusal, test.want, test.refusal)
		}
	}
}

// Whichever status survives, and whatever was granted, every guarantee in it can still be used in full.
func TestNoGrantBreaksAGuarantee(t *testing.T) {
	guarantees := rapid.Custom(func(t *rapid.T) guarantee {
		return of(rapid.IntRange(0, 4).Draw(t, "pods"), rapid.IntRange(1, 6).Draw(t, "connections"))
	})
	entries := rapid.Custom(func(t *rapid.T) *ledger.Entry {
		e := entry(guarantees.Draw(t, "floor"), guarantees.Draw(t, "recorded"), rapid.SliceOfN(rapid.IntRange(1, 12), 0, 4).Draw(t, "pods")...)
		e.InFlight, e.Planned = guarantees.Draw(t, "recording"), e.Planned+rapid.IntRange(0, 9).Draw(t, "growth")
		return e
	})
	rapid.Check(t, func(t *rapid.T) {
		all := rapid.SliceOfN(entries, 1, 4).Draw(t, "entries")
		promised := func() (sums [3]int) {
			for _, e := range all {
				for i, g := range []guarantee{e.Persisted, e.InFlight, e.Guarantee} {
					sums[i] += max(0, g.Pods-len(e.Pods)) * g.Connections
					for _, pod := range e.Pods {
						sums[i] += max(pod.Cost, g.Connections)
					}
				}
			}
			return sums
		}
		before := promised()
		a := settled(max(before[0], before[1])+rapid.IntRange(0, 30).Draw(t, "room"), all...)
		for range 12 {
			e := rapid.SampledFrom(all).Draw(t, "asks")
			cost, refusal := a.Offer(e, ledger.Ask{Least: e.Floor.Connections, Floor: e.Floor.Connections, Wish: e.Planned, Pressing: rapid.Bool().Draw(t, "pressing")})
			if refusal != ledger.Offered && len(e.Pods) < e.Guarantee.Pods && e.Guarantee.Connections >= e.Floor.Connections {
				t.Fatalf("a pod within %+v is refused", e)
			}
			if refusal == ledger.Offered && cost <= a.Durable(e) {
				a.Take(e, cost)
			}
			if sums := promised(); slices.Max(sums[:]) > a.Capacity || a.Limits[0].Free() != a.Capacity-sums[2] {
				t.Fatalf("promised %v of %d, with %d said to be free", sums, a.Capacity, a.Limits[0].Free())
			}
		}
	})
}

func TestFewerLargerPodsGetTheirGuaranteeInAnOverdraft(t *testing.T) {
	draining := entry(of(4, 10), of(10, 4), 4, 4, 4, 4, 4, 4, 4, 4)
	settled(50, draining, entry(of(10, 4), of(10, 4)))
	drained := entry(of(4, 10), draining.Guarantee, 4, 4, 4)
	settled(50, drained, entry(of(10, 4), of(10, 4)))
	if draining.Guarantee != of(10, 4) || drained.Guarantee != of(4, 10) {
		t.Errorf("has %v while its pods drain and then %v, want 10 × 4 and then 4 × 10", draining.Guarantee, drained.Guarantee)
	}
}
