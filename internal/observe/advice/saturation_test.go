package advice_test

import (
	"strings"
	"testing"
	"time"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/observe/advice"
	"github.com/poolbudget/poolbudget/internal/observe/usage"
	"github.com/poolbudget/poolbudget/internal/poolspec"
	"github.com/poolbudget/poolbudget/internal/postgres"
)

// starved is a Deployment of two pods with pools of 4, of which the first is in full use.
type starved struct {
	advice.Input
	sessions []postgres.Sessions
}

func newStarved() *starved {
	pool := poolspec.Pool{Min: 2, Max: 10, Processes: 1, User: "api", Injected: true}
	return &starved{
		Input: advice.Input{Running: []advice.Running{{
			Workload: usage.Ref{Kind: "Deployment", Namespace: "shop", Name: "api"},
			Planned:  map[int]advice.PlannedPool{0: {Pool: pool, Floor: 2, LargestFloor: 30}},
			Pods: []advice.RunningPod{
				{Name: "api-1", Addresses: []string{"10.0.0.1"}, Pools: []advice.RunningPool{{Pool: pool, Size: 4}}},
				{Name: "api-2", Addresses: []string{"10.0.0.2"}, Pools: []advice.RunningPool{{Pool: pool, Size: 4}}},
			},
		}}},
		sessions: []postgres.Sessions{{Address: "10.0.0.1", Role: "api", State: postgres.Active, Count: 4, InUse: 4}},
	}
}

func (s *starved) input() advice.Input {
	in := s.Input
	in.Server = &advice.Server{Server: postgres.Server{SeesActivity: true}, Usage: usage.Attribute(usage.Input{
		Sessions: s.sessions, Workloads: []usage.Workload{{Ref: s.Running[0].Workload, Roles: []string{"api", "reports"}, Pods: []usage.Pod{{Name: "unseen"}}}},
	})}
	return in
}

func (s *starved) pool() *advice.RunningPool { return &s.Running[0].Pods[0].Pools[0] }

func (s *starved) plan(change func(*advice.PlannedPool)) {
	planned := s.Running[0].Planned[0]
	change(&planned)
	s.Running[0].Planned[0] = planned
}

func (s *starved) use(open, inUse int) { s.sessions[0].Count, s.sessions[0].InUse = open, inUse }

func TestSaturationCausesAndFixes(t *testing.T) {
	const raise = "kubectl poolbudget raise deployment/api -n shop "
	for name, test := range map[string]struct {
		change func(*starved)
		// want is empty for no advice.
		want string
	}{
		"an idle sibling does not hide a pod": {func(*starved) {}, raise + "--min 8"},
		"one connection is free":              {func(s *starved) { s.use(4, 3) }, ""},
		"a lazy pool that can still grow":     {func(s *starved) { s.use(3, 3) }, ""},
		"overflow is room":                    {func(s *starved) { s.pool().Overflow = 2 }, ""},
		"so is another process":               {func(s *starved) { s.pool().Processes = 2 }, ""},
		"an idle listener is not":             {func(s *starved) { s.pool().Overhead = 1; s.use(5, 4) }, raise + "--min 8"},
		"a greedy pod with connections free":  {func(s *starved) { s.use(50, 10) }, ""},
		"a greedy pod in full use":            {func(s *starved) { s.use(6, 6) }, "does not keep to the size"},
		"behind NAT, half the pods":           {func(s *starved) { s.sessions[0].Address = "192.0.2.1" }, ""},
		"behind NAT, all of them":             {func(s *starved) { s.sessions[0].Address = "192.0.2.1"; s.use(8, 8) }, raise + "--min 8"},
		"a second pool, by its role": {func(s *starved) {
			reports := poolspec.Pool{Min: 2, Max: 2, Processes: 1, User: "reports", Injected: true}
			s.Running[0].Pods[0].Pools = append(s.Running[0].Pods[0].Pools, advice.RunningPool{Pool: reports, Index: 1, Size: 2})
			s.Running[0].Planned[1] = advice.PlannedPool{Pool: reports, Floor: 2, LargestFloor: 30}
			s.sessions[0].Role = "reports"
			s.use(2, 2)
		}, raise + "--pool 1 --min 4"},
		"half a second is no long hold": {func(s *starved) { s.sessions[0].TransactionAge = 490 * time.Millisecond }, raise + "--min 8"},
		"slow statements":               {func(s *starved) { s.sessions[0].TransactionAge = time.Second }, "take over a second"},
		"locks":                         {func(s *starved) { s.sessions[0].Blocked = 3 }, "wait for a lock"},
		"a busy server":                 {func(s *starved) { s.Spec.Server = &v1alpha1.Server{Cores: 2} }, "The server is busy"},
		"a server of unknown size":      {func(s *starved) { s.sessions[0].Working = 4 }, "spec.server.cores"},
		"as far as the server has room": {func(s *starved) { s.Spec.Server = &v1alpha1.Server{Cores: 6} }, raise + "--min 6"},
		"as far as the budget has room": {func(s *starved) { s.plan(func(p *advice.PlannedPool) { p.LargestFloor = 5 }) }, raise + "--min 5"},
		"a full budget":                 {func(s *starved) { s.plan(func(p *advice.PlannedPool) { p.LargestFloor = 4 }) }, "no room for a higher min"},
		"raised already":                {func(s *starved) { s.plan(func(p *advice.PlannedPool) { p.Floor = 8 }) }, "New pods get at least 8"},
		"a pool that is only counted": {func(s *starved) {
			s.plan(func(p *advice.PlannedPool) { p.Injected = false })
			s.pool().Injected, s.pool().Size, s.pool().Min, s.pool().Max = false, 0, 4, 4
		}, "enlarge it in the application"},
		"Observe": {func(s *starved) { s.Spec.Mode, s.pool().Size = v1alpha1.ModeObserve, 0 }, "enlarge it in the application"},
		"Observe, with one busy connection": {func(s *starved) {
			s.Spec.Mode, s.pool().Size, s.pool().Min = v1alpha1.ModeObserve, 0, 1
			s.use(1, 1)
		}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			s, saturation := newStarved(), advice.Saturation{Interval: time.Second}
			test.change(s)
			var got string
			for i := range 5 {
				for _, a := range saturation.Observe(time.Unix(int64(i), 0), s.input()) {
					got = a.Evidence + " " + a.Fix
				}
			}
			if !strings.Contains(got, test.want) || (got == "") != (test.want == "") ||
				strings.Contains(got, "poolbudget raise") != strings.HasPrefix(test.want, raise) || s.Spec.Mode == v1alpha1.ModeObserve && strings.Contains(got, "restart") {
				t.Errorf("got %q, want %q", got, test.want)
			}
		})
	}
}

// Each character is one reading, 5 s after the last.
func TestSaturationMustLast(t *testing.T) {
	for full, want := range map[string]string{
		"#####......": "....#####..",
		"##.###":      ".....#",
		"####..####":  "..........",
		"#.#.#.#.#.":  "..........",
	} {
		s, saturation, board := newStarved(), advice.Saturation{Interval: 5 * time.Second}, advice.Board{Lasts: 20 * time.Second}
		var got string
		for i, reading := range full {
			s.use(4, 4*strings.Count(string(reading), "#"))
			now := time.Unix(int64(5*i), 0)
			saturation.Observe(now, s.input())
			now = now.Add(time.Second) // a reading out of turn
			got += string(".#"[len(board.Update(now, saturation.Observe(now, s.input())))])
		}
		if got != want {
			t.Errorf("%s gave %s, want %s", full, got, want)
		}
	}
}
