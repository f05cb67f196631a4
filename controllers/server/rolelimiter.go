package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/bounded"
	"github.com/poolbudget/poolbudget/internal/postgres"
	"github.com/poolbudget/poolbudget/internal/rolelimit"
)

// roleLimiter carries out rolelimit's decisions on one server.
type roleLimiter struct {
	clock      clock.PassiveClock
	lowerAfter time.Duration
	// checkLease fails once another replica may lead.
	checkLease func() error
	roles      map[string]v1alpha1.LimitedRole
	// needed is when each role last needed all of its limit. It has every role that may have settings to get back.
	needed map[string]time.Time
	// searched is the connection over which the roles with this budget's note were listed.
	searched Conn
	problems []string
}

func newRoleLimiter(clock clock.PassiveClock, lowerAfter time.Duration, checkLease func() error, recorded []v1alpha1.LimitedRole) *roleLimiter {
	l := &roleLimiter{clock: clock, lowerAfter: lowerAfter, checkLease: checkLease, roles: map[string]v1alpha1.LimitedRole{}, needed: map[string]time.Time{}}
	for _, role := range recorded {
		role.PreviousIdleInTransactionTimeout = postgres.ShortTimeout(role.PreviousIdleInTransactionTimeout)
		l.roles[role.Name], l.needed[role.Name] = role, clock.Now()
	}
	return l
}

func (l *roleLimiter) list() []v1alpha1.LimitedRole {
	return slices.SortedFunc(maps.Values(l.roles), func(a, b v1alpha1.LimitedRole) int { return cmp.Compare(a.Name, b.Name) })
}

// keep moves every role toward its wanted limit. One role's fault leaves the others alone.
func (l *roleLimiter) keep(ctx context.Context, conn Conn, budget *v1alpha1.DatabaseBudget, wanted map[string]int) error {
	if l.searched != conn {
		// An earlier budget of this name may have limited roles that this one's status knows nothing of.
		noted, err := conn.NotedRoles(ctx, budget.Name)
		if err != nil {
			return err
		}
		for name := range sets.New(noted...).Difference(sets.KeySet(l.needed)) {
			l.needed[name] = l.clock.Now()
		}
		l.searched = conn
	}
	l.problems = nil
	names := sets.List(sets.KeySet(wanted).Union(sets.KeySet(l.needed)))
	if len(names) == 0 {
		return nil
	}
	roles, err := conn.Roles(ctx, names)
	if err != nil {
		return err
	}
	for _, name := range names {
		err := l.apply(ctx, conn, name, roles[name], rolelimit.Decide(rolelimit.Input{
			Budget: budget, Role: roles[name], Wanted: wanted[name], Records: l.roles, Needed: l.needed[name], LowerAfter: l.lowerAfter,
		}, l.clock.Now()))
		if conn.Broken() {
			return err
		}
		if err != nil {
			l.problems = append(l.problems, roleProblem(name, err))
		}
	}
	return nil
}

// apply changes the record only once the server has changed the role.
func (l *roleLimiter) apply(ctx context.Context, conn Conn, name string, role postgres.Role, d rolelimit.Decision) error {
	switch d.Action {
	case rolelimit.Leave:
		return d.Problem
	case rolelimit.Limit:
		l.needed[name] = d.Needed
		err := l.set(ctx, conn, role, d)
		if err == nil {
			l.roles[name] = d.Record
		}
		return err
	case rolelimit.Restore, rolelimit.TryRestore:
		if err := l.set(ctx, conn, role, d); err != nil && (d.Action == rolelimit.Restore || conn.Broken()) {
			return err
		}
	case rolelimit.Forget:
	}
	delete(l.roles, name)
	delete(l.needed, name)
	return d.Problem
}

func (l *roleLimiter) set(ctx context.Context, conn Conn, role postgres.Role, d rolelimit.Decision) error {
	if role.Has(d.Limits, d.Note) {
		return nil
	}
	if err := l.checkLease(); err != nil {
		return err
	}
	if err := conn.SetLimits(ctx, role, d.Limits, d.Note); err != nil {
		return err
	}
	log.FromContext(ctx).Info("Changed a role's limits", "role", role.Name, "from", role.Limits(), "to", d.Limits)
	return nil
}

func roleProblem(name string, err error) string {
	problem := fmt.Sprintf("The limit of role %q cannot be changed: %v", name, err)
	if errors.Is(err, postgres.ErrDenied) {
		problem += "; the operator's role needs CREATEROLE and, from PostgreSQL 16, the ADMIN option on it"
	}
	return bounded.Text(problem+".", sentenceSize)
}
