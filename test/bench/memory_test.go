package bench

import (
	"context"
	"fmt"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/test/harness"
)

// BenchmarkMemory grows one cluster step by step, and reads the leader's resident memory after each.
func BenchmarkMemory(b *testing.B) {
	results := newTable(b, "Cluster", "Resident", "Of which not the program's own file", "Ratio to the floor", "Target")
	mebibytes := func(a *arm, field string) string { return fmt.Sprintf("%.0f MiB", a.memory(field)) }
	baseline := startArm(b, false)
	floor := baseline.memory("VmRSS")
	results.row("The floor, idle", mebibytes(baseline, "VmRSS"), mebibytes(baseline, "RssAnon"), ratio(floor, floor), "")
	a := startArm(b, true)
	note := func(cluster, target string) {
		a.awaitQuiet()
		results.row(cluster, mebibytes(a, "VmRSS"), mebibytes(a, "RssAnon"), ratio(a.memory("VmRSS"), floor), target)
	}
	note("Idle", "≤ 45 MiB")

	ungated := a.watchUngated()
	run := func(sets []*appsv1.ReplicaSet, podsEach int) {
		a.each(len(sets)*podsEach, 8, func(ctx context.Context, _, i int) error { return a.Client.Create(ctx, a.pod(sets[i/podsEach])) })
		harness.Must(b, ungated(len(sets)*podsEach))
	}
	a.createBudget("large")
	large := func(int) string { return "large" }
	sets := a.populate(200, 10, large)
	a.settle("large", 200)
	run(sets, 10)
	note("200 workloads, 2,000 pods", "≤ 70 MiB")

	a.each(20_000, 8, func(ctx context.Context, _, _ int) error {
		pod := a.pod(a.replicaSet(deployment("bystander", "", 1)))
		delete(pod.Labels, v1alpha1.BudgetLabel)
		return a.Client.Create(ctx, pod)
	})
	note("And 20,000 unlabelled pods", "no more")

	small := func(i int) string { return fmt.Sprint("small-", i) }
	for i := range 199 {
		a.createBudget(small(i))
	}
	// The first 2,000 pods hold most of the large budget, and nothing here would replace an evicted one.
	raise := client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"spec":{"maxConnections":%d}}`, 2*maxConnections))
	harness.Must(b, a.Client.Patch(b.Context(), &v1alpha1.DatabaseBudget{ObjectMeta: metav1.ObjectMeta{Name: "large"}}, raise))
	sets = append(a.populate(199, 4, small), a.populate(1801, 4, large)...)
	run(sets, 4)
	note("200 budgets, 2,001 workloads in the largest, 10,000 labelled pods", "≤ 120 MiB")
	results.row("The most at any moment", mebibytes(a, "VmHWM"), "", ratio(a.memory("VmHWM"), floor), "≤ 120 MiB")
}
