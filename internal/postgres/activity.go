package postgres

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
)

// State is what a connection is doing.
type State string

// The states.
const (
	Active            State = "active"
	Idle              State = "idle"
	IdleInTransaction State = "idle_in_transaction"
)

// Feature is something that outlasts a transaction, and so needs its own connection.
type Feature string

// The features that can be seen from outside a session.
const (
	Listen       Feature = "listen"
	SearchPath   Feature = "search_path"
	AdvisoryLock Feature = "advisory_lock"
	Migration    Feature = "migration"
)

// Reserve names the server's own reserve that a role draws on.
type Reserve string

// The reserves. An ordinary role has neither.
const (
	SuperuserReserve Reserve = "superuser"
	ProviderReserve  Reserve = "provider"
)

// Sessions is a number of client connections that are alike.
type Sessions struct {
	// Address is the client's, and empty on a Unix socket.
	Address string
	Role    string
	State   State
	// Feature is empty unless their last statement or their locks show one.
	Feature Feature
	Count   int
	// Longest is the longest that one of them has been in its state.
	Longest time.Duration
	// InUse counts those that are not idle, or have been for under 2 ms: a busy pool's
	// connection is idle while an answer and the next statement are on their way.
	InUse int
	// Blocked counts those that wait for a lock, and Working those that use the server's processors or disks.
	Blocked, Working int
	// TransactionAge is the median age of their transactions.
	TransactionAge time.Duration
	Reserve        Reserve
}

// Statements are matched on the server: their text can hold secrets. An advisory
// lock on an idle connection is a session's, since no transaction is open.
const activityQuery = `
SELECT coalesce(host(client_addr), ''),
       coalesce(usename::text, ''),
       CASE WHEN state IN ('active', 'fastpath function call') THEN 'active'
            WHEN state LIKE 'idle in transaction%' THEN 'idle_in_transaction'
            ELSE 'idle' END,
       CASE WHEN state = 'idle' AND pid IN (SELECT pid FROM pg_locks WHERE $1 AND locktype = 'advisory') THEN 'advisory_lock'
            WHEN NOT $1 THEN ''
            WHEN query ~* '^\s*listen\s' THEN 'listen'
            WHEN query ~* '^\s*set\s+(session\s+)?search_path\M' THEN 'search_path'
            WHEN query ~* '^\s*(create|alter|drop)\s+(unique\s+)?index\s|^\s*alter\s+table\s' THEN 'migration'
            ELSE '' END,
       count(*),
       coalesce(max(greatest(statement_timestamp() - state_change, '0')), '0'),
       count(*) FILTER (WHERE state <> 'idle' OR state_change > statement_timestamp() - interval '2 ms'),
       count(*) FILTER (WHERE wait_event_type = 'Lock'),
       count(*) FILTER (WHERE state = 'active' AND coalesce(wait_event_type, '') NOT IN ('Lock', 'Timeout', 'Client')),
       greatest(percentile_disc(0.5) WITHIN GROUP (ORDER BY statement_timestamp() - xact_start), '0'),
       coalesce((SELECT CASE WHEN rolname IN ('rdsadmin', 'azuresu', 'azure_superuser', 'cloudsqladmin', 'cloudsqlagent', 'alloydbadmin') THEN 'provider'
                             WHEN rolsuper THEN 'superuser'
                             WHEN pg_has_role(oid, to_regrole('pg_use_reserved_connections')::oid, 'USAGE') THEN 'provider' END
                   FROM pg_roles WHERE oid = usesysid), '')
  FROM pg_stat_activity
 WHERE backend_type = 'client backend' AND pid <> pg_backend_pid()
 GROUP BY 1, 2, 3, 4, usesysid
 ORDER BY 1, 2, 3, 4`

// Sessions reads the connections that use up max_connections, less its own. The
// answer is whole only if Server.SeesActivity. Features cost a read of pg_locks,
// so they are looked for only on request.
func (c *Conn) Sessions(ctx context.Context, features bool) ([]Sessions, error) {
	return query(ctx, c, pgx.RowToStructByPos[Sessions], activityQuery, features)
}
