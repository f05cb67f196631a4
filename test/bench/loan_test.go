package bench

import (
	"fmt"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/test/harness"
	"github.com/poolbudget/poolbudget/test/harness/kube"
	"github.com/poolbudget/poolbudget/test/harness/node"
	"github.com/poolbudget/poolbudget/test/harness/pgtest"
)

// withIdleNeighbours rolls 6 replicas out beside two autoscaled workloads at their minimums. In Reserved the guarantees take 96 of 97.
func withIdleNeighbours(b *testing.B, cluster *node.Node) {
	const runs, drain = 3, 25 * time.Second
	results := newTable(b, "A rollout with a 25 s drain, beside idle neighbours", "In Warn", "In Enforce", "Ratio", "Target", "Refused connections")
	for _, policy := range []string{"Reserved", "Shared"} {
		db, s := pgtest.Start(b, pgtest.Options{}), cluster.Scope(b)
		s.ApplyBudget("maxConnections: 100\nautoscaling: " + policy)
		api := kube.App{Name: "api", Replicas: 6, Pools: kube.Pool(4, 4), URL: db.URL(pgtest.App), Drain: drain}
		s.Deploy(api)
		s.Apply(node.Autoscaler("web", 1, 6), node.Autoscaler("worker", 1, 6))
		for _, name := range []string{"web", "worker"} {
			s.Deploy(kube.App{Name: name, Replicas: 1, Pools: kube.Pool(4, 4), URL: db.URL(pgtest.App)})
		}
		s.WaitCondition(v1alpha1.ConditionReady, metav1.ConditionTrue) // nothing is lent while a guarantee lacks room
		seconds := map[string][]float64{}
		for range runs {
			for _, mode := range []string{"Warn", "Enforce"} {
				s.ApplyBudget(fmt.Sprintf("maxConnections: 100\nautoscaling: %s\nmode: %s", policy, mode))
				began := time.Now()
				s.Restart(api.Name)
				s.WaitRollout(api.Name)
				seconds[mode] = append(seconds[mode], time.Since(began).Seconds())
				endDrains(s, cluster, api)
			}
		}
		warn, enforce := median(seconds["Warn"]), median(seconds["Enforce"])
		results.row(policy, fmt.Sprintf("%.1f s", warn), fmt.Sprintf("%.1f s", enforce), ratio(enforce, warn), "≤ 1.25×", fmt.Sprint(db.Refusals()))
		s.Kubectl("delete", "deployments", "--all")
		s.Kubectl("delete", "pods", "--all", "--grace-period=1")
	}
}

// endDrains spares the benchmark the wait between two rollouts.
func endDrains(s *kube.Scope, cluster *node.Node, app kube.App) {
	for _, pod := range s.Pods(app.Name) {
		if pod.DeletionTimestamp != nil {
			_ = cluster.Signal(s.T.Context(), s.Name, pod.Name, "KILL") // it may have ended by itself
		}
	}
	harness.Eventually(s.T, func() error { return harness.Equal("pods", len(s.Pods(app.Name)), int(app.Replicas)) })
}
