package bench

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"syscall"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/test/harness"
)

// BenchmarkClaims sets a cluster with claims beside one whose workloads have the label. All are in the pods' own namespace, which costs the most.
func BenchmarkClaims(b *testing.B) {
	labelled, claimed := &stage{arm: startArm(b, true)}, &stage{arm: startArm(b, true)}
	results := newTable(b, "Work, p50", "Claims", "With none", "With them", "Ratio", "Target")
	for _, s := range []*stage{labelled, claimed} {
		s.createBudget("bench")
	}
	for _, workloads := range []int{200, 2000} {
		added := workloads - claimed.workloads
		labelled.large = labelled.populate(added, 20, func(int) string { return "bench" })[0]
		claimed.large = claimed.populateClaimed(added)[0]
		for _, s := range []*stage{labelled, claimed} {
			s.workloads = workloads
			s.settle("bench", workloads)
		}
		compare := func(work, target string, rounds int, measure func(*stage) []float64) {
			var without, with []float64
			for range rounds {
				without, with = append(without, measure(labelled)...), append(with, measure(claimed)...)
			}
			results.row(work, strconv.Itoa(workloads), fmt.Sprintf("%.2f ms", median(without)), fmt.Sprintf("%.2f ms", median(with)), ratio(median(with), median(without)), target)
		}
		compare("Create an unrelated pod", "≤ 1.1×", 20, func(s *stage) []float64 {
			times, _ := s.each(25, 1, func(ctx context.Context, _, _ int) error {
				return s.Client.Create(ctx, s.pod(s.replicaSet(plain("unrelated", 1))))
			})
			return times
		})
		compare("Create a workload's pod, until ungated", "", 3, func(s *stage) []float64 { times, _ := s.start(20, 1); return times })
		compare("Join one more workload", "", 1, func(s *stage) []float64 {
			times, _ := s.each(5, 1, func(ctx context.Context, _, _ int) error {
				if s.workloads++; s == labelled {
					return s.Client.Create(ctx, deployment(s.name("joining"), "bench", 1))
				}
				joining := plain(s.name("joining"), 1)
				return errors.Join(s.Client.Create(ctx, joining), s.Client.Create(ctx, claimOf(joining)))
			})
			return times
		})
		results.row("The operator's memory", strconv.Itoa(workloads), fmt.Sprintf("%.0f MiB", labelled.memory("VmRSS")), fmt.Sprintf("%.0f MiB", claimed.memory("VmRSS")),
			ratio(claimed.memory("VmRSS"), labelled.memory("VmRSS")), "")
	}
}

// plain is a Deployment with no label or annotation.
func plain(name string, replicas int) *appsv1.Deployment {
	d := deployment(name, "", replicas)
	d.Spec.Template.Labels, d.Spec.Template.Annotations = d.Spec.Selector.MatchLabels, nil
	return d
}

func claimOf(d *appsv1.Deployment) *v1alpha1.PoolClaim {
	return &v1alpha1.PoolClaim{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: d.Name},
		Spec:       v1alpha1.PoolClaimSpec{Budget: "bench", Selector: *d.Spec.Selector, Pools: []v1alpha1.Pool{{Driver: "hikari", Min: 2, Max: 500}}},
	}
}

// populateClaimed stores them while the operator is down, as a restore would, and waits until every claim is Ready.
func (a *arm) populateClaimed(count int) []*appsv1.ReplicaSet {
	a.Managers[0].Stop(syscall.SIGTERM)
	sets := make([]*appsv1.ReplicaSet, count)
	a.each(count, 8, func(ctx context.Context, _, i int) error {
		owner := plain(a.name("service"), 20)
		err := a.Client.Create(ctx, owner)
		sets[i] = a.replicaSet(owner)
		return errors.Join(err, a.Client.Create(ctx, sets[i]), a.Client.Create(ctx, claimOf(owner)))
	})
	harness.Must(a.b, a.Managers[0].Start())
	a.process = a.Managers[0].Process
	harness.Eventually(a.b, func() error {
		a.awaitQuiet()
		var claims v1alpha1.PoolClaimList
		harness.Must(a.b, a.Client.List(a.b.Context(), &claims))
		for _, claim := range claims.Items {
			if !meta.IsStatusConditionTrue(claim.Status.Conditions, v1alpha1.ConditionReady) {
				return fmt.Errorf("claim %s is not Ready: %+v", claim.Name, claim.Status.Conditions)
			}
		}
		return nil
	})
	return sets
}
