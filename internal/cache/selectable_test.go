package cache

import (
	"fmt"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/workload"
)

func TestRefusedClaimsDoNotGrowTheLabelIndex(t *testing.T) {
	claim := func(key string) *workload.Object {
		read, _ := workload.ClaimKind.Read(&v1alpha1.PoolClaim{
			ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: key},
			Spec:       v1alpha1.PoolClaimSpec{Budget: "orders", Selector: metav1.LabelSelector{MatchLabels: map[string]string{key: "api"}}},
		})
		return read.Object
	}
	c, stored := New(), claim("app")
	c.Put(stored)
	c.Put(&workload.Object{Ref: workload.Ref{Kind: "Deployment", Namespace: "shop", Name: "api"}, Labels: "app=api"})
	for i := range 10 * spareKeys {
		c.Fork(claim(fmt.Sprint("refused-", i)))
		if selected, _ := c.SelectedBy(stored); len(selected) != 1 {
			t.Fatalf("after %d refused claims, the stored one selects %v", i+1, selected)
		}
	}
	if keys := len(c.byLabel["shop"].keys); keys > 2*spareKeys {
		t.Errorf("the index has %d keys for one claim", keys)
	}
}
