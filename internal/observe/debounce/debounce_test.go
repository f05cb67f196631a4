package debounce_test

import (
	"testing"
	"time"

	"github.com/poolbudget/poolbudget/internal/observe/debounce"
)

// Each character is one second's reading: a value, or a dot for none.
func TestSet(t *testing.T) {
	const second = time.Second
	for name, test := range map[string]struct {
		policy       debounce.Policy
		seen, raised string
	}{
		"no policy follows":     {debounce.Policy{}, "ab.c.", "ab.c."},
		"raised once it lasts":  {debounce.Policy{Raise: 2 * second}, "abcd.", "..cd."},
		"a gap starts it again": {debounce.Policy{Raise: 2 * second, Clear: 9 * second}, "ab.cd.efg", "........g"},
		"outlives a short gap":  {debounce.Policy{Clear: 3 * second}, "a..b....", "aaabbb.."},
		"refreshed slowly":      {debounce.Policy{Refresh: 3 * second}, "abcdefg", "aaadddg"},
		"never refreshed":       {debounce.Policy{Refresh: debounce.Never}, "abc.d", "aaa.d"},
	} {
		t.Run(name, func(t *testing.T) {
			var set debounce.Set[int, rune]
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
