package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
)

// NoLimit is the CONNECTION LIMIT of a role that has none.
const NoLimit = -1

const idleInTransactionSetting = "idle_in_transaction_session_timeout"

// The reasons for which a role is left alone.
var (
	ErrSuperuser = errors.New("it is a superuser, which no limit binds")
	ErrOwnRole   = errors.New("it is the operator's own role")
	ErrLockedOut = errors.New("its CONNECTION LIMIT is 0, so someone has locked it out")
)

// Role is a PostgreSQL role.
type Role struct {
	Name      string
	Superuser bool
	// Own is set on the role that the operator is connected as.
	Own   bool
	Limit int
	// Settings are its own, as name=value, and DatabaseSettings those that it has
	// in the operator's database only.
	Settings, DatabaseSettings []string
	Comment                    string
}

// RoleLimits is what the operator sets on a role.
type RoleLimits struct {
	Connections int
	// IdleInTransaction is the setting's text; empty means that the role has none.
	IdleInTransaction string
}

const rolesQuery = `
SELECT rolname::text, rolsuper, rolname IN (session_user, current_user), rolconnlimit, rolconfig,
       (SELECT setconfig FROM pg_db_role_setting
         WHERE setrole = r.oid AND setdatabase = (SELECT oid FROM pg_database WHERE datname = current_database())),
       coalesce(shobj_description(r.oid, 'pg_authid'), '')
  FROM pg_roles r
 WHERE rolname::text = ANY ($1::text[])`

// Roles reads those of the named roles that exist.
func (c *Conn) Roles(ctx context.Context, names []string) (map[string]Role, error) {
	// No role has a NUL in its name, and the server would refuse the whole list for one.
	names = slices.DeleteFunc(slices.Clone(names), func(name string) bool { return strings.ContainsRune(name, 0) })
	rows, err := query(ctx, c, pgx.RowToStructByPos[Role], rolesQuery, names)
	roles := make(map[string]Role, len(rows))
	for _, role := range rows {
		roles[role.Name] = role
	}
	return roles, err
}

// Limits returns what the role has now.
func (r Role) Limits() RoleLimits {
	return RoleLimits{Connections: r.Limit, IdleInTransaction: lookup(r.Settings, idleInTransactionSetting)}
}

// Has reports whether SetLimits would change nothing.
func (r Role) Has(limits RoleLimits, note *Note) bool {
	return r.Limits() == limits && r.Comment == r.CommentWith(note)
}

// Untouchable returns the reason to leave the role alone, if there is one.
func (r Role) Untouchable() error {
	switch {
	case r.Own:
		return ErrOwnRole
	case r.Superuser:
		return ErrSuperuser
	case r.Limit == 0:
		return ErrLockedOut
	}
	return nil
}

// Timeouts returns the server's timeouts with the role's own laid over them.
func (r Role) Timeouts(server Timeouts) Timeouts {
	for name, timeout := range map[string]*time.Duration{
		idleInTransactionSetting: &server.IdleInTransaction,
		"idle_session_timeout":   &server.IdleSession,
		"transaction_timeout":    &server.Transaction,
	} {
		if own, ok := parseTimeout(cmp.Or(lookup(r.DatabaseSettings, name), lookup(r.Settings, name))); ok {
			*timeout = own
		}
	}
	return server
}

// SetLimits changes whatever differs on the role, its note included, in one
// transaction. It neither locks a role out nor lets one in again.
func (c *Conn) SetLimits(ctx context.Context, role Role, limits RoleLimits, note *Note) error {
	staysLockedOut := role.Limit == 0 && limits.Connections == 0
	if err := role.Untouchable(); err != nil && (!errors.Is(err, ErrLockedOut) || !staysLockedOut) {
		return err
	}
	if limits.Connections < 1 && limits.Connections != NoLimit && !staysLockedOut {
		return fmt.Errorf("a CONNECTION LIMIT of %d would refuse every login", limits.Connections)
	}
	// These statements take no parameters.
	name, comment := pgx.Identifier{role.Name}.Sanitize(), role.CommentWith(note)
	timeoutLiteral, timeoutErr := c.conn.PgConn().EscapeString(limits.IdleInTransaction)
	commentLiteral, commentErr := c.conn.PgConn().EscapeString(comment)
	if err := cmp.Or(timeoutErr, commentErr); err != nil {
		return c.target.explain(err)
	}
	var statements []string
	if limits.Connections != role.Limit {
		statements = append(statements, "ALTER ROLE "+name+" CONNECTION LIMIT "+strconv.Itoa(limits.Connections))
	}
	switch limits.IdleInTransaction {
	case role.Limits().IdleInTransaction:
	case "":
		statements = append(statements, "ALTER ROLE "+name+" RESET "+idleInTransactionSetting)
	default:
		statements = append(statements, "ALTER ROLE "+name+" SET "+idleInTransactionSetting+" = '"+timeoutLiteral+"'")
	}
	if comment != role.Comment {
		// An empty comment removes it.
		statements = append(statements, "COMMENT ON ROLE "+name+" IS '"+commentLiteral+"'")
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	_, err := c.conn.Exec(ctx, strings.Join(statements, "; "))
	return c.target.explain(err)
}

// FormatTimeout writes a timeout as a setting's text, within the range that the server takes.
func FormatTimeout(timeout time.Duration) string {
	return strconv.FormatInt(min(max(timeout.Milliseconds(), 1), math.MaxInt32), 10) + "ms"
}

// ShortTimeout returns a setting's text in a few bytes. A role may set its own
// timeout, and pad it to any length; one that is long and not understood counts as none.
func ShortTimeout(text string) string {
	const short = 32
	if len(text) <= short {
		return text
	}
	switch timeout, understood := parseTimeout(text); {
	case !understood:
		return ""
	case timeout == 0:
		return "0"
	default:
		return FormatTimeout(timeout)
	}
}

func lookup(settings []string, name string) string {
	for _, setting := range settings {
		if value, found := strings.CutPrefix(setting, name+"="); found {
			return value
		}
	}
	return ""
}

var (
	timeoutText  = regexp.MustCompile(`^\s*([0-9.]+)\s*(us|ms|s|min|h|d|)\s*$`)
	timeoutUnits = map[string]time.Duration{
		"us": time.Microsecond, "": time.Millisecond, "ms": time.Millisecond,
		"s": time.Second, "min": time.Minute, "h": time.Hour, "d": 24 * time.Hour,
	}
)

// parseTimeout reads a role's setting, which is stored as it was typed.
func parseTimeout(text string) (time.Duration, bool) {
	parts := timeoutText.FindStringSubmatch(text)
	if parts == nil {
		return 0, false
	}
	number, err := strconv.ParseFloat(parts[1], 64)
	return time.Duration(number * float64(timeoutUnits[parts[2]])), err == nil
}
