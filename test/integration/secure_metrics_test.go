package integration

import (
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolbudget/poolbudget/controllers/certificate"
	"github.com/poolbudget/poolbudget/test/harness"
	"github.com/poolbudget/poolbudget/test/harness/controlplane"
	"github.com/poolbudget/poolbudget/test/harness/kube"
)

func TestSecureMetricsAreOnlyForTheirReaders(t *testing.T) {
	t.Parallel()
	own, err := controlplane.Start(controlplane.Options{SecureMetrics: true, OwnCertificate: true, NoControllers: true, NoKubelet: true, Logs: "metrics"})
	harness.Must(t, err)
	defer own.Stop()
	s := &kube.Scope{Name: "default", Cluster: own.Cluster, T: t}
	s.Kubectl("create", "serviceaccount", "prometheus")
	token := s.Kubectl("create", "token", "prometheus")

	// It trusts what the ServiceMonitor trusts.
	var secret corev1.Secret
	harness.Must(t, own.Client.Get(t.Context(), client.ObjectKey{Namespace: kube.OperatorNamespace, Name: certificate.SecretName}, &secret))
	answers := func(scheme, token string, want int) error {
		scraper, err := rest.HTTPClientFor(&rest.Config{
			BearerToken: token, TLSClientConfig: rest.TLSClientConfig{CAData: secret.Data["ca.crt"], ServerName: kube.WebhookHost},
		})
		harness.Must(t, err)
		response, err := scraper.Get(scheme + "://" + own.Managers[0].MetricsAddress() + "/metrics")
		if err != nil {
			return err
		}
		defer response.Body.Close()
		body, _ := io.ReadAll(response.Body) // A refusal of plain HTTP may end in a reset.
		return errors.Join(harness.Equal("status", response.StatusCode, want),
			harness.Equal("it shows metrics", strings.Contains(string(body), "# TYPE"), want == http.StatusOK))
	}
	harness.Eventually(t, func() error { return answers("https", "", http.StatusUnauthorized) })
	harness.Eventually(t, func() error { return answers("http", "", http.StatusBadRequest) })
	harness.Must(t, answers("https", "not-a-token", http.StatusUnauthorized))
	harness.Must(t, answers("https", token, http.StatusForbidden))

	s.Kubectl(strings.Fields(strings.NewReplacer("kubectl ", "", "\\\n", "", "monitoring:", "default:").
		Replace(harness.Sample(t, "docs/install.md", "sh", "poolbudget-metrics-reader")))...)
	harness.Eventually(t, func() error { return answers("https", token, http.StatusOK) })

	s.Kubectl("delete", "clusterrolebinding", "poolbudget-metrics-auth")
	harness.Eventually(t, func() error { return answers("https", token, http.StatusInternalServerError) })
}
