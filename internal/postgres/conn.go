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
	conn   *pgx.Conn
	target Target
}

// Connect opens a connection.
func Connect(ctx context.Context, target Target) (*Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	conn, err := pgx.ConnectConfig(ctx, target.config)
	if err != nil {
		return nil, target.explain(err)
	}
	return &Conn{conn: conn, target: target}, nil
}

// Target returns what the connection was opened with.
func (c *Conn) Target() Target { return c.target }

// Broken reports whether the connection has been lost.
func (c *Conn) Broken() bool { return c.conn.IsClosed() }

// Close ends the connection.
func (c *Conn) Close(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	_ = c.conn.Close(ctx) // The socket is closed either way.
}

// Error is a failure, in words that hold no password and that stay the same
// from one attempt to the next, so that it can stand in a status.
type Error struct {
	text string
	code string
}

func (e *Error) Error() string { return e.text }

// IsFull reports whether the server or the role had no connection left.
func IsFull(err error) bool { return hasCode(err, "53300") }

// IsDenied reports whether the operator's role lacks a privilege.
func IsDenied(err error) bool { return hasCode(err, "42501") }

func hasCode(err error, code string) bool {
	failure, ok := errors.AsType[*Error](err)
	return ok && failure.code == code
}

// explain drops err's chain, which leads to the password through pgx's config.
func (t Target) explain(err error) error {
	if err == nil {
		return nil
	}
	failure := &Error{text: cause(err)}
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		failure.code = refusal.Code
		failure.text = fmt.Sprintf("%.300s (SQLSTATE %s)", t.redact(refusal.Message), refusal.Code)
	} else {
		failure.text = fmt.Sprintf("%.300s", t.redact(failure.text))
	}
	return failure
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
