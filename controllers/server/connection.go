package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/postgres"
)

const (
	defaultSecretKey = "uri"
	apiTimeout       = 5 * time.Second
)

// secretError is a fault of the Secret, as opposed to one of the server.
type secretError struct{ error }

// Conn is what the controller asks of a postgres.Conn.
type Conn interface {
	Server(ctx context.Context) (postgres.Server, error)
	Sessions(ctx context.Context, features bool) ([]postgres.Sessions, error)
	Backends(ctx context.Context) ([]postgres.Backend, error)
	Roles(ctx context.Context, names []string) (map[string]postgres.Role, error)
	NotedRoles(ctx context.Context, budget string) ([]string, error)
	SetLimits(ctx context.Context, role postgres.Role, limits postgres.RoleLimits, note *postgres.Note) error
	Broken() bool
	Close(ctx context.Context)
}

// Connect is Options.Connect for a real server.
func Connect(ctx context.Context, target postgres.Target) (Conn, error) {
	conn, err := postgres.Connect(ctx, target)
	if err != nil {
		return nil, err
	}
	return conn, nil
}

// connection keeps one session open to the server that a Secret leads to.
type connection struct {
	*Options
	conn   Conn
	target postgres.Target
	// ref is the Secret that conn was last checked against, at checked.
	ref     v1alpha1.SecretKeyReference
	checked time.Time
}

// open leaves a connection that matches the Secret, or none and an error.
func (c *connection) open(ctx context.Context, ref v1alpha1.SecretKeyReference) error {
	if c.conn != nil && c.conn.Broken() {
		c.close(ctx)
	}
	unchanged := c.conn != nil && c.ref == ref
	if unchanged && c.Clock.Since(c.checked) < c.Timing.Secret {
		return nil
	}
	target, transient, err := c.read(ctx, ref)
	if err != nil {
		if transient && unchanged {
			return nil
		}
		c.close(ctx)
		return secretError{fmt.Errorf("Secret %s/%s: %w", ref.Namespace, ref.Name, err)} //nolint:staticcheck // A kind's name.
	}
	c.ref, c.checked = ref, c.Clock.Now()
	if c.conn != nil && c.target.Equal(target) {
		return nil
	}
	conn, err := c.Connect(ctx, target)
	// A full server is when the old connection is needed most, and it would not be given back.
	if errors.Is(err, postgres.ErrFull) && c.conn != nil && c.target.SameServer(target) {
		return nil
	}
	c.close(ctx)
	c.conn, c.target = conn, target
	return err
}

// read reports a failure as transient when it says nothing about the Secret.
func (c *connection) read(ctx context.Context, ref v1alpha1.SecretKeyReference) (target postgres.Target, transient bool, err error) {
	if !slices.Contains(c.Namespaces, ref.Namespace) {
		return target, false, fmt.Errorf("the operator reads Secrets only in %q; move it, or add its namespace to the chart's databaseNamespaces", c.Namespaces)
	}
	ctx, cancel := context.WithTimeout(ctx, apiTimeout)
	defer cancel()
	var secret corev1.Secret
	if err := c.Reader.Get(ctx, client.ObjectKey{Namespace: ref.Namespace, Name: ref.Name}, &secret); err != nil {
		return target, !apierrors.IsNotFound(err) && !apierrors.IsForbidden(err), err
	}
	target, err = postgres.ParseSecret(secret.Data, cmp.Or(ref.Key, defaultSecretKey))
	return target, false, err
}

func (c *connection) close(ctx context.Context) {
	if c.conn != nil {
		c.conn.Close(ctx)
		c.conn = nil
	}
}
