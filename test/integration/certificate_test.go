package integration

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"syscall"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolbudget/poolbudget/controllers/certificate"
	"github.com/poolbudget/poolbudget/internal/release"
	"github.com/poolbudget/poolbudget/test/harness"
	"github.com/poolbudget/poolbudget/test/harness/controlplane"
	"github.com/poolbudget/poolbudget/test/harness/kube"
)

// handshakes connects anew to each replica as the API server would, which itself keeps its connections for long.
func handshakes(c *controlplane.ControlPlane, replicas []*controlplane.Manager) error {
	configuration, err := c.Clientset.AdmissionregistrationV1().MutatingWebhookConfigurations().
		Get(context.Background(), release.WebhookConfiguration, metav1.GetOptions{})
	if err != nil {
		return err
	}
	for _, m := range replicas {
		connection, err := tls.Dial("tcp", m.WebhookAddress(), trusting(configuration.Webhooks[0].ClientConfig.CABundle))
		if err != nil {
			return fmt.Errorf("%s: %w", m.Name, err)
		}
		connection.Close()
	}
	return c.ProbeWebhooks(context.Background())
}

// It has a control plane of its own, whose operator issues its certificate.
func TestTheCertificateMendsItself(t *testing.T) {
	t.Parallel()
	own, err := controlplane.Start(controlplane.Options{Replicas: 2, OwnCertificate: true, NoControllers: true, NoKubelet: true, Logs: "certificate"})
	harness.Must(t, err)
	defer own.Stop()
	s := &kube.Scope{Name: kube.OperatorNamespace, Cluster: own.Cluster, Client: client.NewNamespacedClient(own.Client, kube.OperatorNamespace), T: t}
	const secret = "secret/" + certificate.SecretName
	answering := func() error { return handshakes(own, own.Managers) }
	// mended waits for a sound Secret, with no failed admission meanwhile, and returns its content.
	mended := func(replicas ...*controlplane.Manager) map[string][]byte {
		t.Helper()
		var stored corev1.Secret
		harness.Eventually(t, func() error {
			harness.Must(t, handshakes(own, replicas))
			err := s.Client.Get(t.Context(), client.ObjectKey{Name: certificate.SecretName}, &stored)
			_, leafErr := tls.X509KeyPair(stored.Data["tls.crt"], stored.Data["tls.key"])
			_, caErr := tls.X509KeyPair(stored.Data["ca.crt"], stored.Data["ca.key"])
			return errors.Join(err, leafErr, caErr)
		})
		return stored.Data
	}
	first := mended(own.Managers...)

	for _, damage := range [][]string{
		{"delete", secret, "--wait=false"},
		{"patch", secret, `--patch={"data":null}`},
		{"patch", secret, `--patch={"stringData":{"ca.key":"garbage"}}`},
		{"patch", secret, `--patch={"stringData":{"ca.crt":"garbage","tls.key":"garbage"}}`},
	} {
		t.Log("kubectl", damage)
		s.Kubectl(damage...)
		harness.Must(t, harness.Equal("the CA is the same", bytes.Equal(mended(own.Managers...)["ca.crt"], first["ca.crt"]), true))
		harness.Consistently(t, 300*time.Millisecond, answering)
	}
	s.WaitEvent(certificate.ReasonSecretRecreated, certificate.SecretName)
	s.WaitEvent(certificate.ReasonIssued, "from the same CA")

	t.Log("A caBundle that is wiped or overwritten is written again.")
	for _, bundle := range []string{`null`, `"Z2FyYmFnZQ=="`} {
		s.Kubectl("patch", "mutatingwebhookconfiguration", release.WebhookConfiguration,
			`--patch={"webhooks":[{"name":"pods.poolbudget.io","clientConfig":{"caBundle":`+bundle+`}}]}`)
		harness.Eventually(t, answering)
	}

	t.Log("The Secret is lost while no replica runs.")
	for _, m := range own.Managers {
		m.Stop(syscall.SIGKILL)
	}
	s.Kubectl("delete", secret)
	for _, m := range own.Managers {
		harness.Must(t, m.Start())
	}
	harness.Eventually(t, answering)
	second := mended(own.Managers...)
	harness.Must(t, harness.Equal("the CA is the same", bytes.Equal(second["ca.crt"], first["ca.crt"]), false))

	t.Log("Another sound CA is put in. Each replica goes over to it, and is trusted all along.")
	for _, m := range own.Managers {
		m.Stop(syscall.SIGKILL)
	}
	// So that the bundle no longer holds the first CA.
	s.Kubectl("patch", "mutatingwebhookconfiguration", release.WebhookConfiguration,
		`--patch={"webhooks":[{"name":"pods.poolbudget.io","clientConfig":{"caBundle":null}}]}`)
	for _, m := range own.Managers {
		harness.Must(t, m.Start())
	}
	harness.Eventually(t, answering)
	s.Kubectl("patch", secret, `--patch={"data":`+asJSON(t, first)+`}`)
	for _, m := range own.Managers {
		harness.Eventually(t, func() error {
			harness.Must(t, answering())
			connection, err := tls.Dial("tcp", m.WebhookAddress(), trusting(first["ca.crt"]))
			if err != nil {
				return err
			}
			return connection.Close()
		})
	}

	t.Log("The operator may create no other Secret.")
	_, err = s.TryKubectl("create", "secret", "generic", "other", "--as=system:serviceaccount:"+kube.OperatorNamespace+":poolbudget")
	kube.Denied(t, err, "cannot create")
}
