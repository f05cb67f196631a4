package postgres

import (
	"context"
	"encoding/json"
	"strings"

	"github.com/jackc/pgx/v5"
)

// notePrefix starts the line of a role's comment that holds its Note.
const notePrefix = "poolbudget.io/earlier: "

// Note is what a role had before it was limited. It is kept in the role's comment,
// which changes in one transaction with the limits, takes no further privilege,
// cannot be changed by the role itself, and outlives every Kubernetes object.
type Note struct {
	// Budget names the budget that keeps the role's limit.
	Budget      string `json:"budget"`
	Connections int    `json:"connectionLimit"`
	// IdleInTransaction is nil while the role has its own timeout, and empty if it had none.
	IdleInTransaction *string `json:"idleInTransactionTimeout,omitempty"`
}

// Note returns nil for a role that has none, or one that cannot be used.
func (r Role) Note() *Note {
	for line := range strings.Lines(r.Comment) {
		var note Note
		text, found := strings.CutPrefix(line, notePrefix)
		if found && json.Unmarshal([]byte(text), &note) == nil && (note.Connections > 0 || note.Connections == NoLimit) {
			return &note
		}
	}
	return nil
}

// CommentWith returns the role's comment with this note, or none, as its last line.
func (r Role) CommentWith(note *Note) string {
	var lines []string
	for line := range strings.SplitSeq(r.Comment, "\n") {
		if r.Comment != "" && !strings.HasPrefix(line, notePrefix) {
			lines = append(lines, line)
		}
	}
	if note != nil {
		text, _ := json.Marshal(note) // Strings and numbers always encode.
		lines = append(lines, notePrefix+string(text))
	}
	return strings.Join(lines, "\n")
}

// A standby shows its primary's notes, and cannot act on them.
const notedQuery = `
SELECT rolname::text FROM pg_roles
 WHERE strpos(shobj_description(oid, 'pg_authid'), $1) > 0 AND NOT pg_is_in_recovery()`

// NotedRoles names the roles whose comments hold a note of this budget.
func (c *Conn) NotedRoles(ctx context.Context, budget string) ([]string, error) {
	name, _ := json.Marshal(budget) // A string always encodes.
	return query(ctx, c, pgx.RowTo[string], notedQuery, notePrefix+`{"budget":`+string(name))
}
