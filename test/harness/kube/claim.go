package kube

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/test/harness"
)

// Claim is the manifest of a claim on the scope's budget, for the pods with the label app=name. The spec is a YAML mapping without its braces.
func Claim(name, spec string) string {
	return ClaimOf(name, "{matchLabels: {app: "+name+"}}", spec)
}

// ClaimOf is Claim with another selector.
func ClaimOf(name, selector, spec string) string {
	return fmt.Sprintf("apiVersion: poolbudget.io/v1alpha1\nkind: PoolClaim\nmetadata: {name: %s}\nspec: {budget: $SCOPE, selector: %s, %s}", name, selector, spec)
}

// Pools is a claim's field that sizes an App between two bounds.
func Pools(least, most int) string {
	return fmt.Sprintf("pools: [{min: %d, max: %d, env: {POOL_SIZE: $(SIZE)}}]", least, most)
}

// WaitClaim waits until a claim's status is current, and its condition Ready has this reason and passes the checks.
func (s *Scope) WaitClaim(name, reason string, checks ...func(*v1alpha1.PoolClaimStatus) error) (message string) {
	s.T.Helper()
	harness.Eventually(s.T, func() error {
		var claim v1alpha1.PoolClaim
		harness.Must(s.T, s.Client.Get(context.Background(), client.ObjectKey{Name: name}, &claim))
		ready := meta.FindStatusCondition(claim.Status.Conditions, v1alpha1.ConditionReady)
		if ready == nil || claim.Status.ObservedGeneration != claim.Generation || ready.Reason != reason {
			return fmt.Errorf("want claim %s with the reason %s, got %+v", name, reason, ready)
		}
		for _, check := range checks {
			if err := check(&claim.Status); err != nil {
				return fmt.Errorf("claim %s: %w", name, err)
			}
		}
		message = ready.Message
		return nil
	})
	return message
}

// Holds is a check for WaitClaim.
func Holds(pods, held int64) func(*v1alpha1.PoolClaimStatus) error {
	return func(status *v1alpha1.PoolClaimStatus) error {
		return harness.Equal("pods and held", [2]int64{status.Pods, status.Held}, [2]int64{pods, held})
	}
}
