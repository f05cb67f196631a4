package ledger_test

import (
	"testing"

	"pgregory.net/rapid"

	"github.com/poolbudget/poolbudget/internal/ledger"
)

// drains makes the entry's leaving pods ones that a loan can be made against.
func drains(e *ledger.Entry) {
	for i := range e.Pods {
		e.Pods[i].Draining = e.Pods[i].Leaving
	}
}

func TestLoans(t *testing.T) {
	two, four := of(2, 5), of(4, 5)
	rolling := func(pods ...int) *ledger.Entry { return with(entry(two, two, pods...), drains) }
	waiting := func(e *ledger.Entry) { e.Waiting = 3 }
	for name, test := range map[string]struct {
		account *ledger.Account
		want    int
		refusal ledger.Refusal
	}{
		"a quarter of what is idle":         {settled(30, rolling(5, -5), entry(four, four)), 5, ledger.Offered},
		"half of it":                        {settled(30, rolling(5, -5, -5), entry(four, four)), 5, ledger.Offered},
		"no more":                           {settled(30, rolling(5, -5, -5, -5), entry(four, four)), 0, ledger.NoSpare},
		"not for a pod that stays":          {settled(30, rolling(5, 5), entry(four, four)), 0, ledger.NoSpare},
		"not against a long drain":          {settled(30, entry(two, two, 5, -5), entry(four, four)), 0, ledger.NoSpare},
		"not the places of pods that wait":  {settled(30, rolling(5, -5), with(entry(four, four), waiting)), 0, ledger.NoSpare},
		"not while a guarantee lacks room":  {settled(34, rolling(5, -5), entry(four, four, 9), entry(of(1, 4), guarantee{})), 0, ledger.NoSpare},
		"only what is idle in its quota":    {settled(99, with(rolling(5, -5, -5, -5), inQuota), entry(four, four)), 0, ledger.NoSpareInQuota},
		"a lender starts in the other half": {settled(30, entry(four, four, 5), rolling(5, 5, -5, -5)), 5, ledger.Offered},
		"and then waits for the drain":      {settled(30, entry(four, four, 5, 5), rolling(5, 5, -5, -5)), 0, ledger.OnLoan},
	} {
		if got, refusal := test.account.Offer(test.account.Entries[0], ledger.Ask{Least: 5, Floor: 5, Wish: 5}); got != test.want || refusal != test.refusal {
			t.Errorf("%s: got %d and refusal %d, want %d and %d", name, got, refusal, test.want, test.refusal)
		}
	}
}

func TestALoanIsNoOverdraft(t *testing.T) {
	limit := settled(30, entry(of(4, 5), of(4, 5)), with(entry(of(2, 5), of(2, 5), 5, 5, -5, -5), drains)).Limits[0]
	if limit.Lent() != 10 || limit.Overdrawn() || limit.Short() {
		t.Errorf("%d are lent; overdrawn %t, short %t", limit.Lent(), limit.Overdrawn(), limit.Short())
	}
}

// However pods start and drain, the live ones fit, and once the draining ones have gone every guarantee can be used in full.
func TestNoLoanOutlastsTheDrain(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		capacity, all := rapid.IntRange(0, 10).Draw(t, "spare"), []*ledger.Entry{}
		for range rapid.IntRange(2, 4).Draw(t, "workloads") {
			g := of(rapid.IntRange(1, 5).Draw(t, "pods"), rapid.IntRange(1, 6).Draw(t, "connections"))
			capacity, all = capacity+g.Cost(), append(all, with(entry(g, g), func(e *ledger.Entry) { e.Planned += rapid.IntRange(0, 3).Draw(t, "growth") }))
		}
		for range 40 {
			a, e := settled(capacity, all...), rapid.SampledFrom(all).Draw(t, "workload")
			if len(e.Pods) > 0 && rapid.IntRange(0, 2).Draw(t, "action") == 0 {
				pod := &e.Pods[rapid.IntRange(0, len(e.Pods)-1).Draw(t, "pod")]
				pod.Leaving, pod.Draining = true, true
			} else if cost, refusal := a.Offer(e, ledger.Ask{Least: e.Floor.Connections, Floor: e.Floor.Connections, Wish: e.Planned, Pressing: rapid.Bool().Draw(t, "pressing")}); refusal == ledger.Offered {
				a.Take(e, cost)
			}
			held, afterDrain := 0, 0
			for _, e := range all {
				held, afterDrain = held+e.Held(), afterDrain+e.ReservedByStaying(e.Floor)
			}
			if held > capacity || afterDrain > capacity {
				t.Fatalf("%d of %d are held, and %d reserved after the drain", held, capacity, afterDrain)
			}
		}
	})
}
