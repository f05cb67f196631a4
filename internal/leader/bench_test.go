package leader_test

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/cache"
	"github.com/poolbudget/poolbudget/internal/leader"
	fixture "github.com/poolbudget/poolbudget/internal/leader/leadertest"
	"github.com/poolbudget/poolbudget/internal/verdict"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// BenchmarkDecisions times the decisions that something waits for, in a full budget with five pods for each workload.
func BenchmarkDecisions(b *testing.B) {
	declaration := workload.Declare(map[string]string{v1alpha1.BudgetLabel: "db"}, map[string]string{v1alpha1.PoolsAnnotation: "- {driver: hikari, min: 2, max: 500}"})
	object := func(i int) *workload.Object {
		return &workload.Object{Ref: workload.Ref{Kind: "StatefulSet", Namespace: "shop", Name: fmt.Sprint("service-", i)}, Declaration: declaration, Scale: workload.Scale{Replicas: 6}}
	}
	pod := func(owner workload.Ref, name string) *workload.Pod {
		return &workload.Pod{Name: name, UID: types.UID(name), Owner: owner, Declaration: declaration, Gated: true}
	}
	for _, workloads := range []int{20, 200, 2000} {
		index, now := cache.New(), time.Now()
		budget := v1alpha1.DatabaseBudget{ObjectMeta: metav1.ObjectMeta{Name: "db", Generation: 1}, Spec: v1alpha1.DatabaseBudgetSpec{MaxConnections: int32(50 * workloads)}}
		index.SetBudget(budget.DeepCopy())
		for i := range workloads {
			index.Put(object(i))
			for j := range 5 {
				index.PutPod(pod(object(i).Ref, fmt.Sprint(i, "-", j)).Granted([]workload.Charge{{Account: "db", Connections: 8}}, []int{8}))
			}
		}
		term := &leader.Term{Identity: "leader", Cache: index, Clock: fixture.Clock{At: &now}}
		budget.Status = term.Snapshot("db").Status()
		budget.Status.Leader = "leader"
		index.SetBudget(&budget)

		grant := func(b *testing.B, budget string, pod func() *workload.Pod) {
			for b.Loop() {
				index.PutPod(pod())
				if granted := len(term.Schedule(budget).Grants); granted != 1 {
					b.Fatalf("granted %d pods", granted)
				}
				index.DeletePod("new")
			}
		}
		b.Run(fmt.Sprint("grant/", workloads), func(b *testing.B) {
			b.ReportAllocs()
			grant(b, "db", func() *workload.Pod { return pod(object(0).Ref, "new") })
		})
		b.Run(fmt.Sprint("grant-in-another-budget-while-this-one-is-replanned/", workloads), func(b *testing.B) {
			quiet := fixture.Deployment("quiet", 6, "size: 2")
			other := v1alpha1.DatabaseBudget{ObjectMeta: metav1.ObjectMeta{Name: fixture.Orders, Generation: 1}, Spec: budget.Spec}
			index.SetBudget(other.DeepCopy())
			index.Put(quiet)
			other.Status = term.Snapshot(fixture.Orders).Status()
			other.Status.Leader = "leader"
			index.SetBudget(&other)
			ctx, stop := context.WithCancel(b.Context())
			var busy sync.WaitGroup
			busy.Go(func() {
				for replicas := 0; ctx.Err() == nil; replicas++ {
					index.Put(object(1).WithReplicas(6 + replicas%2))
					term.Schedule("db")
				}
			})
			grant(b, fixture.Orders, func() *workload.Pod {
				return &workload.Pod{Name: "new", UID: "new", Owner: quiet.Ref, Declaration: quiet.Declaration, Gated: true}
			})
			stop()
			busy.Wait()
		})
		b.Run(fmt.Sprint("admit/", workloads), func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if v := fixture.DryRun(index, object(-1), now); v.Refused() || len(v.Warnings()) == 0 {
					b.Fatal("it is refused, or shrinks no pool: ", v.Refusal)
				}
			}
		})
		b.Run(fmt.Sprint("step/", workloads), func(b *testing.B) {
			b.ReportAllocs()
			for i := range workloads {
				autoscaler := fixture.HPA(object(i).Name, 20)
				autoscaler.Target, autoscaler.MinReplicas = object(i).Ref, 6
				index.Put(autoscaler)
			}
			shared := budget.DeepCopy()
			shared.Spec.Autoscaling = v1alpha1.AutoscalingShared
			index.SetBudget(shared)
			step := []verdict.Change{{Object: object(0).WithReplicas(10), Old: object(0), ScaleOnly: true}}
			for b.Loop() {
				verdicts, reserved := new(verdict.Reservations).Judge(index, step, nil, now)
				if verdicts[0].Warnings(); verdicts[0].Refused() || verdicts[0].Replicas > 0 || reserved == nil {
					b.Fatal("it is refused, shortened or not reserved: ", verdicts[0].Refusal)
				}
			}
		})
	}
}
