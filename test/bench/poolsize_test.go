package bench

import (
	"fmt"
	"regexp"
	"runtime"
	"strconv"
	"testing"

	"github.com/poolbudget/poolbudget/test/harness"
	"github.com/poolbudget/poolbudget/test/harness/pgtest"
)

// BenchmarkPoolSize runs pgbench's TPC-B-like script with a small pool and a large one, in turn.
func BenchmarkPoolSize(b *testing.B) {
	db := pgtest.Start(b, pgtest.Options{Settings: map[string]string{"max_connections": "110", "shared_buffers": "512MB"}})
	pgbench := func(args ...string) string {
		output, err := harness.Output(harness.Command(db.Program("pgbench"), append(args, db.URL(pgtest.Superuser))...))
		harness.Must(b, err)
		return output
	}
	figure := func(output, name string) float64 {
		value, err := strconv.ParseFloat(regexp.MustCompile(name + ` = ([\d.]+)`).FindStringSubmatch(output)[1], 64)
		harness.Must(b, err)
		return value
	}
	// A branch for each client, so that the large pool does not lose merely by waiting for row locks.
	pgbench("--initialize", "--quiet", "--scale=100")

	sizes := []int{2 * runtime.NumCPU(), 100}
	rates, latencies := map[int][]float64{}, map[int][]float64{}
	for range 3 {
		for _, size := range sizes {
			output := pgbench("--client", strconv.Itoa(size), "--time=8", "--protocol=prepared", "--no-vacuum")
			rates[size], latencies[size] = append(rates[size], figure(output, "tps")), append(latencies[size], figure(output, "latency average"))
		}
	}
	results := newTable(b, "Connections", "Transactions a second", "Time in the database")
	for _, size := range sizes {
		results.row(strconv.Itoa(size), fmt.Sprintf("%.0f", median(rates[size])), fmt.Sprintf("%.1f ms", median(latencies[size])))
	}
	small, large := sizes[0], sizes[1]
	results.row("Small to large", ratio(median(rates[small]), median(rates[large])), ratio(median(latencies[small]), median(latencies[large])))
}
