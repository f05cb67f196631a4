// Package v1alpha1 holds poolbudget's API: the kinds DatabaseBudget and PoolClaim, and the
// label and annotations through which a pod template joins a budget.
//
// +kubebuilder:object:generate=true
// +groupName=poolbudget.io
package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion names this API.
var GroupVersion = schema.GroupVersion{Group: "poolbudget.io", Version: "v1alpha1"}

// AddToScheme registers this API's kinds.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion, &DatabaseBudget{}, &DatabaseBudgetList{}, &PoolClaim{}, &PoolClaimList{})
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}
