package starved

import (
	"errors"
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolbudget/poolbudget/test/harness"
	"github.com/poolbudget/poolbudget/test/harness/kube"
	"github.com/poolbudget/poolbudget/test/harness/node"
	"github.com/poolbudget/poolbudget/test/harness/pgtest"
)

// It takes the real node, whose probes and back-off are part of what must recover.
func TestARolloutFinishesAfterBothReplicasAreKilledTwice(t *testing.T) {
	cluster, err := node.Connect()
	harness.Must(t, err)
	harness.Must(t, cluster.InstallChart())
	db := pgtest.Start(t, pgtest.Options{Settings: map[string]string{"max_connections": "23"}})
	s := cluster.Scope(t)
	s.ApplyBudget("maxConnections: 23")
	history := s.Follow()
	// Every slot is guaranteed, so one grant too many is a refused connection. The drain makes the rollout outlast both kills.
	s.Deploy(kube.App{Name: "api", Replicas: 3, Pools: kube.Pool(5, 5), URL: db.URL(pgtest.App), Drain: 10 * time.Second})
	t.Cleanup(func() {
		// Restarts beyond the test's two each are the kubelet's, or follow a lost lease.
		replicas, _ := cluster.Kubectl("get", "pods", "--namespace", kube.OperatorNamespace)
		events, _ := cluster.Kubectl("get", "events", "--namespace", kube.OperatorNamespace, "--field-selector=type=Warning")
		t.Logf("the operator:\n%s\n%s", replicas, events)
	})
	starve(t)

	s.Restart("api")
	harness.Within(t, recovery, func() error {
		return harness.Equal("a pod waits for another to drain", len(s.Pods("api")) > 4 && len(s.GatedPods("api")) > 0, true)
	})
	killed := map[string]bool{}
	for range 2 {
		killBoth(t, cluster, killed)
		harness.Must(t, harness.Equal("the rollout is under way at the kill", s.RolledOut("api") != nil, true))
	}

	start := time.Now()
	harness.Within(t, recovery, func() error { return s.RolledOut("api") })
	t.Logf("the rollout finished %s after the last kill", time.Since(start).Round(time.Second))
	harness.Must(t, errors.Join(
		harness.Equal("most connections granted", history.Extremes().MostGranted, 20),
		harness.Equal("refused connections", db.Refusals(), 0),
		history.NoEvictions()))
}

// killBoth waits until both replicas run in containers that it has not killed yet, and kills those.
func killBoth(t *testing.T, cluster *node.Node, killed map[string]bool) {
	t.Helper()
	var replicas []corev1.Pod
	harness.Within(t, recovery, func() (err error) {
		if replicas, err = cluster.OperatorPods(t.Context()); err != nil {
			return err
		}
		for _, pod := range replicas {
			if container := pod.Status.ContainerStatuses[0]; container.State.Running == nil || killed[container.ContainerID] {
				return fmt.Errorf("%s is not back: %v", client.ObjectKeyFromObject(&pod), &container.State)
			}
		}
		return harness.Equal("replicas", len(replicas), 2)
	})
	for _, pod := range replicas {
		killed[pod.Status.ContainerStatuses[0].ContainerID] = true
		harness.Must(t, cluster.Signal(t.Context(), pod.Namespace, pod.Name, "KILL"))
	}
}
