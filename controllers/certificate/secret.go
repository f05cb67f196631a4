package certificate

import (
	"context"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/open-policy-agent/cert-controller/pkg/rotator"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	applycorev1 "k8s.io/client-go/applyconfigurations/core/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolbudget/poolbudget/controllers/configurations"
)

// RBAC can hold a creation to one name only if it is an apply, which also takes "patch".
// +kubebuilder:rbac:groups="",resources=secrets,verbs=list;watch,namespace=poolbudget-system
// +kubebuilder:rbac:groups="",resources=secrets,verbs=get;create;patch;update,resourceNames=poolbudget-webhook-cert,namespace=poolbudget-system

const (
	authorityName = "poolbudget-ca"
	authorityCert = "ca.crt"
	authorityKey  = "ca.key"

	authorityLife   = 10 * 365 * 24 * time.Hour
	certificateLife = 365 * 24 * time.Hour
	renewBefore     = 90 * 24 * time.Hour
)

// credentials are a sound content of the Secret.
type credentials struct {
	authority   *rotator.KeyPairArtifacts
	certificate tls.Certificate
}

func (c *credentials) sameAuthority(other *credentials) bool {
	return c.authority.Cert.Equal(other.authority.Cert)
}

// mendSecret returns what the Secret holds once it is sound, and nil if there is to be none.
func (k *Keeper) mendSecret(ctx context.Context) (stored *credentials, err error) {
	err = retry.RetryOnConflict(retry.DefaultRetry, func() error {
		secret, err := k.getOrCreate(ctx)
		if secret == nil {
			return err
		}
		before := secret.DeepCopy()
		filled, how, err := k.fill(secret)
		if err != nil {
			return err
		}
		if !equality.Semantic.DeepEqual(before, secret) {
			if err := k.client.Update(ctx, secret); err != nil {
				return err
			}
			k.report(ctx, corev1.EventTypeNormal, ReasonIssued, "The Secret had no certificate that is valid for long enough, and now has one "+how+".")
		}
		stored = filled
		return nil
	})
	return stored, err
}

// getOrCreate creates nothing once the webhooks are gone, so that an uninstall leaves no Secret behind.
func (k *Keeper) getOrCreate(ctx context.Context) (*corev1.Secret, error) {
	secret, key := &corev1.Secret{}, client.ObjectKey{Namespace: k.Namespace, Name: SecretName}
	err := k.client.Get(ctx, key, secret)
	if apierrors.IsNotFound(err) {
		var sibling admissionv1.MutatingWebhookConfiguration
		if err := k.client.Get(ctx, configurations.Key, &sibling); err != nil {
			return nil, client.IgnoreNotFound(err)
		}
		// Helm knows its objects by these. One that an upgrade changes, such as the version, would make it conflict.
		empty := applycorev1.Secret(key.Name, key.Namespace).
			WithLabels(pick(sibling.Labels, "app.kubernetes.io/name", "app.kubernetes.io/instance", "app.kubernetes.io/managed-by")).
			WithAnnotations(pick(sibling.Annotations, "meta.helm.sh/release-name", "meta.helm.sh/release-namespace"))
		if err := k.client.Apply(ctx, empty); err != nil {
			return nil, err
		}
		k.report(ctx, corev1.EventTypeWarning, ReasonSecretRecreated, "The Secret of the webhooks' certificate was missing, and has been created again.")
		err = k.client.Get(ctx, key, secret)
	}
	if err != nil {
		return nil, err
	}
	return secret, nil
}

func pick(from map[string]string, keys ...string) map[string]string {
	picked := maps.Clone(from)
	maps.DeleteFunc(picked, func(key, _ string) bool { return !slices.Contains(keys, key) })
	return picked
}

// fill replaces what is unsound in the Secret, or due for renewal. It prefers
// the CA that this replica remembers to a new one, which nobody trusts yet.
func (k *Keeper) fill(secret *corev1.Secret) (_ *credentials, how string, err error) {
	now := k.Clock.Now()
	// Backdated for API servers whose clocks are behind.
	begin, horizon := now.Add(-time.Hour), now.Add(renewBefore)
	issuer := &rotator.CertRotator{
		CAName: authorityName, CAOrganization: "poolbudget", DNSName: fmt.Sprintf("poolbudget-webhook.%s.svc", k.Namespace),
		ExtKeyUsages: &[]x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	if secret.Data == nil {
		secret.Data = map[string][]byte{}
	}
	data := secret.Data

	authority, how := readAuthority(data[authorityCert], data[authorityKey], now), "from the same CA"
	if authority == nil && k.stored != nil {
		authority = readAuthority(k.stored.authority.CertPEM, k.stored.authority.KeyPEM, now)
	}
	if authority == nil {
		if authority, err = issuer.CreateCACert(begin, now.Add(authorityLife)); err != nil {
			return nil, "", err
		}
		how = "from a new CA"
	}
	data[authorityCert], data[authorityKey] = authority.CertPEM, authority.KeyPEM

	if valid, _ := rotator.ValidCert(authority.CertPEM, data[corev1.TLSCertKey], data[corev1.TLSPrivateKeyKey], issuer.DNSName, issuer.ExtKeyUsages, horizon); !valid {
		if data[corev1.TLSCertKey], data[corev1.TLSPrivateKeyKey], err = issuer.CreateCertPEM(authority, begin, now.Add(certificateLife)); err != nil {
			return nil, "", err
		}
	}
	certificate, err := tls.X509KeyPair(data[corev1.TLSCertKey], data[corev1.TLSPrivateKeyKey])
	return &credentials{authority, certificate}, how, err
}

// readAuthority returns nil for a CA that cannot sign, or is due for renewal.
func readAuthority(certPEM, keyPEM []byte, now time.Time) *rotator.KeyPairArtifacts {
	pair, err := tls.X509KeyPair(certPEM, keyPEM)
	if err != nil || !pair.Leaf.IsCA || pair.Leaf.NotAfter.Before(now.Add(renewBefore)) || pair.Leaf.NotBefore.After(now) {
		return nil
	}
	key, ok := pair.PrivateKey.(*rsa.PrivateKey)
	if !ok {
		return nil
	}
	return &rotator.KeyPairArtifacts{Cert: pair.Leaf, Key: key, CertPEM: certPEM, KeyPEM: keyPEM}
}
