package node

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolbudget/poolbudget/test/harness"
)

// WaitForReplicas waits until the operator has two running replicas, one of
// which leads, and returns them. One that is being deleted is not among them.
func (n *Node) WaitForReplicas(ctx context.Context) (leader, standby *corev1.Pod, err error) {
	err = harness.Poll(ctx, harness.Timeout, func() error {
		pods, err := n.OperatorPods(ctx)
		if err != nil {
			return err
		}
		name, err := n.Leader(ctx)
		if err != nil {
			return err
		}
		pods = slices.DeleteFunc(pods, func(pod corev1.Pod) bool {
			return pod.DeletionTimestamp != nil || len(pod.Status.ContainerStatuses) == 0 || !pod.Status.ContainerStatuses[0].Ready
		})
		at := slices.IndexFunc(pods, func(pod corev1.Pod) bool { return pod.Name == name })
		if len(pods) != 2 || at < 0 {
			return fmt.Errorf("%d replicas are ready, and %s holds the Lease", len(pods), name)
		}
		leader, standby = &pods[at], &pods[1-at]
		return nil
	})
	return leader, standby, err
}

// WaitForRestart waits until the kubelet has started a pod's first container once more.
func (n *Node) WaitForRestart(ctx context.Context, pod *corev1.Pod) error {
	return harness.Poll(ctx, harness.Timeout, func() error {
		var now corev1.Pod
		if err := n.Client.Get(ctx, client.ObjectKeyFromObject(pod), &now); err != nil {
			return err
		}
		return harness.Equal(pod.Name+" has restarted", Restarts(&now) > Restarts(pod), true)
	})
}

// Restarts is how often a pod's first container has been started again.
func Restarts(pod *corev1.Pod) int32 { return pod.Status.ContainerStatuses[0].RestartCount }
