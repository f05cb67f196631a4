package postgres

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"
)

// Server holds the settings that bear on connections. Those that a session can
// change are as the operator's own session has them.
type Server struct {
	// Version is the major version.
	Version        int
	MaxConnections int
	// Reserved is the sum of the reserve settings, a provider's included.
	Reserved int
	// WorkMem is in bytes.
	WorkMem int64
	Timeouts
	// SeesActivity is false when other roles' connections are hidden.
	SeesActivity bool
}

// Timeouts end idle sessions. Zero is off.
type Timeouts struct {
	IdleInTransaction time.Duration
	IdleSession       time.Duration
	// Transaction exists from PostgreSQL 17.
	Transaction time.Duration
}

// A setting that this version or provider does not have counts as 0.
const serverQuery = `
SELECT current_setting('server_version_num')::int / 10000,
       current_setting('max_connections')::int,
       (SELECT coalesce(sum(nullif(current_setting(name, true), '')::int), 0)
          FROM unnest(ARRAY['superuser_reserved_connections', 'reserved_connections',
                            'rds.rds_superuser_reserved_connections', 'rds.rds_reserved_connections']) AS name),
       pg_size_bytes(current_setting('work_mem')),
       current_setting('idle_in_transaction_session_timeout')::interval,
       coalesce(current_setting('idle_session_timeout', true), '0')::interval,
       coalesce(current_setting('transaction_timeout', true), '0')::interval,
       pg_has_role('pg_read_all_stats', 'USAGE')`

// Server reads the server's settings.
func (c *Conn) Server(ctx context.Context) (Server, error) {
	rows, err := query(ctx, c, pgx.RowToStructByPos[Server], serverQuery)
	if err != nil {
		return Server{}, err
	}
	if len(rows) != 1 {
		return Server{}, errors.New("the server did not return its settings")
	}
	return rows[0], nil
}
