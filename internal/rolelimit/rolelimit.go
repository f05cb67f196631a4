// Package rolelimit decides which limits a PostgreSQL role gets, when they fall, and what it gets back.
//
// A role's own settings are in a note on the role. The status has a copy, which counts
// where there is no note: version 0.1.0 wrote none, and anyone may replace a comment.
package rolelimit

import (
	"errors"
	"fmt"
	"time"

	"k8s.io/utils/ptr"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/postgres"
)

// MaxRecords leaves room for a whole new list beside the roles of the last one.
const MaxRecords = 2 * v1alpha1.MaxListedRoles

// The reasons, besides postgres.Role.Untouchable, for which a role is not limited.
var (
	ErrNoSuchRole   = errors.New("it does not exist; create it, or correct the pool's user")
	ErrTooManyRoles = fmt.Errorf("status.limitedRoles holds %d roles already; let those that are no longer listed be given back first", MaxRecords)
)

// Input is all that is known of one role.
type Input struct {
	Budget *v1alpha1.DatabaseBudget
	// Role is zero if the server has none of that name.
	Role postgres.Role
	// Wanted is 0 if the role is not to be limited.
	Wanted int
	// Records are the budget's limited roles, by name.
	Records map[string]v1alpha1.LimitedRole
	// Needed is when the role last needed all of its limit.
	Needed time.Time
	// LowerAfter leaves time for the connections of pods that have gone to close.
	LowerAfter time.Duration
}

// Action is what to do with a role.
type Action int

const (
	// Leave changes neither the role nor its record.
	Leave Action = iota
	// Forget drops the record, and leaves the role alone.
	Forget
	// Limit sets Limits and Note, and then keeps Record.
	Limit
	// Restore sets Limits, removes the note, and then drops the record.
	Restore
	// TryRestore is Restore, but drops the record even if the server refuses.
	TryRestore
)

// Decision is an Action, and what it takes.
type Decision struct {
	Action Action
	Limits postgres.RoleLimits
	Note   *postgres.Note
	Record v1alpha1.LimitedRole
	// Needed is the next Input's, after a Limit.
	Needed time.Time
	// Problem is why a wanted limit is not set.
	Problem error
}

// Decide raises a limit at once, and lowers it once it has been too high for LowerAfter.
func Decide(in Input, now time.Time) Decision {
	role := in.Role
	record, recorded := in.Records[role.Name]
	switch {
	case in.Wanted == 0:
		return restore(in)
	case role.Name == "":
		return Decision{Action: Forget, Problem: ErrNoSuchRole}
	case role.Untouchable() != nil:
		return Decision{Problem: role.Untouchable()}
	case !recorded && len(in.Records) >= MaxRecords:
		return Decision{Problem: ErrTooManyRoles}
	}

	limit, needed := in.Wanted, in.Needed
	if limit >= role.Limit || !recorded && role.Note() != nil { // The latter was an earlier budget's until now.
		needed = now
	}
	if now.Sub(needed) < in.LowerAfter {
		limit = max(limit, role.Limit)
	}
	spec, note := ptr.Deref(in.Budget.Spec.RoleLimits, v1alpha1.RoleLimits{}), ownSettings(in)
	timeout := ptr.Deref(note.IdleInTransaction, role.Limits().IdleInTransaction)
	note.Budget, note.IdleInTransaction = in.Budget.Name, nil
	if asked := spec.IdleInTransactionTimeout; asked != nil {
		timeout, note.IdleInTransaction = postgres.FormatTimeout(asked.Duration), new(postgres.ShortTimeout(timeout))
	}
	return Decision{
		Action: Limit, Limits: postgres.RoleLimits{Connections: limit, IdleInTransaction: timeout}, Note: &note, Needed: needed,
		Record: v1alpha1.LimitedRole{
			Name: role.Name, Limit: int64(limit), Listed: record.Listed || len(spec.Roles) > 0,
			PreviousLimit: int64(note.Connections), KeepsOwnTimeout: note.IdleInTransaction == nil,
			PreviousIdleInTransactionTimeout: ptr.Deref(note.IdleInTransaction, ""),
		},
	}
}

func restore(in Input) Decision {
	role, note := in.Role, in.Role.Note()
	takenOver := note != nil && note.Budget != in.Budget.Name // That budget has the way back.
	if role.Name == "" || role.Own || role.Superuser || takenOver {
		return Decision{Action: Forget}
	}
	own := ownSettings(in)
	d := Decision{Action: Restore, Limits: postgres.RoleLimits{
		Connections: own.Connections, IdleInTransaction: ptr.Deref(own.IdleInTransaction, role.Limits().IdleInTransaction),
	}}
	if role.Limit == 0 {
		d.Limits.Connections = 0 // Whoever locked it out meant that.
	}
	if note == nil && in.Records[role.Name].Limit <= 0 {
		d.Action = TryRestore // Version 0.1.0 also recorded roles that it could never change.
	}
	return d
}

// ownSettings returns what the role had before any budget limited it.
func ownSettings(in Input) postgres.Note {
	record, recorded := in.Records[in.Role.Name]
	switch note := in.Role.Note(); {
	case note != nil:
		return *note
	case !recorded:
		return postgres.Note{Connections: in.Role.Limit}
	case record.KeepsOwnTimeout:
		return postgres.Note{Connections: int(record.PreviousLimit)}
	}
	return postgres.Note{Connections: int(record.PreviousLimit), IdleInTransaction: &record.PreviousIdleInTransactionTimeout}
}
