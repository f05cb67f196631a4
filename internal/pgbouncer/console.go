package pgbouncer

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

const (
	// Timeout bounds the login and each command.
	Timeout = 3 * time.Second

	maxRows         = 100_000
	maxMessageBytes = 64 << 10
)

// pinnedSettings overrides what pgconn would take from PG* variables and from
// files in the home directory.
const pinnedSettings = "host=unset port=1 user=unset password=unset dbname=" + consoleDatabase +
	" passfile='' servicefile='' sslmode=disable sslrootcert='' sslcert='' sslkey='' sslpassword='' sslcertmode=allow" +
	" sslnegotiation=postgres connect_timeout=0 target_session_attrs=any channel_binding=prefer require_auth=''" +
	" min_protocol_version=3.0 max_protocol_version=3.0"

// Login is how to get into a console.
type Login struct {
	User, Password string
	// TLS is required when set. When nil, TLS is used if offered, with the
	// certificate unchecked, and a request for the password as clear text is refused.
	TLS *tls.Config
}

// Console is a session on one process's admin console. Close it soon: a
// PgBouncer that is shutting down waits for its clients.
type Console struct {
	conn     *pgconn.PgConn
	password string
}

// Dial logs in to the console at this address.
func Dial(ctx context.Context, address netip.AddrPort, login Login) (*Console, error) {
	config, err := pgconn.ParseConfig(pinnedSettings)
	if err != nil {
		return nil, fmt.Errorf("preparing the connection: %w", err)
	}
	config.Host, config.Port = address.Addr().String(), address.Port()
	config.User, config.Password = login.User, login.Password
	config.RuntimeParams = map[string]string{"application_name": "poolbudget"}
	config.MaxProtocolMessageBodyLen = maxMessageBytes
	config.TLSConfig = login.TLS
	if login.TLS == nil {
		config.TLSConfig = &tls.Config{InsecureSkipVerify: true} //nolint:gosec // As sslmode=prefer: there is no CA to check against.
		config.Fallbacks = []*pgconn.FallbackConfig{{Host: config.Host, Port: config.Port}}
		config.RequireAuth = "!password"
	}

	ctx, cancel := context.WithTimeout(ctx, Timeout)
	defer cancel()
	console := &Console{password: login.Password}
	if console.conn, err = pgconn.ConnectConfig(ctx, config); err != nil {
		return nil, console.explain("logging in", err)
	}
	return console, nil
}

// Close ends the session.
func (c *Console) Close(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), Timeout)
	defer cancel()
	_ = c.conn.Close(ctx) // The socket is closed either way.
}

// Snapshot reads the process's state.
func (c *Console) Snapshot(ctx context.Context) (Snapshot, error) {
	snapshot := Snapshot{Config: Config{}, Users: map[string]User{}, ReservePools: map[string]int{}, Stats: map[string]Stats{}}
	version := ""
	for _, show := range []struct {
		command string
		add     func(row)
	}{
		{"SHOW VERSION", func(r row) { version = r["version"] }},
		{"SHOW CONFIG", snapshot.addSetting},
		// The limits come before the counts, so that a count is never older than its limit.
		{"SHOW USERS", snapshot.addUser},
		{"SHOW DATABASES", snapshot.addDatabase},
		{"SHOW POOLS", snapshot.addPool},
		{"SHOW STATS", snapshot.addStats},
	} {
		if err := c.query(ctx, show.command, show.add); err != nil {
			return Snapshot{}, err
		}
	}
	var err error
	snapshot.Version, err = ParseVersion(version)
	return snapshot, err
}

func (c *Console) exec(ctx context.Context, command string) error {
	return c.query(ctx, command, func(row) {})
}

// query sends one command by the simple protocol, the only one that the console speaks.
func (c *Console) query(ctx context.Context, command string, add func(row)) error {
	ctx, cancel := context.WithTimeout(ctx, Timeout)
	defer cancel()
	results := c.conn.Exec(ctx, command)
	for rows := 0; results.NextResult(); {
		for result := results.ResultReader(); result.NextRow(); {
			rows++
			if rows > maxRows {
				cancel()
				_ = results.Close()
				return fmt.Errorf("%s: more than %d rows", command, maxRows)
			}
			values, r := result.Values(), row{}
			for i, field := range result.FieldDescriptions() {
				if i < len(values) {
					r[field.Name] = string(values[i])
				}
			}
			add(r)
		}
	}
	if err := results.Close(); err != nil {
		return c.explain(command, err)
	}
	return nil
}

// explain makes one short line that is fit for a condition. It drops the error's
// chain, which leads to the connection's configuration and so to the password.
func (c *Console) explain(action string, err error) error {
	cause := err.Error()
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		cause = refusal.Message
	} else if pgconn.Timeout(err) || errors.Is(err, context.DeadlineExceeded) {
		cause = fmt.Sprintf("no answer within %s", Timeout)
	} else {
		// With a fallback there is a line for each attempt, and the last one counts.
		cause = cause[strings.LastIndexByte(cause, '\n')+1:]
	}
	if c.password != "" {
		cause = strings.ReplaceAll(cause, c.password, "***")
	}
	return fmt.Errorf("%s: %.300s", action, strings.Join(strings.Fields(cause), " "))
}
