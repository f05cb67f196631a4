package inventory

import (
	"context"
	"slices"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/poolbudget/poolbudget/internal/release"
)

// renewalWait is long enough for a leader to renew its Lease, which it does every 600 ms.
const renewalWait = 1500 * time.Millisecond

// Operator is what the cluster shows of the operator. A status outlives it, and so cannot tell.
type Operator struct {
	// Unknown is set if the user may not read its Lease.
	Unknown bool
	// Leader is the replica that leads now; empty if none does.
	Leader string
	// LastLed is when one last did; zero if nothing shows that.
	LastLed time.Time
	// Released is set once its webhooks are gone.
	Released bool
}

// Operator finds out whether an operator runs.
func (c Cluster) Operator(ctx context.Context) (Operator, error) {
	webhooks := admissionv1.SchemeGroupVersion.WithResource("mutatingwebhookconfigurations")
	configuration, err := get[admissionv1.MutatingWebhookConfiguration](ctx, c, webhooks, "", release.WebhookConfiguration)
	operator, namespace := Operator{Released: apierrors.IsNotFound(err)}, metav1.NamespaceAll
	if err == nil && len(configuration.Webhooks) > 0 && configuration.Webhooks[0].ClientConfig.Service != nil {
		namespace = configuration.Webhooks[0].ClientConfig.Service.Namespace
	}
	lease, err := c.lease(ctx, namespace)
	if apierrors.IsForbidden(err) {
		operator.Unknown = true
		return operator, nil
	}
	leads := time.Since(renewed(lease)) < time.Duration(ptr.Deref(lease.LeaseDurationSeconds, 0))*time.Second
	// This machine's clock may be ahead of the cluster's.
	if err == nil && !leads && ptr.Deref(lease.HolderIdentity, "") != "" {
		time.Sleep(renewalWait)
		before := renewed(lease)
		lease, err = c.lease(ctx, namespace)
		leads = renewed(lease).After(before)
	}
	if leads {
		operator.Leader = ptr.Deref(lease.HolderIdentity, "")
	}
	if operator.Leader == "" {
		operator.LastLed = renewed(lease)
	}
	return operator, err
}

// lease is empty if there is none. An earlier installation may have left one in another namespace.
func (c Cluster) lease(ctx context.Context, namespace string) (coordinationv1.LeaseSpec, error) {
	leases, err := list[coordinationv1.Lease](ctx, c, coordinationv1.SchemeGroupVersion.WithResource("leases"), namespace,
		metav1.ListOptions{FieldSelector: "metadata.name=poolbudget"})
	if len(leases) == 0 {
		return coordinationv1.LeaseSpec{}, err
	}
	return slices.MaxFunc(leases, func(a, b *coordinationv1.Lease) int { return renewed(a.Spec).Compare(renewed(b.Spec)) }).Spec, err
}

func renewed(lease coordinationv1.LeaseSpec) time.Time {
	return ptr.Deref(lease.RenewTime, metav1.MicroTime{}).Time
}
