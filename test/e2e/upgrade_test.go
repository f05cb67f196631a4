package e2e

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolbudget/poolbudget/test/harness"
	"github.com/poolbudget/poolbudget/test/harness/kube"
	"github.com/poolbudget/poolbudget/test/harness/pgtest"
)

func TestUpgradeAndCertificateRotationDropNoRequest(t *testing.T) {
	db, s := pgtest.Start(t, pgtest.Options{Settings: map[string]string{"max_connections": "30"}}), cluster.Scope(t)
	s.ApplyBudget("maxConnections: 30")
	s.Deploy(kube.App{Name: "bystander", Replicas: 1, Pools: kube.Pool(2, 2), URL: db.URL(pgtest.App)})
	s.Deploy(kube.App{Name: "api", Replicas: 4, Pools: kube.Pool(2, 10), URL: db.URL(pgtest.App), Drain: 3 * time.Second})
	check := undisturbed(s, "bystander")
	old, err := cluster.OperatorPods(t.Context())
	harness.Must(t, err)
	stopProbing := probe(t, cluster.ProbeWebhooks)

	// Rotation comes first, so that the upgrade makes the API server connect anew under the new certificate.
	s.Restart("api")
	rotateCertificate(t)
	loseCertificate(t)
	s.WaitRollout("api")
	s.Restart("api")
	harness.Must(t, cluster.InstallChart("--reset-then-reuse-values", "--set=podAnnotations.upgraded=yes"))
	harness.Eventually(t, func() error { return gone(t, old) })
	s.WaitRollout("api")

	stopProbing()
	check()
	harness.Must(t, harness.Equal("refusals", db.Refusals(), 0))
}

// gone is an error while any of these replicas is left.
func gone(t *testing.T, old []corev1.Pod) error {
	pods, err := cluster.OperatorPods(t.Context())
	for _, pod := range pods {
		if slices.ContainsFunc(old, func(former corev1.Pod) bool { return former.UID == pod.UID }) {
			return fmt.Errorf("%s is still there", pod.Name)
		}
	}
	return err
}

// probe sends admission requests until it is stopped, and fails the test for each that goes unanswered.
func probe(t *testing.T, ask func(context.Context) error) (stop func()) {
	t.Helper()
	stopped := make(chan struct{})
	var prober sync.WaitGroup
	prober.Go(func() {
		for probes := 0; ; probes++ {
			select {
			case <-stopped:
				t.Logf("%d probes", probes)
				return
			case <-time.After(25 * time.Millisecond):
				if err := ask(context.Background()); err != nil {
					t.Errorf("at %s: %v", time.Now().Format(time.StampMilli), err)
				}
			}
		}
	})
	stop = sync.OnceFunc(func() {
		close(stopped)
		prober.Wait()
	})
	t.Cleanup(stop)
	return stop
}

// rotateCertificate makes the operator issue a new certificate, as it does before
// one expires, and waits until every replica serves it.
func rotateCertificate(t *testing.T) {
	t.Helper()
	key, secret := client.ObjectKey{Namespace: kube.OperatorNamespace, Name: "poolbudget-webhook-cert"}, &corev1.Secret{}
	harness.Must(t, cluster.Client.Get(t.Context(), key, secret))
	old := secret.Data[corev1.TLSCertKey]
	delete(secret.Data, corev1.TLSCertKey)
	harness.Must(t, cluster.Client.Update(t.Context(), secret))

	harness.Eventually(t, func() error {
		harness.Must(t, cluster.Client.Get(t.Context(), key, secret))
		issued, _ := pem.Decode(secret.Data[corev1.TLSCertKey])
		if issued == nil || bytes.Equal(secret.Data[corev1.TLSCertKey], old) {
			return errors.New("no new certificate was issued")
		}
		config := &tls.Config{RootCAs: x509.NewCertPool(), ServerName: kube.WebhookHost}
		config.RootCAs.AppendCertsFromPEM(secret.Data["ca.crt"])
		pods, err := cluster.OperatorPods(t.Context())
		harness.Must(t, err)
		for _, pod := range pods {
			connection, err := tls.Dial("tcp", net.JoinHostPort(pod.Status.PodIP, "9443"), config)
			if err != nil {
				return err
			}
			served := connection.ConnectionState().PeerCertificates[0].Raw
			connection.Close()
			if !bytes.Equal(served, issued.Bytes) {
				return fmt.Errorf("%s serves the old certificate", pod.Name)
			}
		}
		return nil
	})
}

// loseCertificate deletes the certificate's Secret, and waits until the operator has made it again.
func loseCertificate(t *testing.T) {
	t.Helper()
	key, secret := client.ObjectKey{Namespace: kube.OperatorNamespace, Name: "poolbudget-webhook-cert"}, &corev1.Secret{}
	harness.Must(t, cluster.Client.Get(t.Context(), key, secret))
	harness.Must(t, cluster.Client.Delete(t.Context(), secret))
	harness.Eventually(t, func() error {
		var again corev1.Secret
		return errors.Join(cluster.Client.Get(t.Context(), key, &again), harness.Equal("it is filled", len(again.Data[corev1.TLSCertKey]) > 0, true))
	})
}
