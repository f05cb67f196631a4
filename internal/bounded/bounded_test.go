package bounded_test

import (
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/poolbudget/poolbudget/internal/bounded"
)

func TestTextKeepsBothEndsWithinItsLength(t *testing.T) {
	if got := bounded.Text("Pod a/b: "+strings.Repeat("x", 999)+": delete it", 25); got != "Pod a/b: x …  delete it" {
		t.Errorf("got %q", got)
	}
	rapid.Check(t, func(t *rapid.T) {
		text, most := string(rapid.SliceOf(rapid.Byte()).Draw(t, "text")), rapid.IntRange(5, 40).Draw(t, "most")
		if got := bounded.Text(text, most); len(got) > most || !utf8.ValidString(got) {
			t.Fatalf("got %q", got)
		}
	})
}

func TestNamesAreShortPlainAndDistinct(t *testing.T) {
	long := strings.Repeat("n", 400_000)
	seen := map[string]bool{}
	for name, kept := range map[string]bool{"api-7d9f6": true, "Rollout.example.io": true, long: false, long + "x": false, "a\x00<b": false, "a<b": false} {
		got := bounded.Name(name)
		if (got == name) != kept || len(got) > 253 || strings.ContainsAny(got, "\x00<") || seen[got] {
			t.Errorf("%.20q becomes %q", name, got)
		}
		seen[got] = true
	}
}
