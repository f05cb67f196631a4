package pgbouncer

import (
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
)

func TestRenderKeepsToWhatTheVersionReads(t *testing.T) {
	pooler := v1alpha1.Pooler{Users: []v1alpha1.PoolerUser{
		{Name: "api", IdleTransactionTimeout: &v1alpha1.Duration{Duration: 1500 * time.Millisecond}},
		{Name: "svc@batch", PoolMode: ModeSession, IdleTransactionTimeout: &v1alpha1.Duration{Duration: time.Hour}},
	}}
	limits := Limits(pooler, []v1alpha1.Share{{User: "svc@batch", Size: 2, Databases: 1}, {User: "api", Size: 5, Databases: 3}})
	for version, want := range map[Version]string{
		{1, 18}: "api = max_user_connections=15\n",
		{1, 23}: "api = pool_size=5 max_user_connections=15\n",
		{1, 24}: "api = pool_size=5 max_user_connections=15 idle_transaction_timeout=2\n",
		{1, 25}: "api = pool_size=5 max_user_connections=15 idle_transaction_timeout=2\n" +
			"'svc@batch' = pool_size=2 max_user_connections=2 pool_mode=session idle_transaction_timeout=3600\n",
	} {
		_, got, _ := strings.Cut(File{Version: version, Limits: limits, Removed: []string{"old"}, Revision: 7}.Render(), "[users]\n")
		if want += "old =\npoolbudget.revision = max_user_connections=7\n"; got != want {
			t.Errorf("%s:\n%swant:\n%s", version, got, want)
		}
	}
}

func TestNext(t *testing.T) {
	version := Version{1, 24}
	api, reports := Limit{User: "api", PoolSize: 5, Databases: 1}, Limit{User: "reports", PoolSize: 2, Databases: 1}
	first := File{}.Next(version, []Limit{api, reports})
	if again := first.Next(version, []Limit{api, reports}); again.Render() != first.Render() {
		t.Errorf("the same limits changed the file to:\n%s", again.Render())
	}
	api.PoolSize++
	without := first.Next(version, []Limit{api})
	api.PoolSize--
	if without = without.Next(version, []Limit{api}); !slices.Equal(without.Removed, []string{"reports"}) {
		t.Errorf("removed = %q, want reports kept over two changes", without.Removed)
	}
	back := without.Next(version, []Limit{api, reports})
	if len(back.Removed) > 0 || back.Revision == first.Revision {
		t.Errorf("after changing back: %+v, want nobody removed and another revision than %d", back, first.Revision)
	}
}

func TestEveryLineIsOneUserWithPositiveNumbers(t *testing.T) {
	line := regexp.MustCompile(`^([\w.*-]+|'[^'\r\n]+') =( [a-z_]+=([1-9][0-9]*|session))*$`)
	text := rapid.OneOf(rapid.String(), rapid.SampledFrom([]string{"api", "session", "a b", "x\n%include y", "a' = pool_size=0"}))
	rapid.Check(t, func(t *rapid.T) {
		name := text.Draw(t, "name")
		idle := &v1alpha1.Duration{Duration: time.Duration(rapid.Int64Range(0, 2e9).Draw(t, "idle"))}
		limits := Limits(v1alpha1.Pooler{Users: []v1alpha1.PoolerUser{{Name: name, PoolMode: text.Draw(t, "mode"), IdleTransactionTimeout: idle}}},
			[]v1alpha1.Share{{User: name, Size: rapid.Int64Range(-1, 3).Draw(t, "size"), Databases: rapid.Int64Range(0, 3).Draw(t, "databases")}})
		file := File{Removed: []string{text.Draw(t, "removed")}}.Next(Version{1, rapid.IntRange(18, 26).Draw(t, "minor")}, limits)
		_, body, _ := strings.Cut(file.Render(), "[users]\n")
		for got := range strings.SplitSeq(strings.TrimSuffix(body, "\n"), "\n") {
			if !line.MatchString(got) || strings.Contains(got, "%include") {
				t.Fatalf("bad line %q", got)
			}
		}
	})
}
