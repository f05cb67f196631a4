package postgres

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
)

// Backend is one client connection with its last statement. Its times are by the server's clock.
type Backend struct {
	PID           int
	Address, Role string
	// Busy is set while it runs a statement, or is in a transaction.
	Busy bool
	// Worked is false if its last statement was only a pool's check or set-up.
	Worked bool
	// Began is the start of its open transaction or else of its last statement, and Changed its last change of state.
	Began, Changed time.Time
	// Read is when the server was asked.
	Read time.Time
}

// Statements are matched on the server: their text can hold secrets.
const backendsQuery = `
SELECT pid,
       coalesce(host(client_addr), ''),
       coalesce(usename::text, ''),
       coalesce(state IN ('active', 'fastpath function call') OR state LIKE 'idle in transaction%', false),
       coalesce(left(query, 32) !~* '^\s*((--\s*ping|select\s+1)?\s*;?\s*$|(set|show)\s)', false),
       coalesce(xact_start, query_start, backend_start, statement_timestamp()),
       coalesce(state_change, backend_start, statement_timestamp()),
       statement_timestamp()
  FROM pg_stat_activity
 WHERE backend_type = 'client backend' AND pid <> pg_backend_pid()`

// Backends reads the connections of Sessions one by one.
func (c *Conn) Backends(ctx context.Context) ([]Backend, error) {
	return query(ctx, c, pgx.RowToStructByPos[Backend], backendsQuery)
}
