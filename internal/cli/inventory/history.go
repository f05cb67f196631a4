package inventory

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/observe/history"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// History reads what the operator has stored of a budget's use.
func (c Cluster) History(ctx context.Context, budget *v1alpha1.DatabaseBudget) (*history.History, error) {
	if budget.Spec.Connection == nil {
		return nil, fmt.Errorf("DatabaseBudget %q has no history, since the operator does not read its server: set spec.connection", budget.Name)
	}
	none := fmt.Errorf(`DatabaseBudget %q has no history yet: the first is written half a minute after its server has been read, and "kubectl poolbudget status %[1]s" says whether it is`, budget.Name)
	ref := budget.Status.History
	if ref == nil {
		return nil, none
	}
	stored, err := get[corev1.ConfigMap](ctx, c, core("configmaps"), ref.Namespace, ref.Name)
	if apierrors.IsNotFound(err) {
		return nil, none
	}
	var read *history.History
	if err == nil {
		read, err = history.Decode(stored.BinaryData[history.Key])
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read the history in ConfigMap %s/%s: %w", ref.Namespace, ref.Name, err)
	}
	return read, nil
}

// PoolClaims lists the claims of all namespaces, as they were written.
func (c Cluster) PoolClaims(ctx context.Context) ([]*v1alpha1.PoolClaim, error) {
	return list[v1alpha1.PoolClaim](ctx, c, workload.ClaimKind.Resource, metav1.NamespaceAll, metav1.ListOptions{})
}
