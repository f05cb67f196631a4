package advice

import (
	"fmt"
	"time"

	"k8s.io/utils/ptr"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/observe/usage"
	"github.com/poolbudget/poolbudget/internal/pgbouncer"
	"github.com/poolbudget/poolbudget/internal/poolspec"
	"github.com/poolbudget/poolbudget/internal/postgres"
)

// Input is all that is known of one budget.
type Input struct {
	Spec          v1alpha1.DatabaseBudgetSpec
	Pools         []Pool
	Running       []Running
	Poolers       map[string]Pooler
	UnlistedRoles []UnlistedRole
	// Server is nil unless the server has just been read.
	Server *Server
	// LongIdle is how long one connection may idle in a transaction before it counts.
	LongIdle time.Duration
}

// Pool is a declared pool with its planned size.
type Pool struct {
	poolspec.Pool
	Workload usage.Ref
	// Pods is the most that the workload runs outside a rollout.
	Size, Pods int
}

// Pooler is one of the budget's PgBouncers.
type Pooler struct {
	v1alpha1.Pooler
	// Owners are the workloads that run it.
	Owners []usage.Ref
	// Shares are each user's server connections, over all its pods and databases.
	Shares   map[string]int
	Consoles []pgbouncer.PodSnapshot
}

// Server is a reading of the server.
type Server struct {
	postgres.Server
	// Roles holds the declared roles that exist.
	Roles map[string]postgres.Role
	// Usage is empty unless SeesActivity.
	Usage usage.Report
}

func (s *Server) timeoutsOf(role string) postgres.Timeouts { return s.Roles[role].Timeouts(s.Timeouts) }

func (in Input) timeouts() v1alpha1.Timeouts { return ptr.Deref(in.Spec.Timeouts, v1alpha1.Timeouts{}) }

func length(d *v1alpha1.Duration) time.Duration { return ptr.Deref(d, v1alpha1.Duration{}).Duration }

func (p Pooler) String() string { return fmt.Sprintf("pooler %q", p.Name) }

func (p Pooler) userSubject(user string) string { return fmt.Sprintf("%s, user %q", p, user) }

// modeOf is the pool_mode of a user, whether or not it has connected yet.
func modeOf(c pgbouncer.PodSnapshot, user string) string { return c.Modes(user)[0] }

// multiplexing returns a console on which the user's clients share server connections.
func (p Pooler) multiplexing(user string) (pgbouncer.PodSnapshot, bool) {
	for _, console := range p.Consoles {
		if mode := modeOf(console, user); mode == pgbouncer.ModeTransaction || mode == pgbouncer.ModeStatement {
			return console, true
		}
	}
	return pgbouncer.PodSnapshot{}, false
}
