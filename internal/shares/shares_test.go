package shares_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"pgregory.net/rapid"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/pgbouncer"
	"github.com/poolbudget/poolbudget/internal/postgres"
	"github.com/poolbudget/poolbudget/internal/shares"
	"github.com/poolbudget/poolbudget/test/harness"
)

// pooler has one pod and the users a to d, who are planned at 10 each. The last has a weight of 3.
type pooler struct {
	shares.Input
	demand shares.Demand
	now    time.Time
	mode   string
}

func newPooler() *pooler {
	p := &pooler{Input: shares.Input{Pooler: &v1alpha1.Pooler{}, Pods: 1}, demand: shares.Demand{}, now: time.Unix(1e9, 0), mode: pgbouncer.ModeTransaction}
	for _, name := range []string{"a", "b", "c", "d"} {
		p.Pooler.Users = append(p.Pooler.Users, v1alpha1.PoolerUser{Name: name, Min: 2, Max: 50})
		p.Planned = append(p.Planned, v1alpha1.Share{User: name, Size: 10, Databases: 1})
	}
	p.Pooler.Users[3].Weight, p.Current = 3, p.Planned
	return p
}

// run reads the console every 2 s while each user has so many busy clients, and returns the shares and the moves.
func (p *pooler) run(seconds int, clients ...int) (sizes []int64, moves int) {
	for range seconds / 2 {
		var console pgbouncer.Snapshot
		for i, share := range p.Current {
			served := min(clients[i], int(share.Size))
			console.Pools = append(console.Pools, pgbouncer.Pool{User: share.User, Mode: p.mode, ServersActive: served, ClientsWaiting: clients[i] - served})
		}
		p.now = p.now.Add(2 * time.Second)
		p.demand.Observe(console, p.Current, p.now)
		if next := shares.Step(p.Current, p.demand.Target(p.Input), true); !slices.Equal(next, p.Current) {
			p.Current, moves = next, moves+1
		}
	}
	for _, share := range p.Current {
		sizes = append(sizes, share.Size)
	}
	return sizes, moves
}

func TestSharesFollowDemand(t *testing.T) {
	later := time.Unix(2e9, 0)
	idle := func(longest time.Duration) *shares.Server {
		return &shares.Server{At: later, Pooler: []postgres.Sessions{{Role: "a", State: postgres.IdleInTransaction, Count: 9, Longest: longest}, {Role: "a", State: postgres.Active, Count: 1}}}
	}
	for name, test := range map[string]struct {
		edit    func(*pooler)
		clients []int
		want    string
	}{
		"nobody queues":              {nil, []int{10, 1, 0, 7}, "[10 10 10 10]"},
		"one is hot":                 {nil, []int{60, 1, 1, 1}, "[34 2 2 2]"},
		"it takes only what it uses": {nil, []int{12, 1, 1, 10}, "[16 7 7 10]"},
		"two are hot":                {func(p *pooler) { p.Loan = 8 }, []int{60, 0, 0, 60}, "[11 2 2 33]"},
		"none is idle":               {nil, []int{60, 10, 10, 60}, "[10 10 10 10]"},
		"it borrows up to its max":   {func(p *pooler) { p.Loan = 100 }, []int{60, 10, 10, 10}, "[50 10 10 10]"},
		"a size stays":               {func(p *pooler) { p.Pooler.Users[1] = v1alpha1.PoolerUser{Name: "b", Size: 10} }, []int{60, 0, 0, 0}, "[26 10 2 2]"},
		"session mode":               {func(p *pooler) { p.mode, p.Loan = pgbouncer.ModeSession, 100 }, []int{60, 0, 0, 0}, "[10 10 10 10]"},
		"a busy server":              {func(p *pooler) { p.Useful, p.Server = 40, &shares.Server{At: later, ActiveElsewhere: 30} }, []int{60, 0, 0, 0}, "[10 10 10 10]"},
		"one with some room":         {func(p *pooler) { p.Useful, p.Server = 40, &shares.Server{At: later, ActiveElsewhere: 20} }, []int{60, 0, 0, 0}, "[14 8 8 10]"},
		"idle in transactions":       {func(p *pooler) { p.Server = idle(time.Second) }, []int{60, 0, 0, 0}, "[10 10 10 10]"},
		"between two statements":     {func(p *pooler) { p.Server = idle(time.Millisecond) }, []int{60, 0, 0, 0}, "[34 2 2 2]"},
		"a reading from before":      {func(p *pooler) { p.Server = &shares.Server{At: p.now} }, []int{60, 0, 0, 0}, "[10 10 10 10]"},
		"a role that cannot rise":    {func(p *pooler) { p.Held = sets.New("a") }, []int{60, 0, 0, 0}, "[10 10 10 10]"},
	} {
		t.Run(name, func(t *testing.T) {
			p := newPooler()
			if test.edit != nil {
				test.edit(p)
			}
			sizes, _ := p.run(10, test.clients...)
			harness.Must(t, harness.Equal("the shares", fmt.Sprint(sizes), test.want))
		})
	}
}

func TestANewLeaderMovesNothing(t *testing.T) {
	p := newPooler()
	p.Loan = 10
	p.run(10, 60, 1, 1, 1)
	p.demand = shares.Demand{}
	harness.Must(t, harness.Equal("the target", fmt.Sprint(p.demand.Target(p.Input)), fmt.Sprint(p.Current)))
	_, moves := p.run(60, 60, 1, 1, 1)
	harness.Must(t, harness.Equal("moves", moves, 0))
}

func TestAnyLoadKeepsToTheRoomAndComesToRest(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		p := newPooler()
		for range 5 {
			clients := rapid.SliceOfN(rapid.IntRange(0, 70), 4, 4).Draw(t, "clients")
			p.Loan = rapid.IntRange(0, 60).Draw(t, "loan")
			sizes, _ := p.run(40, clients...)
			total, starved := shares.PodCost(p.Pooler, p.Current), false
			for i, size := range sizes {
				if starved = starved || int(size) < min(50, clients[i]); int(size) < max(2, min(10, clients[i])) || size > 50 {
					t.Fatalf("%v clients get %v", clients, sizes)
				}
			}
			if _, moves := p.run(120, clients...); moves > 0 || total > 40+p.Loan || starved && total < 40+p.Loan {
				t.Fatalf("%v clients get %v with a loan of %d, and that moves %d times", clients, sizes, p.Loan, moves)
			}
		}
		if p.run(40, 0, 0, 0, 0); !slices.Equal(p.Current, p.Planned) {
			t.Fatalf("without load the shares are %v", p.Current)
		}
	})
}

func TestNoShareRisesUntilEveryFallIsConfirmed(t *testing.T) {
	of := func(a, b int64) []v1alpha1.Share {
		return []v1alpha1.Share{{User: "a", Size: a, Databases: 1}, {User: "b", Size: b, Databases: 1}}
	}
	for _, test := range []struct {
		from, want []v1alpha1.Share
		keptTo     bool
	}{{of(10, 2), of(4, 2), true}, {of(4, 2), of(4, 2), false}, {of(4, 2), of(4, 8), true}} {
		harness.Must(t, harness.Equal(fmt.Sprint("from ", test.from), fmt.Sprint(shares.Step(test.from, of(4, 8), test.keptTo)), fmt.Sprint(test.want)))
	}
}

func TestAUserWhoseLoadHasEndedKeepsOnlyItsPlannedShare(t *testing.T) {
	p := newPooler()
	p.Loan = 10
	p.run(10, 60, 0, 0, 0)
	sizes, _ := p.run(12, 0, 60, 0, 0)
	harness.Must(t, harness.Equal("the shares", fmt.Sprint(sizes), "[10 36 2 2]"))
}

func TestUsersWhoComeBackTakeTheirSharesWithinTheUsefulSize(t *testing.T) {
	p := newPooler()
	p.Loan, p.Useful, p.Pooler.Users[1].Max, p.Pooler.Users[2].Max = 100, 40, 10, 10
	p.run(10, 60, 0, 0, 0)
	sizes, _ := p.run(12, 60, 60, 60, 0)
	harness.Must(t, harness.Equal("the shares", fmt.Sprint(sizes), "[18 10 10 2]"))
}
