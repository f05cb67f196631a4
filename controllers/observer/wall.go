package observer

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/postgres"
)

// maxLimitedRoles leaves room for a whole new list beside the roles of the last one.
const maxLimitedRoles = 2 * v1alpha1.MaxListedRoles

var (
	errNoSuchRole   = errors.New("it does not exist; create it, or correct the pool's user")
	errTooManyRoles = fmt.Errorf("status.limitedRoles holds %d roles already; let those that are no longer listed be given back first", maxLimitedRoles)
)

// wall keeps roles' connection limits, and gives each role its own settings back afterwards.
//
// Those settings are in a note on the role. The status has a copy, which counts
// where there is no note: version 0.1.0 wrote none, and anyone may replace a comment.
type wall struct {
	// lowerAfter leaves time for the connections of pods that have gone to close.
	lowerAfter time.Duration
	// checkLease fails once another replica may lead.
	checkLease func() error
	roles      map[string]v1alpha1.LimitedRole
	// needed is when each role last needed all of its limit.
	needed map[string]time.Time
	// noted are the roles found with a note of this budget over the connection searched, and not yet dealt with.
	noted    []string
	searched *postgres.Conn
	problems []string
}

func newWall(lowerAfter time.Duration, checkLease func() error, recorded []v1alpha1.LimitedRole) *wall {
	w := &wall{lowerAfter: lowerAfter, checkLease: checkLease, roles: map[string]v1alpha1.LimitedRole{}, needed: map[string]time.Time{}}
	for _, role := range recorded {
		role.PreviousIdleInTransactionTimeout = postgres.ShortTimeout(role.PreviousIdleInTransactionTimeout)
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
func (w *wall) keep(ctx context.Context, conn *postgres.Conn, budget *v1alpha1.DatabaseBudget, wanted map[string]int) (err error) {
	if w.searched != conn {
		// An earlier budget of this name may have limited roles that this one's status knows nothing of.
		if w.noted, err = conn.NotedRoles(ctx, budget.Name); err != nil {
			return err
		}
		w.searched = conn
	}
	names := slices.Concat(slices.Collect(maps.Keys(wanted)), slices.Collect(maps.Keys(w.roles)), w.noted)
	slices.Sort(names)
	names = slices.Compact(names)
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
			err = w.limit(ctx, conn, budget, role, limit)
		case exists && !role.Own && !role.Superuser:
			err = w.release(ctx, conn, budget.Name, role)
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

// earlier returns what the role had before any budget limited it.
func (w *wall) earlier(role postgres.Role) postgres.Note {
	if note := role.Note(); note != nil {
		return *note
	}
	record, known := w.roles[role.Name]
	if !known {
		return postgres.Note{Connections: role.Limit}
	}
	note := postgres.Note{Connections: int(record.PreviousLimit)}
	if !record.KeepsOwnTimeout {
		note.IdleInTransaction = &record.PreviousIdleInTransactionTimeout
	}
	return note
}

func (w *wall) limit(ctx context.Context, conn *postgres.Conn, budget *v1alpha1.DatabaseBudget, role postgres.Role, limit int) error {
	if err := role.Untouchable(); err != nil {
		return err
	}
	record, known := w.roles[role.Name]
	if !known && len(w.roles) >= maxLimitedRoles {
		return errTooManyRoles
	}
	if limit >= role.Limit || !known && role.Note() != nil {
		w.needed[role.Name] = time.Now()
	}
	if time.Since(w.needed[role.Name]) < w.lowerAfter {
		limit = max(limit, role.Limit)
	}

	spec, note := ptr.Deref(budget.Spec.RoleLimits, v1alpha1.RoleLimits{}), w.earlier(role)
	ownTimeout := ptr.Deref(note.IdleInTransaction, role.Limits().IdleInTransaction)
	limits := postgres.RoleLimits{Connections: limit, IdleInTransaction: ownTimeout}
	note.Budget, note.IdleInTransaction = budget.Name, nil
	if timeout := spec.IdleInTransactionTimeout; timeout != nil {
		limits.IdleInTransaction, note.IdleInTransaction = postgres.FormatTimeout(timeout.Duration), new(postgres.ShortTimeout(ownTimeout))
	}
	if err := w.set(ctx, conn, role, limits, &note); err != nil {
		return err
	}
	w.roles[role.Name] = v1alpha1.LimitedRole{
		Name: role.Name, Limit: int64(limit), Listed: record.Listed || len(spec.Roles) > 0,
		PreviousLimit: int64(note.Connections), KeepsOwnTimeout: note.IdleInTransaction == nil,
		PreviousIdleInTransactionTimeout: ptr.Deref(note.IdleInTransaction, ""),
	}
	return nil
}

func (w *wall) release(ctx context.Context, conn *postgres.Conn, budget string, role postgres.Role) error {
	if note := role.Note(); note != nil && note.Budget != budget {
		w.forget(role.Name) // Another budget has taken it over, with the way back.
		return nil
	}
	note := w.earlier(role)
	limits := postgres.RoleLimits{Connections: note.Connections, IdleInTransaction: ptr.Deref(note.IdleInTransaction, role.Limits().IdleInTransaction)}
	if role.Limit == 0 {
		limits.Connections = 0 // Whoever locked it out meant that.
	}
	// Version 0.1.0 also recorded roles that it could never change, which have nothing to get back.
	changed := role.Note() != nil || w.roles[role.Name].Limit > 0
	if err := w.set(ctx, conn, role, limits, nil); err != nil && (changed || conn.Broken()) {
		return err
	}
	w.forget(role.Name)
	return nil
}

func (w *wall) forget(name string) {
	delete(w.roles, name)
	delete(w.needed, name)
	w.noted = slices.DeleteFunc(w.noted, func(noted string) bool { return noted == name })
}

func (w *wall) set(ctx context.Context, conn *postgres.Conn, role postgres.Role, limits postgres.RoleLimits, note *postgres.Note) error {
	if role.Has(limits, note) {
		return nil
	}
	if err := w.checkLease(); err != nil {
		return err
	}
	if err := conn.SetLimits(ctx, role, limits, note); err != nil {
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
