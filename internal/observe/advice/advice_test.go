package advice_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/observe/advice"
	"github.com/poolbudget/poolbudget/internal/observe/usage"
	"github.com/poolbudget/poolbudget/internal/pgbouncer"
	"github.com/poolbudget/poolbudget/internal/poolspec"
	"github.com/poolbudget/poolbudget/internal/postgres"
)

// healthy is a busy pooler with no queue. Each rule's main case runs on real
// servers in controllers/server; these are the edges.
func healthy() advice.Input {
	owner := usage.Ref{Kind: "Deployment", Namespace: "db", Name: "pgbouncer"}
	return advice.Input{
		Spec: v1alpha1.DatabaseBudgetSpec{Server: &v1alpha1.Server{Cores: 8}},
		Pools: []advice.Pool{{Workload: usage.Ref{Kind: "Deployment", Namespace: "shop", Name: "api"}, Pods: 4,
			Pool: poolspec.Pool{Driver: "hikari", Processes: 1, User: "api", Via: "main"}, Size: 10}},
		Poolers: map[string]advice.Pooler{"main": {
			Pooler: v1alpha1.Pooler{Name: "main", Users: []v1alpha1.PoolerUser{{Name: "api"}}}, Owners: []usage.Ref{owner}, Shares: map[string]int{"api": 10},
			Consoles: []pgbouncer.PodSnapshot{{Snapshot: pgbouncer.Snapshot{
				Version: pgbouncer.Version{Major: 1, Minor: 24},
				Config:  pgbouncer.Config{"max_prepared_statements": "200", "query_wait_timeout": "120"},
				Pools:   []pgbouncer.Pool{{Database: "orders", User: "api", Mode: pgbouncer.ModeTransaction, ServersActive: 10}},
			}}}}},
		Server: &advice.Server{
			Server: postgres.Server{Version: 18, SeesActivity: true, Timeouts: postgres.Timeouts{IdleInTransaction: time.Minute}},
			Usage: usage.Report{Declared: []usage.Holder{{Ref: owner, ConnectionCounts: v1alpha1.ConnectionCounts{Connections: 10},
				Sessions: []postgres.Sessions{{Role: "api", Count: 10}}}}},
		},
		LongIdle: 5 * time.Second,
	}
}

func TestEdges(t *testing.T) {
	type input = *advice.Input
	console := func(in input) *pgbouncer.PodSnapshot { return &in.Poolers["main"].Consoles[0] }
	queue := func(in input, waiting int, longest time.Duration) *pgbouncer.Pool {
		pool := &console(in).Pools[0]
		pool.ClientsWaiting, pool.MaxWait = waiting, longest
		return pool
	}
	tracked := func(in input) {
		in.Server.Usage.Declared[0].Sessions[0].Feature = postgres.SearchPath
		console(in).Config["track_extra_parameters"] = "IntervalStyle, search_path"
	}
	for name, test := range map[string]struct {
		change func(input)
		want   string
	}{
		"healthy":                     {func(input) {}, ""},
		"a wait too short to notice":  {func(in input) { queue(in, 1, time.Millisecond) }, ""},
		"a queue that moves fast":     {func(in input) { queue(in, 100, 50*time.Millisecond) }, "QueueFromSmallShare"},
		"a queue with no connections": {func(in input) { queue(in, 5, time.Second).ServersActive = 0 }, "QueueUnexplained"},
		"a queue on an unread server": {func(in input) { queue(in, 100, 50*time.Millisecond); in.Server = nil }, "QueueUnexplained"},
		"a queue in session mode": {
			func(in input) { queue(in, 100, 50*time.Millisecond).Mode = pgbouncer.ModeSession }, "QueueFromHoldTime TwoQueues"},
		"a neighbour's quick transactions do not hide slow ones": {func(in input) {
			queue(in, 5, 3*time.Second)
			console(in).Earlier = map[string]pgbouncer.Stats{}
			console(in).Stats = map[string]pgbouncer.Stats{"orders": {Transactions: 9000, TransactionTime: 9 * time.Second}}
		}, "QueueFromHoldTime"},
		"a few between statements":  {func(in input) { in.Server.Usage.Declared[0].IdleInTransaction = 4 }, ""},
		"half the pool in between":  {func(in input) { in.Server.Usage.Declared[0].IdleInTransaction = 5 }, "IdleInTransaction"},
		"search_path tracked on 18": {tracked, ""},
		"search_path tracked on 15": {func(in input) { tracked(in); in.Server.Version = 15 }, "SearchPathLeak"},
		"no idle timeout anywhere":  {func(in input) { in.Server.IdleInTransaction = 0 }, "NoIdleInTransactionTimeout"},
		"the pooler ends idle transactions": {
			func(in input) { in.Server.IdleInTransaction, console(in).Config["idle_transaction_timeout"] = 0, "60" }, ""},
		"a role that is not listed": {func(in input) { in.UnlistedRoles = []advice.UnlistedRole{{Name: "app"}} }, "RoleNotListed"},
		"Observe mode injects no timeout": {func(in input) {
			in.Spec.Mode, console(in).Config["query_wait_timeout"] = v1alpha1.ModeObserve, "5"
			in.Spec.Timeouts = &v1alpha1.Timeouts{Acquire: &v1alpha1.Duration{Duration: time.Second}, Request: &v1alpha1.Duration{Duration: 10 * time.Second}}
		}, "AcquireAboveRequest"},
	} {
		t.Run(name, func(t *testing.T) {
			in := healthy()
			test.change(&in)
			var codes []string
			for _, finding := range advice.Evaluate(in) {
				codes = append(codes, finding.Code)
			}
			if got := strings.Join(codes, " "); got != test.want {
				t.Errorf("got %q, want %q", got, test.want)
			}
		})
	}
}

func TestOneServerSettingIsAdvisedOnce(t *testing.T) {
	in := advice.Input{Server: &advice.Server{}}
	for i := range 12 {
		in.Pools = append(in.Pools, advice.Pool{Pool: poolspec.Pool{User: fmt.Sprint("role", i)}})
	}
	if got := advice.Evaluate(in); len(got) != 1 || got[0].Code != advice.NoIdleInTransactionTimeout || got[0].Subject != "" {
		t.Errorf("got %+v", got)
	}
}

func TestAQueueAsksOnlyForWhatIsMissing(t *testing.T) {
	for _, connection := range []*v1alpha1.Connection{nil, {}} {
		for _, server := range []*v1alpha1.Server{nil, {Cores: 8}} {
			in := healthy()
			in.Spec.Connection, in.Spec.Server, in.Server = connection, server, nil
			pool := &in.Poolers["main"].Consoles[0].Pools[0]
			pool.ClientsWaiting, pool.MaxWait = 100, 50*time.Millisecond
			fix := advice.Evaluate(in)[0].Fix
			if strings.Contains(fix, "spec.connection") != (connection == nil) || strings.Contains(fix, "spec.server") != (server == nil) {
				t.Errorf("with connection %v and server %v, the fix is %q", connection, server, fix)
			}
		}
	}
}

func TestAQueueWhoseCauseFlickersIsStillReported(t *testing.T) {
	board := advice.Board{Lasts: 2 * time.Second}
	var got []v1alpha1.Advice
	for i := range 10 {
		code := []string{advice.QueueFromSmallShare, advice.QueueFromBusyServer}[i%2]
		got = board.Update(time.Unix(int64(i), 0), []v1alpha1.Advice{{Code: code, Subject: "main", Evidence: fmt.Sprint("reading ", i)}})
	}
	if len(got) != 1 || got[0].Code != advice.QueueUnexplained || got[0].Evidence != "reading 4" {
		t.Errorf("got %+v", got)
	}
}
