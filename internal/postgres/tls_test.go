package postgres_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"net"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/util/keyutil"

	"github.com/poolbudget/poolbudget/internal/postgres"
	"github.com/poolbudget/poolbudget/test/harness"
	"github.com/poolbudget/poolbudget/test/harness/pgtest"
)

// selfSigned makes a certificate for 127.0.0.1 that is its own CA.
func selfSigned(t *testing.T, name string) (certificate, key []byte) {
	t.Helper()
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	harness.Must(t, err)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		NotAfter: time.Now().Add(time.Hour), IsCA: true, BasicConstraintsValid: true,
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, private.Public(), private)
	harness.Must(t, err)
	key, err = keyutil.MarshalPrivateKeyToPEM(private)
	harness.Must(t, err)
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), key
}

func TestSCRAMAndTLS(t *testing.T) {
	onEachVersion(t, func(t *testing.T, version int) {
		serverCertificate, serverKey := selfSigned(t, "server")
		clientCertificate, clientKey := selfSigned(t, "certified")
		db := pgtest.Start(t, pgtest.Options{
			Version: version, Settings: map[string]string{"ssl": "on", "ssl_ca_file": "clients.crt"},
			Files: map[string][]byte{"server.crt": serverCertificate, "server.key": serverKey, "clients.crt": clientCertificate},
			HBA:   []string{"hostssl all monitor all scram-sha-256", "hostssl all certified all cert", "host all monitor,certified all reject"},
		})
		db.Exec("CREATE ROLE monitor LOGIN PASSWORD 'hunter2'; CREATE ROLE certified LOGIN")

		type keys = map[string][]byte
		trusted, untrusted := keys{postgres.CAKey: serverCertificate}, keys{postgres.CAKey: clientCertificate}
		const login = "user=monitor password=hunter2 "
		for _, test := range []struct {
			settings string
			keys     keys
			refusal  string
		}{
			{login + "sslmode=verify-full channel_binding=require require_auth=scram-sha-256", trusted, ""},
			{login, nil, ""},
			{login + "sslmode=verify-ca host=localhost", trusted, ""},
			{login + "sslmode=verify-full host=localhost", trusted, "localhost"},
			{login + "sslmode=verify-full", untrusted, "unknown authority"},
			{login + "sslrootcert=system", nil, "unknown authority"},
			{login + "sslmode=require", untrusted, "unknown authority"},
			{login, untrusted, "unknown authority"},
			{login, keys{postgres.CAKey: []byte("hunter2")}, "holds no PEM certificate"},
			{"user=monitor password=hunter2x sslmode=verify-full", trusted, "password authentication failed"},
			{login + "dbname=hunter2 sslmode=require", nil, "does not exist"},
			{"user=certified sslmode=verify-full", trusted, "requires a valid client certificate"},
			{"user=certified", keys{postgres.CertificateKey: clientCertificate}, "not a PEM certificate and its unencrypted key"},
			{"user=certified sslmode=verify-full", keys{
				postgres.CAKey: serverCertificate, postgres.CertificateKey: clientCertificate, postgres.PrivateKeyKey: clientKey}, ""},
		} {
			_, err := dial(t, fmt.Sprintf("host=%s port=%d dbname=postgres %s", db.Host, db.Port, test.settings), test.keys)
			text := fmt.Sprintf("%v %#v", err, err)
			if (err == nil) != (test.refusal == "") || !strings.Contains(text, test.refusal) || strings.Contains(text, "hunter2") {
				t.Errorf("%s: got %v, want %q", test.settings, err, test.refusal)
			}
		}
	})
}
