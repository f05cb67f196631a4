package main

import (
	"fmt"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"github.com/poolbudget/poolbudget/internal/cli"
)

const (
	// collectAt and mostInAll leave the rest of 1 GiB to the program's code, and to what is allocated between two looks.
	collectAt, mostInAll = 880 << 20, 960 << 20
	// Past mostLive, Go would do little else than collect.
	mostLive = 700 << 20
)

// limitMemory keeps the plugin within 1 GiB, unless GOMEMLIMIT says otherwise. Go's own limit is
// soft, and one on the input's size cannot do it: three bytes of YAML make a container, which takes 400.
func limitMemory() {
	if os.Getenv("GOMEMLIMIT") != "" {
		return
	}
	debug.SetMemoryLimit(collectAt)
	go func() {
		samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
		for range time.Tick(10 * time.Millisecond) {
			metrics.Read(samples)
			live, total, released := samples[0].Value.Uint64(), samples[1].Value.Uint64(), samples[2].Value.Uint64()
			if live > mostLive || total-released > mostInAll {
				fmt.Fprintln(os.Stderr, "error: the objects take more than 1 GiB of memory: give fewer at once, or allow more, as with GOMEMLIMIT=4GiB")
				os.Exit(cli.ExitError)
			}
		}
	}()
}
