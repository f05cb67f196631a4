package observer

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/postgres"
)

const defaultIdleInTransaction = time.Minute

var errNoSuchRole = errors.New("it does not exist; create it, or correct the pool's user")

// wall keeps roles' connection limits, and gives each role its own settings back afterwards.
type wall struct {
	// lowerAfter leaves time for the connections of pods that have gone to close.
	lowerAfter time.Duration
	// checkLease fails once another replica may lead.
	checkLease func() error
	roles      map[string]v1alpha1.LimitedRole
	// needed is when each role last needed all of its limit.
	needed   map[string]time.Time
	problems []string
}

func newWall(lowerAfter time.Duration, checkLease func() error, recorded []v1alpha1.LimitedRole) *wall {
	w := &wall{lowerAfter: lowerAfter, checkLease: checkLease, roles: map[string]v1alpha1.LimitedRole{}, needed: map[string]time.Time{}}
	for _, role := range recorded {
		w.roles[role.Name], w.needed[role.Name] = role, time.Now()
	}
	return w
}

func (w *wall) list() []v1alpha1.LimitedRole {
	var list []v1alpha1.LimitedRole
	for _, name := range slices.Sorted(maps.Keys(w.roles)) {
		list = append(list, w.roles[name])
	}
	return list
}

// keep moves every role toward its wanted limit. One role's fault leaves the others alone.
func (w *wall) keep(ctx context.Context, conn *postgres.Conn, budget *v1alpha1.DatabaseBudget, wanted map[string]int) error {
	names := slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq(slices.Collect(maps.Keys(wanted)), maps.Keys(w.roles)))))
	w.problems = nil
	if len(names) == 0 {
		return nil
	}
	roles, err := conn.Roles(ctx, names)
	if err != nil {
		return err
	}
	for _, name := range names {
		role, exists := roles[name]
		limit, isWanted := wanted[name]
		switch {
		case isWanted && !exists:
			w.forget(name)
			err = errNoSuchRole
		case isWanted:
			err = w.limit(ctx, conn, budget, role, max(limit, 1))
		case exists && role.Untouchable() == nil:
			err = w.release(ctx, conn, role)
		default:
			w.forget(name)
			err = nil
		}
		if conn.Broken() {
			return err
		}
		if err != nil {
			w.problems = append(w.problems, roleProblem(name, err))
		}
	}
	return nil
}

func (w *wall) limit(ctx context.Context, conn *postgres.Conn, budget *v1alpha1.DatabaseBudget, role postgres.Role, limit int) error {
	if err := role.Untouchable(); err != nil {
		return err
	}
	record, known := w.roles[role.Name]
	if !known {
		record = v1alpha1.LimitedRole{
			Name: role.Name, PreviousLimit: int64(role.Limit), PreviousIdleInTransactionTimeout: role.Limits().IdleInTransaction,
		}
		w.roles[role.Name] = record
	}
	// Nothing changes until the way back is in the status, where the next leader finds it.
	if !slices.ContainsFunc(budget.Status.LimitedRoles, func(r v1alpha1.LimitedRole) bool { return r.Name == role.Name }) {
		return nil
	}
	if limit >= role.Limit {
		w.needed[role.Name] = time.Now()
	} else if time.Since(w.needed[role.Name]) < w.lowerAfter {
		limit = role.Limit
	}
	timeout := defaultIdleInTransaction
	if limits := budget.Spec.RoleLimits; limits != nil && limits.IdleInTransactionTimeout != nil {
		timeout = limits.IdleInTransactionTimeout.Duration
	}
	if err := w.set(ctx, conn, role, postgres.RoleLimits{Connections: limit, IdleInTransaction: postgres.FormatTimeout(timeout)}); err != nil {
		return err
	}
	record.Limit = int64(limit)
	w.roles[role.Name] = record
	return nil
}

func (w *wall) release(ctx context.Context, conn *postgres.Conn, role postgres.Role) error {
	record := w.roles[role.Name]
	previous := postgres.RoleLimits{Connections: int(record.PreviousLimit), IdleInTransaction: record.PreviousIdleInTransactionTimeout}
	// A role that the operator could never change has nothing to get back.
	if err := w.set(ctx, conn, role, previous); err != nil && (record.Limit > 0 || conn.Broken()) {
		return err
	}
	w.forget(role.Name)
	return nil
}

func (w *wall) forget(name string) {
	delete(w.roles, name)
	delete(w.needed, name)
}

func (w *wall) set(ctx context.Context, conn *postgres.Conn, role postgres.Role, limits postgres.RoleLimits) error {
	if role.Limits() == limits {
		return nil
	}
	if err := w.checkLease(); err != nil {
		return err
	}
	if err := conn.SetLimits(ctx, role, limits); err != nil {
		return err
	}
	log.FromContext(ctx).Info("Changed a role's limits", "role", role.Name, "from", role.Limits(), "to", limits)
	return nil
}

func roleProblem(name string, err error) string {
	problem := fmt.Sprintf("The limit of role %q cannot be changed: %v", name, err)
	if postgres.IsDenied(err) {
		problem += "; the operator's role needs CREATEROLE and, from PostgreSQL 16, the ADMIN option on it"
	}
	return problem + "."
}
