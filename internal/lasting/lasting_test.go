package lasting_test

import (
	"testing"
	"time"

	"github.com/poolbudget/poolbudget/internal/lasting"
)

// Each character is one second's reading: a value, or a dot for none.
func TestSet(t *testing.T) {
	const second = time.Second
	for name, test := range map[string]struct {
		policy       lasting.Policy
		seen, raised string
	}{
		"no policy follows":     {lasting.Policy{}, "ab.c.", "ab.c."},
		"raised once it lasts":  {lasting.Policy{Raise: 2 * second}, "abcd.", "..cd."},
		"a gap starts it again": {lasting.Policy{Raise: 2 * second, Clear: 9 * second}, "ab.cd.efg", "........g"},
		"outlives a short gap":  {lasting.Policy{Clear: 3 * second}, "a..b....", "aaabbb.."},
		"refreshed slowly":      {lasting.Policy{Refresh: 3 * second}, "abcdefg", "aaadddg"},
		"never refreshed":       {lasting.Policy{Refresh: lasting.Never}, "abc.d", "aaa.d"},
	} {
		t.Run(name, func(t *testing.T) {
			var set lasting.Set[int, rune]
			var got []rune
			for i, value := range test.seen {
				now := time.Unix(int64(i), 0)
				if value != '.' {
					set.See(now, 1, value, test.policy)
				}
				shown := '.'
				if raised, found := set.Settle(now)[1]; found {
					shown = raised.Value
				}
				got = append(got, shown)
			}
			if string(got) != test.raised {
				t.Errorf("%s raised %s, want %s", test.seen, string(got), test.raised)
			}
		})
	}
}
