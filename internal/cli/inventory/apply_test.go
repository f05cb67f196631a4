package inventory

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/cli/manifest"
)

func TestAnEditedDumpReplacesTheClustersBudget(t *testing.T) {
	stored := &v1alpha1.DatabaseBudget{
		ObjectMeta: metav1.ObjectMeta{Name: "orders", UID: "a", ResourceVersion: "7"},
		Spec:       v1alpha1.DatabaseBudgetSpec{MaxConnections: 100},
	}
	stored.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind("DatabaseBudget"))
	dump := stored.DeepCopy()
	dump.Spec.MaxConnections, stored.Status.Held = 50, 9

	state := New()
	state.SetBudget(stored)
	if err := state.Apply([]manifest.Object{{Object: dump}}); err != nil {
		t.Fatal(err)
	}
	if got := state.Budget("orders"); got.Spec.MaxConnections != 50 || got.Status.Held != 9 {
		t.Errorf("got %+v, want the dump's spec and the cluster's status", got.DatabaseBudget)
	}
}
