package pgbouncer

import (
	"slices"
	"strings"
	"testing"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
)

// process is a pooler pod that runs as declared: api has 2 × 3 connections, and auth_user the overhead.
type process struct {
	pooler v1alpha1.Pooler
	file   File
	now    Snapshot
}

func healthyProcess() process {
	return process{
		pooler: v1alpha1.Pooler{
			Version: "1.24.1", ConfigMap: "limits", MaxClientConnections: 100, Overhead: 1,
			Users: []v1alpha1.PoolerUser{{Name: "api", Databases: 2}},
		},
		file: File{Revision: 7, Limits: []Limit{{User: "api", PoolSize: 3, Databases: 2}}, Removed: []string{"old"}},
		now: Snapshot{
			Version: Version{1, 24}, Revision: 7, Config: Config{"max_client_conn": "100"},
			Users: map[string]User{"api": {MaxConnections: 6}},
			Pools: []Pool{
				{Database: "a", User: "api", Servers: 3},
				{Database: "b", User: "api", Servers: 2},
				{Database: "c", User: "api"},
				{Database: "a", User: "auth", Servers: 1},
				{Database: "b", User: "old"},
			},
		},
	}
}

func TestJudgingAProcess(t *testing.T) {
	const unknown = -1
	for name, test := range map[string]struct {
		change       func(*process)
		reason, says string
		holds        int
		reconnect    []string
	}{
		"healthy":      {change: func(*process) {}, holds: 7},
		"earlier file": {change: func(p *process) { p.now.Revision, p.now.Users["api"] = 6, User{MaxConnections: 2} }, holds: unknown},
		"still busy":   {change: func(p *process) { p.now.Pools[0].Servers = 8 }, holds: 11, reconnect: []string{"a", "b"}},
		"one pool has the other's room": {
			change: func(p *process) { p.now.Pools[0].Servers = 4 }, holds: 7, reconnect: []string{"a"},
		},
		"in its reserve": {
			change: func(p *process) {
				p.now.Pools[0].Servers, p.now.ReservePools = 4, map[string]int{"a": 1}
			},
			holds: 7,
		},
		"newer": {
			change: func(p *process) { p.now.Version.Minor = 25 },
			reason: v1alpha1.ReasonVersionDiffers, says: `Set version to "1.25"`, holds: 7,
		},
		"too old": {
			change: func(p *process) { p.now.Version.Minor, p.now.Revision = 18, 0 },
			reason: v1alpha1.ReasonVersionTooOld, says: "runs PgBouncer 1.18", holds: unknown,
		},
		"old and only counted": {
			change: func(p *process) {
				p.pooler.ConfigMap, p.pooler.Version, p.file.Revision = "", "", 0
				p.now.Version.Minor, p.now.Revision, p.now.Users = 18, 0, nil
			},
			holds: unknown,
		},
		"more than was counted": {
			change: func(p *process) { p.pooler.ConfigMap, p.file.Revision, p.now.Pools[1].Servers = "", 0, 4 },
			reason: v1alpha1.ReasonLimitDiffers, says: `holds 7 server connections for user "api", and 6`,
			holds: unknown, reconnect: []string{"a", "b"},
		},
		"replaced by a higher limit": {
			change: func(p *process) { p.now.Users["api"] = User{MaxConnections: 50} },
			reason: v1alpha1.ReasonLimitDiffers, says: "max_user_connections 50", holds: 51,
		},
		"replaced by no limit": {
			change: func(p *process) { p.now.Users["api"] = User{} },
			reason: v1alpha1.ReasonLimitDiffers, says: "its share is 6", holds: unknown,
		},
		"third database": {
			change: func(p *process) { p.now.Pools[2].ClientsWaiting = 1 },
			reason: v1alpha1.ReasonUndeclaredDatabase, says: "databases to 3", holds: 7,
		},
		"removed user with clients": {
			change: func(p *process) { p.now.Pools[4].Servers, p.now.Pools[4].ClientsActive = 4, 4 },
			reason: v1alpha1.ReasonUnlistedUser, says: `"old" has 4`, holds: 11,
		},
		"removed user without clients": {
			change: func(p *process) { p.now.Pools[4].Servers = 4 },
			reason: v1alpha1.ReasonUnlistedUser, says: "overhead is 1", holds: 11, reconnect: []string{"b"},
		},
		"listed again, and waiting for a share": {
			change: func(p *process) {
				p.now.Pools[4].Servers, p.now.Pools[4].ClientsActive = 4, 4
				p.pooler.Users = append(p.pooler.Users, v1alpha1.PoolerUser{Name: "old"})
			},
			holds: 7,
		},
		"few client slots": {
			change: func(p *process) { p.now.Config["max_client_conn"] = "99" },
			reason: v1alpha1.ReasonClientLimitTooLow, says: "max_client_conn 99, and maxClientConnections is 100", holds: 7,
		},
	} {
		t.Run(name, func(t *testing.T) {
			p := healthyProcess()
			test.change(&p)
			problems := Diagnose(p.pooler, p.file, p.now)
			if test.reason == "" && len(problems) > 0 ||
				test.reason != "" && (len(problems) != 1 || problems[0].Reason != test.reason || !strings.Contains(problems[0].Message, test.says)) {
				t.Errorf("problems = %q, want %q saying %q", problems, test.reason, test.says)
			}
			holds, known := Holds(p.pooler, p.file, p.now)
			if !known {
				holds = unknown
			}
			if holds != test.holds {
				t.Errorf("holds %d, want %d", holds, test.holds)
			}
			if got := oversized(p.now, p.file); !slices.Equal(got, test.reconnect) {
				t.Errorf("would reconnect %q, want %q", got, test.reconnect)
			}
		})
	}
}
