package postgres

import (
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
)

// The Secret's optional keys, named as cert-manager and CloudNativePG name them.
const (
	CAKey          = "ca.crt"
	CertificateKey = "tls.crt"
	PrivateKeyKey  = "tls.key"
)

const (
	connectTimeout  = 5 * time.Second
	maxMessageBytes = 1 << 20
)

// Target is a server and the credentials for it.
type Target struct {
	config *pgx.ConnConfig
	digest [sha256.Size]byte
}

// ParseSecret reads the connection string under key, and any certificates beside
// it. It opens no file, and its errors hold no part of the Secret.
func ParseSecret(data map[string][]byte, key string) (Target, error) {
	text, found := data[key]
	if !found {
		return Target{}, fmt.Errorf("it has no key %q", key)
	}
	config, err := parseConfig(string(text), len(data[CAKey]) > 0)
	if err != nil {
		return Target{}, fmt.Errorf("the connection string in key %q cannot be used: %w", key, err)
	}
	if err := addCertificates(config, data); err != nil {
		return Target{}, err
	}
	digest := sha256.Sum256(fmt.Appendf(nil, "%q", [][]byte{text, data[CAKey], data[CertificateKey], data[PrivateKeyKey]}))
	return Target{config: config, digest: digest}, nil
}

// Equal reports whether both were parsed from the same values.
func (t Target) Equal(other Target) bool { return t.digest == other.digest }

// SameServer reports whether both lead to one address, whatever their credentials.
func (t Target) SameServer(other Target) bool {
	return t.config.Host == other.config.Host && t.config.Port == other.config.Port
}

func parseConfig(text string, hasCA bool) (*pgx.ConnConfig, error) {
	// The one variable that pgx lets no keyword override.
	if os.Getenv("PGSERVICE") != "" {
		return nil, errors.New("PGSERVICE is set in the operator's environment; unset it")
	}
	s, err := parseSettings(text)
	if err != nil {
		return nil, err
	}
	// Whoever supplies a CA expects it to be checked.
	if hasCA && slices.Contains([]string{"allow", "prefer", "require"}, s["sslmode"]) {
		s["sslmode"] = "verify-ca"
	}
	config, err := pgx.ParseConfig(s.canonical())
	if err != nil {
		return nil, errors.New("require_auth is not valid, the ports do not match the hosts, or a value holds a NUL byte")
	}
	config.ConnectTimeout = connectTimeout
	config.MaxProtocolMessageBodyLen = maxMessageBytes
	config.RuntimeParams = map[string]string{
		"application_name": "poolbudget",
		// No user's function or view can then stand in for the catalog's.
		"search_path":                 "pg_catalog",
		"client_encoding":             "UTF8",
		"standard_conforming_strings": "on",
		// The server gives up first, so that a slow statement does not cost the connection.
		"statement_timeout": "4s",
		"lock_timeout":      "1s",
	}
	return config, nil
}

func addCertificates(config *pgx.ConnConfig, data map[string][]byte) error {
	var roots *x509.CertPool
	if pem := data[CAKey]; len(pem) > 0 {
		roots = x509.NewCertPool()
		if !roots.AppendCertsFromPEM(pem) {
			return fmt.Errorf("key %q holds no PEM certificate", CAKey)
		}
	}
	var own []tls.Certificate
	if len(data[CertificateKey])+len(data[PrivateKeyKey]) > 0 {
		pair, err := tls.X509KeyPair(data[CertificateKey], data[PrivateKeyKey])
		if err != nil {
			return fmt.Errorf("keys %q and %q are not a PEM certificate and its unencrypted key", CertificateKey, PrivateKeyKey)
		}
		own = append(own, pair)
	}
	attempts := []*tls.Config{config.TLSConfig}
	for _, fallback := range config.Fallbacks {
		attempts = append(attempts, fallback.TLSConfig)
	}
	for _, attempt := range attempts {
		if attempt != nil {
			attempt.RootCAs, attempt.Certificates = roots, own
		}
	}
	return nil
}
