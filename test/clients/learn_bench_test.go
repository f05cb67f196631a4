package clients

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/poolbudget/poolbudget/test/harness/pgtest"
)

var (
	seed     = flag.Uint64("seed", 1, "The seed that BenchmarkLearning draws its loads from.")
	interval = flag.Duration("interval", readingEvery, "The time between BenchmarkLearning's readings. The loads stay the same.")
)

// Time runs ten times as fast as under the operator, which reads every 5 s. Polls keep the operator's own pace.
const (
	readingEvery = 500 * time.Millisecond
	loadLength   = 40 * readingEvery
	healthCheck  = 12 * readingEvery
	largePool    = 50
)

// request is one that is sent at a time, or when the one before it in its lane has been answered.
type request struct{ at, query, pause time.Duration }

// load draws lanes of requests. Its level is the same for every draw in a run.
type load struct {
	name string
	draw func(r *rand.Rand, level int) [][]request
}

func between(r *rand.Rand, least, most int) time.Duration {
	return time.Duration(least+r.IntN(most-least+1)) * time.Millisecond
}

// steady keeps so many lanes nearly always busy. With a pause, half of each hold is spent outside the server.
func steady(r *rand.Rand, lanes int, pause bool) [][]request {
	all := make([][]request, lanes)
	for lane := range all {
		for at := between(r, 0, 200); at < loadLength; {
			next := request{at: at, query: between(r, 100, 300)}
			if at += next.query + between(r, 10, 60); pause {
				next.query, next.pause = next.query/2, next.query/2
			}
			all[lane] = append(all[lane], next)
		}
	}
	return all
}

// bursty adds bursts, each far shorter than the time between readings, to two steady lanes.
func bursty(r *rand.Rand, level, leastGap, mostGap int) [][]request {
	bursts := make([][]request, level)
	for at := between(r, leastGap, mostGap); at < loadLength; at += between(r, leastGap, mostGap) {
		for lane := range bursts {
			bursts[lane] = append(bursts[lane], request{at: at + between(r, 0, 20), query: between(r, 150, 250)})
		}
	}
	return append(bursts, steady(r, 2, false)...)
}

var loads = []load{
	{"steady", func(r *rand.Rand, level int) [][]request { return steady(r, level, false) }},
	{"steady, half borrowed but idle", func(r *rand.Rand, level int) [][]request { return steady(r, level, true) }},
	{"random arrivals", func(r *rand.Rand, level int) (lanes [][]request) {
		for at := time.Duration(0); at < loadLength; at += time.Duration(r.ExpFloat64() * float64(400*time.Millisecond) / float64(level)) {
			lanes = append(lanes, []request{{at: at, query: between(r, 100, 300)}})
		}
		return lanes
	}},
	{"bursts", func(r *rand.Rand, level int) [][]request { return bursty(r, level, 1000, 3000) }},
	{"one burst", func(r *rand.Rand, level int) [][]request { return bursty(r, level, 11000, 15000) }},
}

// outcome is the most requests that were in flight at once, and the 99th percentile of their times.
type outcome struct {
	atOnce int
	p99    time.Duration
}

// play sends the same load to every service at once, so that the machine's noise is the same for all.
func play(b *testing.B, services []*service, lanes [][]request) []outcome {
	outcomes, times := make([]outcome, len(services)), make([][]time.Duration, len(services))
	inFlight, began := make([]int, len(services)), time.Now()
	var mutex sync.Mutex
	var senders sync.WaitGroup
	for i, s := range services {
		for _, lane := range lanes {
			senders.Go(func() {
				for _, next := range lane {
					time.Sleep(time.Until(began.Add(next.at)))
					mutex.Lock()
					inFlight[i]++
					outcomes[i].atOnce = max(outcomes[i].atOnce, inFlight[i])
					mutex.Unlock()
					sent := time.Now()
					if err := s.request(fmt.Sprintf("SELECT pg_sleep(%g)", next.query.Seconds()), next.pause); err != nil {
						b.Error(err)
					}
					mutex.Lock()
					inFlight[i]--
					times[i] = append(times[i], time.Since(sent))
					mutex.Unlock()
				}
			})
		}
	}
	senders.Wait()
	for i := range outcomes {
		slices.Sort(times[i])
		outcomes[i].p99 = times[i][len(times[i])*99/100]
	}
	return outcomes
}

func within(proposed, truth int) bool { return truth <= proposed && 2*proposed <= 3*truth+2 }

// BenchmarkLearning learns each min on a pool of 50, and then sends another draw of the load to new pools of both sizes.
func BenchmarkLearning(b *testing.B) {
	for number, load := range loads {
		b.Run(load.name, func(b *testing.B) {
			r := rand.New(rand.NewPCG(*seed, uint64(number)))
			level := 3 + r.IntN(12)
			server := pgtest.Start(b, pgtest.Options{Settings: map[string]string{"max_connections": "700"}})
			var truths []outcome
			proposed := map[kind]int{}
			b.Run("learn", func(b *testing.B) {
				services := startServices(b, server, healthCheck, func(kind) int { return largePool })
				learner, played := newLearner(b, server, services), make(chan []outcome)
				go func() { played <- play(b, services, load.draw(r, level)) }()
				truths = learner.follow(*interval, played)
				for _, s := range services {
					proposed[s.kind] = learner.min(s, largePool)
				}
			})

			large := startServices(b, server, healthCheck, func(kind) int { return largePool })
			small := startServices(b, server, healthCheck, func(k kind) int { return proposed[k] })
			outcomes := play(b, slices.Concat(large, small), load.draw(r, level))
			fmt.Printf("\n| %s | At once | min | From 1× to 1.5× + 1 | p99 at min, to that at 50 |\n|---|---|---|---|---|\n", load.name)
			for i, s := range large {
				fmt.Printf("| %s | %d | %d | %t | %.2f× |\n", s, truths[i].atOnce, proposed[s.kind], within(proposed[s.kind], truths[i].atOnce),
					float64(outcomes[len(large)+i].p99)/float64(outcomes[i].p99))
			}
		})
	}
}
