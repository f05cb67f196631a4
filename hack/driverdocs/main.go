// Command driverdocs rewrites the tables at the end of the drivers' manual page from the driver table.
package main

import (
	"fmt"
	"log"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/driver"
)

const (
	page   = "docs/drivers.md"
	marker = "<!-- The rest is written by \"make generate\", from internal/driver. -->\n"
)

func main() {
	old, err := os.ReadFile(page)
	if err != nil {
		log.Fatal(err)
	}
	prose, _, found := strings.Cut(string(old), marker)
	if !found {
		log.Fatalf("%s lacks the line %s", page, marker)
	}
	if err := os.WriteFile(page, []byte(prose+marker+tables()), 0o644); err != nil {
		log.Fatal(err)
	}
}

// example is the timeouts that the page names.
var example = &v1alpha1.Timeouts{
	Acquire:       &v1alpha1.Duration{Duration: 2 * time.Second},
	NetworkIdle:   &v1alpha1.Duration{Duration: 15 * time.Minute},
	LeakDetection: &v1alpha1.Duration{Duration: 20 * time.Second},
}

func tables() string {
	presets := []string{"\n## Presets\n\n\"Run\" says what the tests run against PostgreSQL, here and in the last table. The other entries follow the libraries' sources and manuals.\n\n",
		header("`driver`", "Library", "Size", "Follows the size", "Run", "Notes")}
	timeouts := []string{"\n## What timeouts add\n\nWith `timeouts: {acquire: 2s, networkIdle: 15m, leakDetection: 20s}` on the budget:\n\n",
		header("`driver`", "Settings")}
	manual := []string{"\n## Libraries that read no variable\n\nNaming one of these as `driver` is rejected. Give the pool this `env`, and the program this line.\n\n",
		header("Name", "Library", "`env`", "Code", "Run")}
	for _, d := range driver.All() {
		tested := "No"
		if d.Tested != "" {
			tested = "**Yes**: " + d.Tested
		}
		if d.Manual != nil {
			manual = append(manual, row(code(d.Name), d.Title, code(d.Manual.Env), code(d.Manual.Code), tested))
			continue
		}
		size := code(d.Settings[0].Key)
		if d.Syntax != driver.Variables {
			size += " in the connection string"
		}
		if d.Smallest > 1 {
			size += fmt.Sprintf(", at least %d", d.Smallest)
		}
		var minimums, added []string
		for _, s := range d.Settings {
			switch timeout := s.Injected(example); {
			case timeout > 0:
				added = append(added, code(s.Key+"="+s.Unit.Format(timeout)))
			case s.Purpose == driver.Minimum && s.Always:
				minimums = append(minimums, code(s.Key))
			case s.Purpose == driver.Minimum:
				added = append(added, code(s.Key+"=$(SIZE)"))
			}
		}
		presets = append(presets, row(code(d.Name), d.Title, size, strings.Join(minimums, "<br>"), tested, d.Note))
		if len(added) > 0 {
			timeouts = append(timeouts, row(code(d.Name), strings.Join(added, "<br>")))
		}
	}
	return strings.Join(slices.Concat(presets, timeouts, manual), "")
}

func code(text string) string { return "`" + text + "`" }

func row(cells ...string) string { return "| " + strings.Join(cells, " | ") + " |\n" }

func header(cells ...string) string {
	return row(cells...) + strings.Repeat("|---", len(cells)) + "|\n"
}
