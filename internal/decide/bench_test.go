package decide_test

import (
	"fmt"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/decide"
	fixture "github.com/poolbudget/poolbudget/internal/decide/decidetest"
	"github.com/poolbudget/poolbudget/internal/demand"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// BenchmarkDecisions times the two decisions that something waits for, in a full budget with five pods for each workload.
func BenchmarkDecisions(b *testing.B) {
	declaration := workload.Declare(map[string]string{v1alpha1.BudgetLabel: "db"}, map[string]string{v1alpha1.PoolsAnnotation: "- {driver: hikari, min: 2, max: 500}"})
	object := func(i int) *workload.Object {
		return &workload.Object{Ref: workload.Ref{Kind: "StatefulSet", Namespace: "shop", Name: fmt.Sprint("service-", i)}, Declaration: declaration, Scale: workload.Scale{Replicas: 6}}
	}
	pod := func(owner workload.Ref, name string) *workload.Pod {
		return &workload.Pod{Name: name, UID: types.UID(name), Owner: owner, Declaration: declaration, Gated: true}
	}
	for _, workloads := range []int{200, 2000} {
		index, now := demand.NewIndex(), time.Now()
		budget := v1alpha1.DatabaseBudget{ObjectMeta: metav1.ObjectMeta{Name: "db", Generation: 1}, Spec: v1alpha1.DatabaseBudgetSpec{MaxConnections: 100_000}}
		index.SetBudget(budget.DeepCopy())
		for i := range workloads {
			index.Put(object(i))
			for j := range 5 {
				index.PutPod(pod(object(i).Ref, fmt.Sprint(i, "-", j)).Granted([]workload.Charge{{Account: "db", Connections: 8}}, []int{8}))
			}
		}
		decider := decide.New(index, "leader")
		budget.Status = decider.Open("db", now).Status()
		budget.Status.Leader = "leader"
		index.SetBudget(&budget)

		b.Run(fmt.Sprint("grant/", workloads), func(b *testing.B) {
			for b.Loop() {
				index.PutPod(pod(object(0).Ref, "new"))
				if granted := len(decider.Pass([]string{"db"}, now).Grants); granted != 1 {
					b.Fatalf("granted %d pods", granted)
				}
				index.DeletePod("new")
			}
		})
		b.Run(fmt.Sprint("admit/", workloads), func(b *testing.B) {
			for b.Loop() {
				if v := fixture.DryRun(index, object(-1), now); v.Refused() {
					b.Fatal(v.Refusal)
				}
			}
		})
	}
}
