// Package postgres reads a PostgreSQL server's limits and activity over one
// connection, and sets role limits on it.
package postgres

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// callTimeout ends a call to a server that has stopped answering.
const callTimeout = 10 * time.Second

// Conn is one connection. It is not safe for concurrent use.
type Conn struct {
	target Target
	conn   *pgx.Conn
}

// Connect opens a connection.
func Connect(ctx context.Context, target Target) (*Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	conn, err := pgx.ConnectConfig(ctx, target.config)
	if err != nil {
		return nil, target.explain(err)
	}
	return &Conn{target: target, conn: conn}, nil
}

// Broken reports whether the connection has been lost.
func (c *Conn) Broken() bool { return c.conn.IsClosed() }

// Close ends the connection.
func (c *Conn) Close(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	_ = c.conn.Close(ctx) // The socket is closed either way.
}

// sqlState is the code of a server's refusal.
type sqlState string

func (s sqlState) Error() string { return "SQLSTATE " + string(s) }

const (
	// ErrFull means that the server or the role had no connection left.
	ErrFull sqlState = "53300"
	// ErrDenied means that the operator's role lacks a privilege.
	ErrDenied sqlState = "42501"
)

// explain gives words that hold no password and that stay the same from one attempt to the next, so
// that they can stand in a status. It drops err's chain, which leads to the password through pgx's config.
func (t Target) explain(err error) error {
	if err == nil {
		return nil
	}
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		return fmt.Errorf("%.300s (%w)", t.redact(refusal.Message), sqlState(refusal.Code))
	}
	return fmt.Errorf("%.300s", t.redact(cause(err)))
}

func (t Target) redact(text string) string {
	if t.config.Password == "" {
		return text
	}
	return strings.ReplaceAll(text, t.config.Password, "***")
}

// cause leaves out source ports and the time of day.
func cause(err error) string {
	if lookup, ok := errors.AsType[*net.DNSError](err); ok {
		return "cannot resolve " + lookup.Name
	}
	if timeout, ok := errors.AsType[net.Error](err); ok && timeout.Timeout() {
		return "the server did not answer in time"
	}
	if invalid, ok := errors.AsType[x509.CertificateInvalidError](err); ok && invalid.Reason == x509.Expired {
		return "the server's certificate has expired or is not yet valid"
	}
	if operation, ok := errors.AsType[*net.OpError](err); ok {
		return operation.Err.Error()
	}
	return strings.Join(strings.Fields(err.Error()), " ")
}

func query[T any](ctx context.Context, c *Conn, scan pgx.RowToFunc[T], sql string, arguments ...any) ([]T, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	rows, _ := c.conn.Query(ctx, sql, arguments...) // CollectRows returns its error.
	result, err := pgx.CollectRows(rows, scan)
	return result, c.target.explain(err)
}
