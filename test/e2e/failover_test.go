package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/controllers/apiserver"
	"github.com/poolbudget/poolbudget/test/harness"
	"github.com/poolbudget/poolbudget/test/harness/kube"
	"github.com/poolbudget/poolbudget/test/harness/node"
)

// failover is one disruption. It returns once the operator can be expected to recover by itself.
type failover struct {
	name    string
	disrupt func(s *kube.Scope, leader, standby *corev1.Pod)
	// limit is far above the usual delay, which the test logs, so that a busy machine passes.
	limit time.Duration
}

// In this order no container is killed twice, so the kubelet restarts each at once.
var failovers = []failover{
	{"the leader is killed", func(s *kube.Scope, leader, _ *corev1.Pod) { killReplicas(s, leader) }, 3 * apiserver.LeaseDuration},
	{"the leader hands over", func(s *kube.Scope, leader, _ *corev1.Pod) {
		harness.Must(s.T, cluster.Client.Delete(s.T.Context(), leader))
		waitForSuccessor(s, leader)
	}, apiserver.RenewDeadline}, // a lease that is left to run out takes longer
	{"both replicas are killed", func(s *kube.Scope, leader, standby *corev1.Pod) { killReplicas(s, leader, standby) }, 3 * apiserver.LeaseDuration},
	{"the API server restarts", func(s *kube.Scope, _, _ *corev1.Pod) { harness.Must(s.T, cluster.RestartAPIServer()) }, 4 * apiserver.LeaseDuration},
	{"the leader is frozen past its lease", freezeLeader, 3 * apiserver.LeaseDuration},
}

func TestRolloutsFinishThroughEveryFailover(t *testing.T) {
	s, url := guardedServer(t, 20)
	// Every slot is guaranteed, so one grant too many is a refused connection.
	s.Deploy(kube.App{Name: "api", Replicas: 3, Pools: kube.Pool(5, 5), URL: url, Drain: shortDrain})
	history, canary := s.Follow(), cluster.Scope(t)
	canary.ApplyBudget("maxConnections: 100")

	for _, f := range failovers {
		leader, standby, err := cluster.WaitForReplicas(t.Context())
		harness.Must(t, err)
		s.Restart("api")
		harness.Eventually(t, func() error {
			return harness.Equal("a pod waits for another to drain", len(s.Pods("api")) > 4 && len(s.GatedPods("api")) > 0, true)
		})
		start := time.Now()
		delay := canary.LongestDelay(func() {
			f.disrupt(s, leader, standby)
			s.WaitRollout("api")
		})
		t.Logf("%s: pods were delayed by up to %s, and the rollout took %s", f.name, delay, time.Since(start).Round(time.Second))
		kube.AtMost(t, "the delay when "+f.name, delay, f.limit)
	}

	seen := history.Extremes()
	harness.Must(t, harness.Equal("most connections granted", seen.MostGranted, 20))
	harness.Must(t, harness.Equal("evictions", len(seen.Evicted), 0))
	_, _, err := cluster.WaitForReplicas(t.Context())
	harness.Must(t, err)
}

func killReplicas(s *kube.Scope, pods ...*corev1.Pod) {
	for _, pod := range pods {
		harness.Must(s.T, cluster.Signal(s.T.Context(), pod.Namespace, pod.Name, "KILL"))
	}
	for _, pod := range pods {
		harness.Must(s.T, cluster.WaitForRestart(s.T.Context(), pod))
	}
}

// waitForSuccessor waits until another replica has written the budget's status.
func waitForSuccessor(s *kube.Scope, leader *corev1.Pod) {
	s.WaitBudget(func(b *v1alpha1.DatabaseBudget) error {
		if strings.HasPrefix(b.Status.Leader, leader.Name) {
			return fmt.Errorf("%s still leads", leader.Name)
		}
		return nil
	})
}

// freezeLeader resumes the leader in the middle of its successor's work, with a view that is long out of date.
func freezeLeader(s *kube.Scope, leader, _ *corev1.Pod) {
	ctx := s.T.Context()
	harness.Must(s.T, cluster.Signal(ctx, leader.Namespace, leader.Name, "STOP"))
	waitForSuccessor(s, leader)
	successor := s.GetBudget().Status.Leader
	harness.Must(s.T, cluster.Signal(ctx, leader.Namespace, leader.Name, "CONT"))
	harness.Eventually(s.T, func() error {
		harness.Must(s.T, harness.Equal("leader", s.GetBudget().Status.Leader, successor))
		var now corev1.Pod
		harness.Must(s.T, cluster.Client.Get(ctx, client.ObjectKeyFromObject(leader), &now))
		exited := now.Status.ContainerStatuses[0].State.Running == nil || node.Restarts(&now) > node.Restarts(leader)
		return harness.Equal("the former leader has exited", exited, true)
	})
	// The kubelet would hold it back for having crashed before.
	harness.Must(s.T, cluster.Client.Delete(ctx, leader))
}
