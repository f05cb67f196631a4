package pgbouncer

import (
	"strings"
	"testing"
	"time"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
)

func TestParseVersion(t *testing.T) {
	for text, want := range map[string]Version{
		"1.24": {1, 24}, "1.23.1": {1, 23}, "PgBouncer 1.18.0": {1, 18}, "PgBouncer 2.0-dev": {2, 0},
		"": {}, "1": {}, "latest": {}, "PostgreSQL 18.1": {}, "1.2345": {},
	} {
		if got, err := ParseVersion(text); got != want || (err == nil) != (want != Version{}) {
			t.Errorf("ParseVersion(%q) = %v, %v; want %v", text, got, err, want)
		}
	}
	if !(Version{2, 0}).AtLeast(Version{1, 25}) || (Version{1, 9}).AtLeast(Version{1, 23}) {
		t.Error("versions must compare by number, the major first")
	}
}

func TestCheckPooler(t *testing.T) {
	minute := &v1alpha1.Duration{Duration: time.Minute}
	for name, test := range map[string]struct {
		version, configMap, user string
		idle                     *v1alpha1.Duration
		want                     string
	}{
		"bare name":             {version: "1.23", configMap: "limits", user: "App_1.ro-*"},
		"quoted name":           {version: "1.25", configMap: "limits", user: "svc@project"},
		"counted old version":   {version: "1.18", user: "o'brien@example"},
		"counted, no version":   {user: "api"},
		"timeout":               {version: "1.24", configMap: "limits", user: "api", idle: minute},
		"timeout too early":     {version: "1.23", configMap: "limits", user: "api", idle: minute, want: "needs PgBouncer 1.24"},
		"old version":           {version: "1.22.1", configMap: "limits", user: "api", want: "configMap needs 1.23 or later"},
		"no version":            {configMap: "limits", user: "api", want: "version: "},
		"bad ConfigMap name":    {version: "1.24", configMap: "Limits/x", user: "api", want: "configMap: "},
		"quoted name too early": {version: "1.24", configMap: "limits", user: "svc@project", want: "other names need 1.25"},
		"single quote":          {version: "1.25", configMap: "limits", user: "o'brien", want: "single quote"},
		"line break":            {version: "1.25", configMap: "limits", user: "api\n[pgbouncer]", want: "line break"},
		"trailing line break":   {version: "1.25", configMap: "limits", user: "api\n", want: "line break"},
		"counted line break":    {user: "api\r", want: "line break"},
		"include":               {version: "1.25", configMap: "limits", user: "%include other.ini", want: "%include"},
		"too many bytes":        {user: strings.Repeat("é", 32), want: "64 bytes"},
		"the revision's name":   {user: revisionUser, want: "is taken"},
	} {
		t.Run(name, func(t *testing.T) {
			err := CheckPooler(v1alpha1.Pooler{Name: "main", Version: test.version, ConfigMap: test.configMap,
				Users: []v1alpha1.PoolerUser{{Name: test.user, IdleTransactionTimeout: test.idle}}})
			switch {
			case test.want == "" && err != nil:
				t.Fatalf("rejected: %v", err)
			case test.want == "":
			case err == nil:
				t.Fatal("accepted")
			case !strings.HasPrefix(err.Error(), `pooler "main": `) || !strings.Contains(err.Error(), test.want) ||
				strings.ContainsAny(err.Error(), "\r\n"):
				t.Fatalf("got %q, want one line that names the pooler and says %q", err, test.want)
			}
		})
	}
}
