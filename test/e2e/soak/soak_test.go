// Package soak runs random deploys, scales, steps, switches of policy and operator failures against the real node: see make soak.
package soak

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/poolbudget/poolbudget/test/harness"
	"github.com/poolbudget/poolbudget/test/harness/kube"
	"github.com/poolbudget/poolbudget/test/harness/node"
	"github.com/poolbudget/poolbudget/test/harness/pgtest"
)

var (
	duration = flag.Duration("duration", time.Minute, "How long to go on starting rounds.")
	seed     = flag.Uint64("seed", 0, "Repeats the steps of an earlier run; 0 picks one.")
)

// slots is what the server, and so the budget, has for applications.
const slots = 57

// soak is one run. Its steps depend on the seed alone, never on what the cluster answers.
type soak struct {
	*kube.Scope
	node   *node.Node
	db     *pgtest.Postgres
	random *rand.Rand
	start  time.Time
	apps   map[string]app
	shared bool

	counts                    map[string]int
	mostConnections, mostLent int
	longestRound              time.Duration
}

func TestSoak(t *testing.T) {
	cluster, err := node.Connect()
	harness.Must(t, err)
	harness.Must(t, cluster.InstallChart())
	*seed = cmp.Or(*seed, rand.Uint64N(1e9)+1)
	t.Logf("seed %d", *seed)
	s := &soak{
		db:    pgtest.Start(t, pgtest.Options{Settings: map[string]string{"max_connections": fmt.Sprint(slots + 3)}}),
		Scope: cluster.Scope(t), node: cluster, random: rand.New(rand.NewPCG(*seed, 0)),
		start: time.Now(), apps: map[string]app{}, counts: map[string]int{},
	}
	s.ApplyBudget(fmt.Sprint("maxConnections: ", slots+3))
	s.switchPolicy()
	history := s.Follow()
	defer s.report(history)

	for time.Since(s.start) < *duration {
		for range 3 + s.random.IntN(5) {
			s.step()
			s.pause(time.Duration(s.random.IntN(3000)) * time.Millisecond)
		}
		s.settle()
		s.counts["rounds"]++
		seen := history.Extremes()
		harness.Must(t, harness.Equal("refused connections", s.db.Refusals(), 0))
		kube.AtMost(t, "connections granted at once", seen.MostGranted, slots)
		kube.AtMost(t, "evictions at once", seen.MostEvicted, 1)
	}
}

func (s *soak) note(kind, format string, args ...any) {
	s.T.Helper()
	s.counts[kind]++
	s.T.Logf("%6s  %s", time.Since(s.start).Round(time.Second), fmt.Sprintf(format, args...))
}

func (s *soak) countConnections() {
	s.mostConnections = max(s.mostConnections, s.db.Connections(pgtest.App))
	// Whichever replica leads, and is not being killed, has the gauge.
	ctx, cancel := context.WithTimeout(s.T.Context(), time.Second)
	defer cancel()
	leader, _ := s.node.Leader(ctx)
	metrics, _ := s.node.Clientset.CoreV1().Pods(kube.OperatorNamespace).ProxyGet("http", leader, "8080", "/metrics", nil).DoRaw(ctx)
	if match := lentGauge.FindSubmatch(metrics); match != nil {
		lent, _ := strconv.Atoi(string(match[1]))
		s.mostLent = max(s.mostLent, lent)
	}
}

var lentGauge = regexp.MustCompile(`(?m)^poolbudget_lent_connections\{.*\} (\d+)$`)

// pause lets the next step fall into the middle of this one.
func (s *soak) pause(length time.Duration) {
	for end := time.Now().Add(length); time.Now().Before(end); time.Sleep(250 * time.Millisecond) {
		s.countConnections()
	}
}

func (s *soak) report(history *kube.History) {
	seen := history.Extremes()
	var longestWait time.Duration
	for _, wait := range seen.LongestWait {
		longestWait = max(longestWait, wait)
	}
	line := func(what string, value any) { fmt.Printf("%-36s %v\n", what, value) }
	line("seed", *seed)
	line("time", time.Since(s.start).Round(time.Second))
	for _, kind := range slices.Sorted(maps.Keys(s.counts)) {
		line(kind, s.counts[kind])
	}
	line("evictions", len(seen.Evicted))
	line("refused connections", s.db.Refusals())
	line("most connections seen", fmt.Sprintf("%d of %d", s.mostConnections, slots))
	line("most connections granted", fmt.Sprintf("%d of %d", seen.MostGranted, slots))
	line("most connections on loan", s.mostLent)
	line("longest wait of a pod at the gate", longestWait.Round(100*time.Millisecond))
	line("longest wait for a round's rollouts", s.longestRound.Round(time.Second))
}
