package pooler

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/controllers/apiserver"
	"github.com/poolbudget/poolbudget/internal/pgbouncer"
)

const authorityKey = "ca.crt"

// readLogin returns a login with no user for a pooler whose console is not to be read.
func (p *pooler) readLogin(ctx context.Context, spec *v1alpha1.Pooler) (pgbouncer.Login, *pgbouncer.Problem) {
	if spec.ConsoleSecretRef == nil {
		return pgbouncer.Login{}, nil
	}
	if problem := p.checkNamespace(spec); problem != nil {
		return pgbouncer.Login{}, problem
	}
	ctx, cancel := context.WithTimeout(ctx, apiserver.RequestTimeout)
	defer cancel()
	var secret corev1.Secret
	var login pgbouncer.Login
	key := client.ObjectKey{Namespace: spec.Namespace, Name: spec.ConsoleSecretRef.Name}
	err := p.API.Get(ctx, key, &secret)
	if err == nil {
		login, err = loginIn(secret.Data, spec.ConsoleTLS)
	}
	if err != nil {
		return pgbouncer.Login{}, pgbouncer.Problemf(v1alpha1.ReasonConsoleUnreachable, "the console's Secret %s cannot be used: %.300v", key, err)
	}
	return login, nil
}

func loginIn(secret map[string][]byte, checked *v1alpha1.ConsoleTLS) (pgbouncer.Login, error) {
	// A value made with echo or from a file ends in a line break, which auth_file cannot hold.
	text := func(key string) string { return strings.TrimRight(string(secret[key]), "\r\n") }
	login := pgbouncer.Login{User: text(corev1.BasicAuthUsernameKey), Password: text(corev1.BasicAuthPasswordKey)}
	if login.User == "" || login.Password == "" {
		return pgbouncer.Login{}, errors.New("it needs the keys username and password")
	}
	if checked != nil {
		login.TLS = &tls.Config{ServerName: checked.ServerName, RootCAs: x509.NewCertPool()}
		if !login.TLS.RootCAs.AppendCertsFromPEM(secret[authorityKey]) {
			return pgbouncer.Login{}, fmt.Errorf("consoleTLS needs a PEM certificate in its key %s", authorityKey)
		}
	}
	return login, nil
}
