// Package bench measures the operator against a baseline taken in the same run.
// It holds only benchmarks, each of which runs once: see "make bench".
package bench

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/poolbudget/poolbudget/test/harness"
)

// table collects one benchmark's rows, and prints and saves them as Markdown when it ends.
type table struct{ lines []string }

func newTable(b *testing.B, columns ...string) *table {
	t := &table{}
	t.row(columns...)
	t.row(slices.Repeat([]string{"---"}, len(columns))...)
	b.Cleanup(func() {
		text := strings.Join(t.lines, "\n") + "\n"
		fmt.Printf("\n%s\n%s\n", b.Name(), text)
		save(b, strings.ReplaceAll(strings.TrimPrefix(b.Name(), "Benchmark"), "/", "-")+".md", text)
	})
	return t
}

func (t *table) row(cells ...string) { t.lines = append(t.lines, "| "+strings.Join(cells, " | ")+" |") }

func save(b *testing.B, name, text string) {
	harness.Must(b, os.MkdirAll(harness.Path("dist/bench"), 0o755))
	harness.Must(b, os.WriteFile(harness.Path("dist/bench", strings.ToLower(name)), []byte(text), 0o644))
}

func median(values []float64) float64 {
	return slices.Sorted(slices.Values(values))[len(values)/2]
}

func ratio(of, to float64) string { return fmt.Sprintf("%.2f×", of/to) }
