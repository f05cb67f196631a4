// Package certificates keeps the webhooks' certificate, through cert-controller.
// It serves the certificate straight from its Secret: a mounted copy would lag
// a minute behind the CA that the API server trusts.
package certificates

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"sync/atomic"

	"github.com/open-policy-agent/cert-controller/pkg/rotator"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/fields"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// +kubebuilder:rbac:groups="",resources=secrets,verbs=list;watch,namespace=poolbudget-system
// +kubebuilder:rbac:groups="",resources=secrets,verbs=update,resourceNames=poolbudget-webhook-cert,namespace=poolbudget-system
// +kubebuilder:rbac:groups=admissionregistration.k8s.io,resources=mutatingwebhookconfigurations;validatingwebhookconfigurations,verbs=list;watch
// +kubebuilder:rbac:groups=admissionregistration.k8s.io,resources=mutatingwebhookconfigurations;validatingwebhookconfigurations,verbs=get;update,resourceNames=poolbudget

const (
	secretName        = "poolbudget-webhook-cert"
	serviceName       = "poolbudget-webhook"
	configurationName = "poolbudget"
)

var errNotIssued = errors.New("the webhook certificate has not been issued yet")

// Keeper issues, renews and serves the certificate.
type Keeper struct {
	// Namespace is the operator's own, and Folder one that it can write to.
	Namespace, Folder string

	secrets, api client.Reader
	issued       atomic.Pointer[issued]
	trusted      atomic.Bool
}

type issued struct {
	certificate tls.Certificate
	authority   []byte
}

// CacheOptions confines the manager's cache to the certificate's Secret.
func (k *Keeper) CacheOptions() cache.Options {
	return cache.Options{
		DefaultNamespaces:    map[string]cache.Config{k.Namespace: {}},
		DefaultFieldSelector: fields.OneTermEqualSelector("metadata.name", secretName),
	}
}

// ConfigureTLS makes a server use the current certificate.
func (k *Keeper) ConfigureTLS(config *tls.Config) {
	config.GetCertificate = func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
		if current := k.issued.Load(); current != nil {
			return &current.certificate, nil
		}
		return nil, errNotIssued
	}
}

// Setup adds the keeper to a manager that was made with its CacheOptions.
func (k *Keeper) Setup(mgr manager.Manager) error {
	k.secrets, k.api = mgr.GetCache(), mgr.GetAPIReader()
	return errors.Join(
		rotator.AddRotator(mgr, &rotator.CertRotator{
			SecretKey: client.ObjectKey{Namespace: k.Namespace, Name: secretName},
			CertDir:   k.Folder, CAName: "poolbudget-ca", CAOrganization: "poolbudget",
			DNSName:    fmt.Sprintf("%s.%s.svc", serviceName, k.Namespace),
			IsReady:    make(chan struct{}),
			FieldOwner: "poolbudget",
			Webhooks:   []rotator.WebhookInfo{{Name: configurationName, Type: rotator.Mutating}, {Name: configurationName, Type: rotator.Validating}},
		}),
		builder.ControllerManagedBy(mgr).Named("certificate").For(&corev1.Secret{}).
			WithOptions(controller.Options{NeedLeaderElection: new(false)}).Complete(reconcile.Func(k.load)),
		mgr.AddReadyzCheck("certificate", k.ready),
	)
}

// load keeps the last good certificate while the Secret holds none.
func (k *Keeper) load(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	var secret corev1.Secret
	if err := k.secrets.Get(ctx, request.NamespacedName, &secret); err != nil || len(secret.Data[corev1.TLSCertKey]) == 0 {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	certificate, err := tls.X509KeyPair(secret.Data[corev1.TLSCertKey], secret.Data[corev1.TLSPrivateKeyKey])
	if err != nil {
		return reconcile.Result{}, reconcile.TerminalError(err)
	}
	k.issued.Store(&issued{certificate, secret.Data["ca.crt"]})
	// cert-controller stops the manager unless it finds this file. The key stays in memory.
	return reconcile.Result{}, os.WriteFile(filepath.Join(k.Folder, corev1.TLSCertKey), secret.Data[corev1.TLSCertKey], 0o600)
}

// ready passes once the API server trusts the certificate, so that an install that has finished admits pods.
func (k *Keeper) ready(request *http.Request) error {
	current := k.issued.Load()
	if current == nil {
		return errNotIssued
	}
	if k.trusted.Load() {
		return nil
	}
	var mutating admissionv1.MutatingWebhookConfiguration
	var validating admissionv1.ValidatingWebhookConfiguration
	for _, configuration := range []client.Object{&mutating, &validating} {
		if err := k.api.Get(request.Context(), client.ObjectKey{Name: configurationName}, configuration); client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	if len(mutating.Webhooks) > 0 && !bytes.Equal(mutating.Webhooks[0].ClientConfig.CABundle, current.authority) ||
		len(validating.Webhooks) > 0 && !bytes.Equal(validating.Webhooks[0].ClientConfig.CABundle, current.authority) {
		return errors.New("the webhook configurations do not carry the CA yet")
	}
	k.trusted.Store(true)
	return nil
}
