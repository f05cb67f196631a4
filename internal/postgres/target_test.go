package postgres

import (
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func parse(text string) (Target, error) {
	return ParseSecret(map[string][]byte{"uri": []byte(text)}, "uri")
}

func TestSpellingsOfOneTarget(t *testing.T) {
	for _, text := range []string{
		"postgres://monitor:p%40ss%20w'+d@db.example:6543/orders",
		"\ufeffPostgreSQL://monitor:p@ss%20w'+d@db.example:6543/orders?application_name=x&connect_timeout=3\r\n",
		"postgresql://db.example/orders?port=6543&user=monitor&password=p@ss%20w'+d",
		`host=db.example port = 6543 dbname=orders user=monitor password='p@ss w\'+d'`,
		"host=db.example\r\nport='6543'\r\ndbname=orders\r\nuser=monitor\r\npassword=p@ss\\ w'+d\r\n",
	} {
		target, err := parse(text)
		if err != nil {
			t.Errorf("%q: %v", text, err)
			continue
		}
		c := target.config
		if got := fmt.Sprintln(c.Host, c.Port, c.Database, c.User, c.Password); got != "db.example 6543 orders monitor p@ss w'+d\n" {
			t.Errorf("%q gave %s", text, got)
		}
	}
}

func TestSeveralHosts(t *testing.T) {
	target, err := parse("postgres://monitor@a.example:1,b.example:2/orders?sslmode=disable&target_session_attrs=primary")
	if err != nil {
		t.Fatal(err)
	}
	if c := target.config; c.Host != "a.example" || len(c.Fallbacks) != 1 || c.Fallbacks[0].Port != 2 || c.ValidateConnect == nil {
		t.Errorf("got %+v", c)
	}
}

func TestRefusalsNameTheCauseAndQuoteNothing(t *testing.T) {
	const base = "postgres://monitor:hunter2@db.example/orders"
	refusals := map[string]string{
		"":                                     "must name a host and a user",
		"hunter2":                              "neither a postgres:// URI",
		"jdbc:" + base:                         "neither a postgres:// URI",
		"postgres://u:1/hunter2@db/orders":     "percent-encode",
		"postgres://u:a@b/hunter2@db/orders":   "percent-encode",
		"postgres://u:hunter2%zz@db/orders":    "percent-encode",
		"postgres://u:1#hunter2@db/orders":     "percent-encode",
		"host=db user=u password='hunter2":     "neither a postgres:// URI",
		"host=db user=u password=a hunter2=b":  "a keyword other than",
		"host=db user=u password= port=5432":   "neither a postgres:// URI",
		"host=db password=hunter2":             "must name a host and a user",
		"host=/run/example user=u":             "Unix sockets are not used",
		"host=db,,other user=u":                "DNS name",
		base + "?host=%2Frun%2Fexample":        "Unix sockets are not used",
		base + "?port=hunter2":                 "port must be",
		base + "?sslmode=hunter2":              "sslmode must be one of",
		base + "?require_auth=hunter2":         "require_auth is not valid",
		base + "?options=-c%20role%3Dhunter2":  "a keyword other than",
		base + strings.Repeat("hunter2", 3000): "longer than",
	}
	for _, keyword := range fileKeywords {
		refusals[base+"?"+keyword+"=/hunter2"] = keyword + " names a file"
		refusals["host=db user=u "+keyword+"=/hunter2"] = keyword + " names a file"
	}
	for text, want := range refusals {
		if _, err := parse(text); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%.80q: got %v, want %q", text, err, want)
		}
	}
}

func TestTheEnvironmentAndHomeAreNotUsed(t *testing.T) {
	home := t.TempDir()
	if err := os.Mkdir(filepath.Join(home, ".postgresql"), 0o700); err != nil {
		t.Fatal(err)
	}
	// As a certificate this text is an error, so a read of any of them shows.
	for _, name := range []string{".pgpass", ".postgresql/root.crt", ".postgresql/postgresql.crt", ".postgresql/postgresql.key"} {
		if err := os.WriteFile(filepath.Join(home, name), []byte("*:*:*:*:borrowed\n"), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	t.Setenv("HOME", home)
	for name := range strings.FieldsSeq(`PGHOST PGPORT PGDATABASE PGUSER PGPASSWORD PGAPPNAME PGCONNECT_TIMEOUT PGSSLMODE PGSSLKEY
		PGSSLCERT PGSSLCERTMODE PGSSLSNI PGSSLROOTCERT PGSSLPASSWORD PGSSLNEGOTIATION PGTARGETSESSIONATTRS PGTZ PGOPTIONS
		PGMINPROTOCOLVERSION PGMAXPROTOCOLVERSION PGCHANNELBINDING PGREQUIREAUTH`) {
		t.Setenv(name, "borrowed")
	}
	t.Setenv("PGPASSFILE", filepath.Join(home, ".pgpass"))
	target, err := parse("postgres://monitor@db.example")
	if err != nil {
		t.Fatal(err)
	}
	if config := fmt.Sprintf("%+v", target.config.Config); strings.Contains(config, "borrowed") {
		t.Errorf("the configuration is %s", config)
	}
	t.Setenv("PGSERVICE", "borrowed")
	if _, err := parse("postgres://monitor@db.example"); err == nil || !strings.Contains(err.Error(), "PGSERVICE") {
		t.Errorf("with PGSERVICE: got %v", err)
	}
}

func TestValuesStayValues(t *testing.T) {
	piece := rapid.SampledFrom([]string{"'", `\`, " ", "=", "é", "\n", "@", "/", "%", "a", " passfile=", " host=other"})
	rapid.Check(t, func(t *rapid.T) {
		password := strings.Join(rapid.SliceOf(piece).Draw(t, "password"), "")
		uri := url.URL{Scheme: "postgres", User: url.UserPassword("monitor", password), Host: "db.example"}
		target, err := parse(uri.String())
		if err != nil || target.config.Password != password || target.config.Host != "db.example" {
			t.Fatalf("%s gave %+v, %v", &uri, target.config, err)
		}
	})
}
