package scan

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// NewClaims starts claims that overlap with no other, in name or in selector.
type NewClaims struct {
	index labelIndex
	names sets.Set[workload.Ref]
}

// NewClaims is for the input's workloads.
func (in Input) NewClaims() NewClaims {
	return NewClaims{indexLabels(in.Workloads), sets.New[workload.Ref]().Union(in.Claims)}
}

// For returns a claim with this spec, or nil if no labels set the workload's pods apart.
func (n NewClaims) For(w Workload, spec v1alpha1.PoolClaimSpec) *v1alpha1.PoolClaim {
	selector := n.index.selectorOf(w)
	if selector == nil {
		return nil
	}
	ref := func(name string) workload.Ref {
		return workload.Ref{Kind: claimKind, Namespace: w.Namespace, Name: name}
	}
	name := freeName(w.Name, func(name string) bool { return n.names.Has(ref(name)) })
	n.names.Insert(ref(name))
	spec.Selector = *selector
	return &v1alpha1.PoolClaim{ObjectMeta: metav1.ObjectMeta{Namespace: w.Namespace, Name: name}, Spec: spec}
}

// ClaimManifest is a claim as YAML, with no more of its metadata than its name.
func ClaimManifest(claim *v1alpha1.PoolClaim) string {
	return manifestOf(claimKind, metav1.ObjectMeta{Namespace: claim.Namespace, Name: claim.Name}, claim.Spec)
}
