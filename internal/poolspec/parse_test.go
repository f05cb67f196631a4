package poolspec

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"
	"unicode"
)

func TestParsePoolsReadsEveryField(t *testing.T) {
	got, err := ParsePools(`
- driver: pgxpool
  min: 2
  max: 9
  variable: PG_URL
  separator: "&"
  container: app
  env: {WORKERS: $(PROCESSES), RETRIES: 03, EMPTY: ""}
  processes: 3
  overflow: 4
  overhead: 1
  weight: 5
  budget: orders.replica
  user: 'Odd "role"; --'
  via: main
  load: {requestsPerSecond: 12.5, holdTime: 20ms}
  nested: {threads: 4, connectionsPerThread: 2}
- {size: 5, reserve: batch}
`)
	want := []Pool{{
		Min: 2, Max: 9, Driver: "pgxpool", Variable: "PG_URL", Separator: "&", Container: "app",
		Env:       map[string]string{"WORKERS": "$(PROCESSES)", "RETRIES": "03", "EMPTY": ""},
		Processes: 3, Overflow: 4, Overhead: 1, Weight: 5,
		Budget: "orders.replica", User: `Odd "role"; --`, Via: "main",
		Load:   &Load{RequestsPerSecond: 12.5, HoldTime: 20 * time.Millisecond},
		Nested: &Nested{Threads: 4, ConnectionsPerThread: 2},
	}, {Min: 5, Max: 5, Fixed: true, Processes: 1, Weight: 1, Reserve: "batch"}}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Fatalf("got %+v, %v\nwant %+v", got, err, want)
	}
}

var spellings = map[string]string{
	"flow":            "- {driver: hikari, min: 4, max: 15}",
	"block":           "- driver: hikari\n  min: 4\n  max: 15\n",
	"indented":        "\n    - driver: hikari  \n      min: 4\n\n      max: 15\n\n",
	"CRLF":            "- driver: hikari\r\n  min: 4\r\n  max: 15\r\n",
	"BOM":             "\ufeff- {driver: hikari, min: 4, max: 15}",
	"comments":        "# pools\n- {driver: hikari, min: 4, max: 15} # the API's\n",
	"quoted numbers":  `- {driver: "hikari", min: "4", max: ' 15'}`,
	"leading zero":    "- {driver: hikari, min: 04, max: 015}",
	"capitals":        "- {driver: Hikari, min: 4, max: 15}",
	"empty documents": "---\n---\n- {driver: hikari, min: 4, max: 15}\n---\n# end\n",
	"JSON":            `[{"driver":"hikari","min":4,"max":15}]`,
	"JSON with tabs":  "[\n\t{\n\t\t\"driver\": \"hikari\",\n\t\t\"min\": 4,\n\t\t\"max\": 15\n\t}\n]",
}

func TestParsePoolsTakesEverySpelling(t *testing.T) {
	want := []Pool{{Driver: "hikari", Min: 4, Max: 15, Processes: 1, Weight: 1}}
	for name, annotation := range spellings {
		if got, err := ParsePools(annotation); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, %v", name, got, err)
		}
	}
}

func aliasBomb() string {
	bomb := "- &a0 {size: 1}\n"
	for i := 1; i < 30; i++ {
		bomb += fmt.Sprintf("- &a%d [%s]\n", i, strings.Repeat(fmt.Sprintf("*a%d,", i-1), 9))
	}
	return bomb
}

var refusals = []struct{ annotation, want string }{
	{"", "is empty; list at least one pool"},
	{"# nothing\n", "is empty"},
	{"{driver: hikari, size: 4}", `is a mapping, not a list; start each pool with "- "`},
	{"hikari", "is a single value, not a list"},
	{"- {size: 1}\n---\n- {size: 2}", "holds several YAML documents"},
	{"- {size: 1, separator: &}", "quote values that hold any of & ?"},
	{"- size: 1\n\tuser: a", "indent with spaces"},
	{"- min:\u00a01\n  max: 2", "holds a no-break space"},
	{"- 10", "pools[0]: is a single value, not a mapping"},
	{"- {size: 1}\n-", "pools[1]: is empty, not a mapping"},
	{"- {min: 20, max: 15}", "pools[0].min: 20 is above max 15; lower min or raise max"},
	{"- {driver: hikari}", "pools[0].size: is missing"},
	{"- {min: 4}", "pools[0].max: is missing; add the largest pool that is of use, or write size: 4"},
	{"- {max: 4}", "pools[0].min: is missing"},
	{"- {size: 4, min: 2}", "pools[0].size: cannot be combined with min; give either size, or min and max"},
	{"- {max: 9, size: 4}", "pools[0].size: cannot be combined with max"},
	{"- {size: 0}", "pools[0].size: 0 is below 1"},
	{"- {min: 0, max: 3}", "pools[0].min: 0 is below 1"},
	{"- {size: 1, processes: 0}", "pools[0].processes: 0 is below 1"},
	{"- {size: 1, overflow: -1}", "pools[0].overflow: -1 is below 0"},
	{"- {size: 1, weight: 1001}", "pools[0].weight: 1001 is above the limit of 1000"},
	{"- {size: 99999999999999999999999}", "pools[0].size: 99999999999999999999999 is above the limit of 1000000"},
	{"- {size: 1000000, processes: 1000000}", "pools[0]: one pod could open 1000000000000 connections"},
	{"- {size: 600000}\n- {size: 600000}", "pools[1]: one pod could open 1200000 connections"},
	{"- {size: 2.5}", `pools[0].size: "2.5" is not a whole number`},
	{"- {size: 0x10}", `"0x10" is not a whole number`},
	{"- {size: [1]}", "pools[0].size: is a list"},
	{"- size: 1\n  driver:", "pools[0].driver: is empty"},
	{"- size: {{ .Values.pool }}", "pools[0].size: is a mapping"},
	{"- {{ .Values.pool }}", "template that was not rendered"},
	{"- {Min: 1, max: 2}", `pools[0]: unknown field "Min"; did you mean "min"?`},
	{"- {size: 1, proceses: 2}", `did you mean "processes"?`},
	{"- {size: 1, workers: 2}", `did you mean "processes"?`},
	{"- {pool_size: 1}", `did you mean "size"?`},
	{"- {size:1}", `write "size: VALUE", with a colon and a space`},
	{"- {size: 1, colour: red}", "the fields are min, max, size, driver"},
	{"- {size: 1, size: 2}", "pools[0].size: appears twice"},
	{"- {size: 1, env: {A: x, A: y}}", "pools[0].env.A: appears twice"},
	{"- {size: 1, env: [{name: A, value: x}]}", "pools[0].env: is a list, not a mapping"},
	{"- {size: 1, env: {1ST: x}}", `pools[0].env: "1ST" is not a variable's name`},
	{"- {size: 1, env: {A=hunter2}}", `pools[0].env: "A=" is not a variable's name`},
	{"- {size: 1, env: {A: }}", "pools[0].env.A: is empty"},
	{`- {size: 1, env: {A: "\0"}}`, "pools[0].env.A: holds a NUL"},
	{"- {size: 1, variable: 'postgres://u:hunter2@db'}", "pools[0].variable: "},
	{"- {size: 1, separator: ','}", `pools[0].separator: "," is not valid: write "?"`},
	{"- {size: 1, container: App}", `pools[0].container: "App" is not valid`},
	{"- {size: 1, budget: a/b}", `pools[0].budget: "a/b" is not valid`},
	{`- {size: 1, user: "a\nb"}`, "no control characters"},
	{"- {size: 1, reserve: batch, via: main, user: a}", "pools[0].reserve: cannot be combined with via"},
	{"- {size: 1, via: main}", "pools[0].user: is missing, and via needs it"},
	{"- {size: 1, load: {holdTime: 1s}}", "pools[0].load.requestsPerSecond: is missing"},
	{"- {size: 1, load: {requestsPerSecond: 1, holdTime: 20}}", `pools[0].load.holdTime: "20" is not a time`},
	{"- {size: 1, load: {requestsPerSecond: NaN, holdTime: 1s}}", `"NaN" is not a number above 0`},
	{"- {size: 1, nested: {threads: 2, connections_per_thread: 2}}", `did you mean "connectionsPerThread"?`},
	{"- {size: &n 1, weight: *n}", `"weight" is a YAML alias, which is not supported`},
	{"- &a {size: 1}\n- *a", "pools[1]: is a YAML alias"},
	{aliasBomb(), "pools[1]: is a list"},
	{strings.Repeat("[", 8000) + strings.Repeat("]", 8000), "pools[0]: is a list"},
	{strings.Repeat("- {size: 1}\n", MaxPools+1), "lists 33 pools, above the limit of 32"},
	{"- {size: 1}" + strings.Repeat(" ", maxPoolsBytes), "above the limit of 16384"},
}

func TestParsePoolsNamesTheCauseAndTheFix(t *testing.T) {
	for _, c := range refusals {
		_, err := ParsePools(c.annotation)
		if err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%.60q:\n got %v\nwant %s", c.annotation, err, c.want)
		}
	}
}

func TestParseMaxPods(t *testing.T) {
	for text, want := range map[string]int{"1": 1, "40\r\n": 40, "1000000": maxPods} {
		if got, err := ParseCount(text); got != want || err != nil {
			t.Errorf("%q: got %d, %v", text, got, err)
		}
	}
	for text, want := range map[string]string{
		"": "not a whole number", "50%": "not a whole number", "0": "0 is below 1", "1000001": "above the limit",
	} {
		if _, err := ParseCount(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
}

func FuzzParsePools(f *testing.F) {
	for _, annotation := range spellings {
		f.Add(annotation)
	}
	for _, c := range refusals {
		if len(c.annotation) < 200 {
			f.Add(c.annotation)
		}
	}
	f.Fuzz(func(t *testing.T, annotation string) {
		pools, err := ParsePools(annotation)
		if err != nil && strings.ContainsFunc(err.Error(), unicode.IsControl) {
			t.Fatalf("control character in %q", err)
		}
		if (err == nil) != (len(pools) > 0) {
			t.Fatalf("got %+v and %v", pools, err)
		}
		for _, p := range pools {
			if p.Min < 1 || p.Min > p.Max || p.Weight < 1 || p.Processes < 1 || p.Overflow < 0 || p.Overhead < 0 ||
				p.Processes*(p.Max+p.Overflow)+p.Overhead > MaxPodConnections {
				t.Fatalf("accepted %+v", p)
			}
		}
	})
}

func BenchmarkParsePools(b *testing.B) {
	for b.Loop() {
		if _, err := ParsePools(spellings["flow"]); err != nil {
			b.Fatal(err)
		}
	}
}

func TestAPoolAndItsClaimCountTheDriversCopies(t *testing.T) {
	for entry, want := range map[string]int64{
		"driver: grafana, size: 3":               6,
		"driver: grafana, size: 3, processes: 1": 3,
		"driver: grafana, size: 1":               4,
		"driver: grafana, min: 1, max: 1":        4,
		"driver: hikari, size: 1":                1,
		"driver: hikari, size: 1, processes: 2":  2,
	} {
		pools, err := ParsePools("- {" + entry + "}")
		if err != nil {
			t.Fatal(err)
		}
		claim, _ := json.Marshal([]any{pools[0].InClaim()})
		if claimed, _ := ParsePools(string(claim)); Largest(pools) != want || Largest(claimed) != want {
			t.Errorf("%s: opens %d, and %d as %s; want %d", entry, Largest(pools), Largest(claimed), claim, want)
		}
	}
}
