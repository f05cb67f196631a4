package kube

import (
	"context"
	"errors"
	"fmt"
	"strings"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/test/harness"
)

// WebhookHost is the name in the webhooks' certificate.
const WebhookHost = "poolbudget-webhook." + OperatorNamespace + ".svc"

// ProbePodWebhook fails unless a labelled pod is sized in a dry run.
func (c *Cluster) ProbePodWebhook(ctx context.Context) error {
	pod := (&Scope{Name: metav1.NamespaceDefault}).Pod(App{Name: "probe", Pools: Pool(1, 1)})
	if err := c.Client.Create(ctx, pod, client.DryRunAll); err != nil {
		return err
	}
	if _, sized := pod.Annotations[v1alpha1.SizeAnnotation(0)]; !sized {
		return errors.New("the pod webhook did not size a labelled pod")
	}
	return nil
}

// ProbeWebhooks asks both of the operator's webhook configurations about a dry
// run, and fails unless each one answers as it should.
func (c *Cluster) ProbeWebhooks(ctx context.Context) error {
	if err := c.ProbePodWebhook(ctx); err != nil {
		return err
	}
	s := &Scope{Name: metav1.NamespaceDefault}
	err := c.Client.Create(ctx, s.Deployment(App{Name: "probe", Pools: "malformed"}), client.DryRunAll)
	if err == nil || !strings.Contains(err.Error(), "denied the request") {
		return errors.Join(errors.New("the workload webhook did not refuse a malformed annotation"), err)
	}
	return nil
}

// WaitForWebhooks waits until the API server calls the operator.
func (c *Cluster) WaitForWebhooks(ctx context.Context) error {
	return harness.Poll(ctx, harness.Timeout, func() error { return c.ProbeWebhooks(ctx) })
}

// Leader is the name of the replica that holds the operator's Lease.
func (c *Cluster) Leader(ctx context.Context) (string, error) {
	var lease coordinationv1.Lease
	if err := c.Client.Get(ctx, client.ObjectKey{Namespace: OperatorNamespace, Name: "poolbudget"}, &lease); err != nil {
		return "", err
	}
	if lease.Spec.HolderIdentity == nil || *lease.Spec.HolderIdentity == "" {
		return "", fmt.Errorf("nobody holds the Lease %s", lease.Name)
	}
	name, _, _ := strings.Cut(*lease.Spec.HolderIdentity, "_")
	return name, nil
}
