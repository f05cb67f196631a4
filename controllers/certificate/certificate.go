// Package certificate keeps the webhooks' certificate: in its Secret, in the
// webhook configurations and in the server. Every replica mends whatever it finds
// amiss, from its memory where it can, and optimistic concurrency makes them agree.
package certificate

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"k8s.io/client-go/tools/record"

	"github.com/poolbudget/poolbudget/controllers/configurations"
)

// SecretName names the certificate's Secret.
const SecretName = "poolbudget-webhook-cert"

// The reasons of the events on the Secret.
const (
	// ReasonIssued: the Secret was filled, for the first time, for a renewal or after a loss.
	ReasonIssued = "CertificateIssued"
	// ReasonSecretRecreated: the Secret had been deleted.
	ReasonSecretRecreated = "SecretRecreated"
	// ReasonBundleWritten: a webhook configuration did not carry the right CAs.
	ReasonBundleWritten = "CABundleWritten"
	// ReasonFailed: the Secret or a webhook configuration cannot be written.
	ReasonFailed = "CertificateFailed"
)

const (
	// trustDelay is the time that API servers get to learn of a new CA before it is served.
	trustDelay = 5 * time.Second
	// overlap is how long the former CA stays trusted, for replicas that still serve it.
	overlap = time.Minute
	// checkInterval is the time between looks at the expiry.
	checkInterval = time.Hour
)

var errNotIssued = errors.New("the webhook certificate has not been issued yet")

// Keeper issues, renews and serves the certificate.
type Keeper struct {
	// Namespace is the operator's own.
	Namespace string
	Clock     clock.PassiveClock

	client client.Client
	events record.EventRecorder
	served atomic.Pointer[credentials]

	// stored is the last sound content of the Secret, and trustedSince when the
	// configurations were first seen to carry its CA. Only Reconcile uses them.
	stored       *credentials
	trustedSince time.Time
}

// ConfigureTLS makes a server use the current certificate.
func (k *Keeper) ConfigureTLS(config *tls.Config) {
	config.GetCertificate = func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
		if current := k.served.Load(); current != nil {
			return &current.certificate, nil
		}
		return nil, errNotIssued
	}
}

// Setup adds the keeper to a manager whose client does not read from a cache. A
// replica is ready once the API server trusts it, so an install that has finished admits pods.
func (k *Keeper) Setup(mgr manager.Manager) error {
	k.client, k.events = mgr.GetClient(), mgr.GetEventRecorderFor("poolbudget") //nolint:staticcheck // The newer API merges events that differ only in their message.
	again := handler.EnqueueRequestsFromMapFunc(func(context.Context, client.Object) []reconcile.Request {
		return []reconcile.Request{{NamespacedName: configurations.Key}}
	})
	return errors.Join(
		builder.ControllerManagedBy(mgr).Named("certificate").
			WatchesMetadata(&corev1.Secret{}, again).
			WatchesMetadata(&admissionv1.MutatingWebhookConfiguration{}, again, configurations.Named(configurations.Key.Name)).
			WatchesMetadata(&admissionv1.ValidatingWebhookConfiguration{}, again, configurations.Named(configurations.Key.Name)).
			WithOptions(controller.Options{
				NeedLeaderElection: new(false),
				RateLimiter:        workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](10*time.Millisecond, 5*time.Second),
			}).Complete(k),
		mgr.AddReadyzCheck("certificate", func(*http.Request) error {
			if k.served.Load() == nil {
				return errNotIssued
			}
			return nil
		}),
	)
}

// Reconcile mends the Secret, then the configurations, and only then changes what is served.
func (k *Keeper) Reconcile(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
	next, err := k.mendSecret(ctx)
	if next != nil {
		if k.stored == nil || !next.sameAuthority(k.stored) {
			k.trustedSince = time.Time{}
		}
		k.stored = next
	}
	wait := checkInterval
	// A Secret that cannot be written is no reason to leave the configurations without a CA.
	if k.stored != nil {
		var trustErr error
		wait, trustErr = k.serve(ctx)
		err = errors.Join(err, trustErr)
	}
	if err != nil {
		k.report(ctx, corev1.EventTypeWarning, ReasonFailed, fmt.Sprintf("The webhooks' certificate cannot be kept: %.500v", err))
		return reconcile.Result{}, err
	}
	return reconcile.Result{RequeueAfter: wait}, nil
}

// serve takes the stored certificate into use once it is trusted, and says when its next step is due.
func (k *Keeper) serve(ctx context.Context) (time.Duration, error) {
	settled := !k.trustedSince.IsZero() && k.Clock.Since(k.trustedSince) >= overlap
	if err := k.mendBundles(ctx, settled); err != nil {
		return 0, err
	}
	if k.trustedSince.IsZero() {
		k.trustedSince = k.Clock.Now()
	}
	if served, wait := k.served.Load(), trustDelay-k.Clock.Since(k.trustedSince); served != nil && !served.sameAuthority(k.stored) && wait > 0 {
		return wait, nil
	}
	k.served.Store(k.stored)
	if !settled {
		return overlap, nil
	}
	return checkInterval, nil
}

func (k *Keeper) report(ctx context.Context, kind, reason, message string) {
	log.FromContext(ctx).Info(message, "reason", reason)
	secret := &corev1.ObjectReference{APIVersion: "v1", Kind: "Secret", Namespace: k.Namespace, Name: SecretName}
	k.events.Event(secret, kind, reason, message)
}
