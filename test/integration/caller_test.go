package integration

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"net/http"
	"strings"
	"syscall"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/release"
	"github.com/poolbudget/poolbudget/test/harness"
	"github.com/poolbudget/poolbudget/test/harness/controlplane"
	"github.com/poolbudget/poolbudget/test/harness/kube"
)

func trusting(bundle []byte) *tls.Config {
	config := &tls.Config{RootCAs: x509.NewCertPool(), ServerName: kube.WebhookHost}
	config.RootCAs.AppendCertsFromPEM(bundle)
	return config
}

// secretPath is the path that all validating webhooks have, and an error until they have one.
func secretPath(c *controlplane.ControlPlane) (path string, err error) {
	configuration, err := c.Clientset.AdmissionregistrationV1().ValidatingWebhookConfigurations().
		Get(context.Background(), release.WebhookConfiguration, metav1.GetOptions{})
	if err != nil {
		return "", err
	}
	for _, webhook := range configuration.Webhooks {
		own := webhook.ClientConfig.Service.Path
		if own == nil || path != "" && path != *own {
			return "", errors.New(webhook.Name + " lacks the path")
		}
		path = *own
	}
	return path, nil
}

func TestOnlyTheAPIServerMayReserve(t *testing.T) {
	t.Parallel()
	s := cluster.Scope(t)
	s.ApplyBudget("maxConnections: 23")
	caller := &http.Client{Transport: &http.Transport{TLSClientConfig: trusting(cluster.Certificates.LocalServingCAData)}}
	defer caller.CloseIdleConnections()
	send := func(m *controlplane.Manager, path string, resource metav1.GroupVersionResource, object client.Object) (int, string) {
		t.Helper()
		review := admissionv1.AdmissionReview{
			TypeMeta: metav1.TypeMeta{APIVersion: "admission.k8s.io/v1", Kind: "AdmissionReview"},
			Request: &admissionv1.AdmissionRequest{
				UID: "1", Operation: admissionv1.Create, Namespace: s.Name, Name: object.GetName(),
				Resource: resource, Object: runtime.RawExtension{Object: object},
			},
		}
		response, err := caller.Post("https://"+m.WebhookAddress()+path, "application/json", strings.NewReader(asJSON(t, review)))
		harness.Must(t, err)
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		harness.Must(t, err)
		return response.StatusCode, string(body)
	}
	ask := func(m *controlplane.Manager, path string, size int) (int, string) {
		return send(m, path, metav1.GroupVersionResource{Group: "apps", Version: "v1", Resource: "deployments"},
			s.Deployment(kube.App{Name: "phantom", Replicas: 1, Pools: kube.Pool(size, size)}))
	}
	for _, m := range cluster.Managers {
		for _, path := range []string{"/validate-workloads", "/", "/validate/", "/validate/" + strings.Repeat("a", 26)} {
			status, _ := ask(m, path, 10)
			harness.Must(t, harness.Equal("the answer at "+path, status, http.StatusNotFound))
		}
	}
	var reservations corev1.ConfigMap
	harness.Must(t, client.IgnoreNotFound(cluster.Client.Get(t.Context(),
		client.ObjectKey{Namespace: kube.OperatorNamespace, Name: "poolbudget-reservations"}, &reservations)))
	harness.Must(t, harness.Equal("the phantom is reserved", strings.Contains(reservations.Data["reservations.json"], s.Name), false))
	s.Deploy(kube.App{Name: "api", Replicas: 1, Pools: kube.Pool(10, 10)})

	t.Log("The pod webhook answers anybody, so it leaves what quotes the budget to a validating one.")
	huge := s.Pod(kube.App{Name: "huge", Pools: kube.Pool(1, 1)})
	huge.Annotations[v1alpha1.MaxPodsAnnotation] = "1000"
	s.Refuse(huge, "unplanned.poolbudget.io", "does not fit")
	_, answer := send(cluster.Managers[0], "/mutate-pods", metav1.GroupVersionResource{Version: "v1", Resource: "pods"}, huge)
	kube.Says(t, answer, `"allowed":true`)

	t.Log("Each replica answers at the configuration's path, and tells it to nobody.")
	path, err := secretPath(cluster)
	harness.Must(t, err)
	for _, m := range cluster.Managers {
		_, answer := ask(m, path, 11)
		kube.Says(t, answer, "does not fit")
		metrics, err := m.Metrics()
		harness.Must(t, err)
		harness.Must(t, harness.Equal("the path shows", strings.Contains(metrics+m.Log(), strings.TrimPrefix(path, "/validate/")), false))
	}
}

// It has a control plane of its own, since it removes the webhooks and freezes the operator.
func TestTheWebhooksComeBackAndSpareTheSystemsNamespaces(t *testing.T) {
	t.Parallel()
	own, err := controlplane.Start(controlplane.Options{Replicas: 2, NoControllers: true, NoKubelet: true, Logs: "callers"})
	harness.Must(t, err)
	defer own.Stop()

	t.Log("Applying the chart again keeps the path, and after a release there is a new one.")
	first, err := secretPath(own)
	harness.Must(t, errors.Join(err, own.ApplyWebhooks(t.Context())))
	kept, err := secretPath(own)
	harness.Must(t, errors.Join(err, harness.Equal("path", kept, first)))
	harness.Must(t, errors.Join(release.Run(t.Context(), own.Clientset, io.Discard), own.ApplyWebhooks(t.Context()), own.WaitForWebhooks(t.Context())))
	second, err := secretPath(own)
	harness.Must(t, errors.Join(err, harness.Equal("the path is the same", second == first, false)))
	harness.Consistently(t, time.Second, func() error { return own.ProbeWebhooks(t.Context()) })

	_, err = own.Kubectl("apply", "--filename=testdata/keda.yaml", "--filename=testdata/argo.yaml")
	harness.Must(t, err)
	_, err = own.Kubectl("wait", "--for=condition=Established", "crd", "--all")
	harness.Must(t, err)
	var scopes []*kube.Scope
	for _, namespace := range []string{metav1.NamespaceSystem, kube.OperatorNamespace} {
		scopes = append(scopes, &kube.Scope{Name: namespace, Cluster: own.Cluster, Client: client.NewNamespacedClient(own.Client, namespace), T: t})
	}

	t.Log("Labelled templates are refused there.")
	const labelled = `{metadata: {labels: {poolbudget.io/budget: orders}, annotations: {poolbudget.io/pools: "- {size: 1}"}}}`
	for _, s := range scopes {
		s.Refuse(s.Deployment(kube.App{Name: "api", Pools: kube.Pool(1, 1)}), "never sized or gated")
		s.Refuse(`{apiVersion: argoproj.io/v1alpha1, kind: Rollout, metadata: {name: api}, spec: {template: `+labelled+`}}`, "never sized or gated")
		s.Refuse(`{apiVersion: keda.sh/v1alpha1, kind: ScaledJob, metadata: {name: api}, spec: {jobTargetRef: {template: `+labelled+`}}}`, "never sized or gated")
	}

	t.Log("Nothing else there waits for a frozen operator.")
	unanswered := func() (counts string) {
		metrics, err := own.Kubectl("get", "--raw=/metrics")
		harness.Must(t, err)
		for line := range strings.Lines(metrics) {
			if strings.HasPrefix(line, "apiserver_admission_webhook_fail_open_count") {
				counts += line
			}
		}
		return counts
	}
	before := unanswered()
	for _, m := range own.Managers {
		harness.Must(t, m.Signal(syscall.SIGSTOP))
	}
	for _, s := range scopes {
		s.Apply(s.Deployment(kube.App{Name: "dns", Replicas: 1}), `
{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: dns},
 spec: {maxReplicas: 5, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: dns}}}`,
			`{apiVersion: keda.sh/v1alpha1, kind: ScaledObject, metadata: {name: dns}, spec: {scaleTargetRef: {name: dns}}}`,
			`{apiVersion: keda.sh/v1alpha1, kind: ScaledJob, metadata: {name: dns}, spec: {}}`,
			`{apiVersion: argoproj.io/v1alpha1, kind: Rollout, metadata: {name: dns}, spec: {replicas: 1}}`)
		_, err := s.Scale("dns", 3)
		harness.Must(t, err)
	}
	harness.Must(t, harness.Equal("calls that got no answer", unanswered(), before))
}
