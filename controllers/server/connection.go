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

// connection keeps one session open to the server that a Secret leads to.
type connection struct {
	*Options
	conn *postgres.Conn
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
	if c.conn != nil && c.conn.Target.Equal(target) {
		return nil
	}
	conn, err := postgres.Connect(ctx, target)
	// A full server is when the old connection is needed most, and it would not be given back.
	if errors.Is(err, postgres.ErrFull) && c.conn != nil && c.conn.Target.SameServer(target) {
		return nil
	}
	c.close(ctx)
	c.conn = conn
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
