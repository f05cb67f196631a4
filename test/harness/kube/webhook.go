package kube

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/poolbudget/poolbudget/test/harness"
)

// AddWebhook puts somebody else's webhook, Mutating or Validating, in front of the scope's requests that match the
// rule, until the test ends. Webhooks run in the order of their names. The API server takes a moment to start calling it.
func (s *Scope) AddWebhook(kind, name, rule string, answer admission.HandlerFunc) {
	s.T.Helper()
	server := httptest.NewTLSServer(&admission.Webhook{Handler: answer})
	s.T.Cleanup(server.Close)
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	configuration, err := s.objects(fmt.Sprintf(`
apiVersion: admissionregistration.k8s.io/v1
kind: %sWebhookConfiguration
metadata: {name: %s}
webhooks:
- name: neighbour.example.com
  admissionReviewVersions: [v1]
  sideEffects: None
  timeoutSeconds: 30
  namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: $SCOPE}}
  rules: [%s]
  clientConfig: {url: %q, caBundle: %s}`, kind, name, rule, server.URL, base64.StdEncoding.EncodeToString(authority)))
	harness.Must(s.T, err)
	s.Apply(configuration[0])
	s.T.Cleanup(func() { harness.Must(s.T, s.Cluster.Client.Delete(context.Background(), configuration[0])) })
}

// EditsPods is the answer of a webhook that makes this change to every pod.
func EditsPods(edit func(*corev1.Pod)) admission.HandlerFunc {
	return func(_ context.Context, request admission.Request) admission.Response {
		var pod corev1.Pod
		if err := json.Unmarshal(request.Object.Raw, &pod); err != nil {
			return admission.Errored(http.StatusBadRequest, err)
		}
		edit(&pod)
		changed, err := json.Marshal(pod)
		if err != nil {
			return admission.Errored(http.StatusInternalServerError, err)
		}
		return admission.PatchResponseFromRaw(request.Object.Raw, changed)
	}
}
