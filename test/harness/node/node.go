// Package node drives the real one-node cluster of hack/cluster.sh, from a process that runs inside it.
package node

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolbudget/poolbudget/test/harness"
	"github.com/poolbudget/poolbudget/test/harness/kube"
)

// Node is the cluster. Its processes, pods' included, are visible to the test.
type Node struct {
	*kube.Cluster
	namespacesFlag string
}

// Connect opens the cluster that this process runs in, and never any other.
func Connect() (*Node, error) {
	if os.Getenv("POOLBUDGET_NODE") == "" {
		return nil, errors.New("these tests run inside the local cluster: use make e2e")
	}
	cluster, err := kube.Connect(os.Getenv("KUBECONFIG"))
	if err != nil {
		return nil, err
	}
	cluster.DeleteScopes, cluster.OperatorLog = true, operatorLog
	n := &Node{Cluster: cluster}
	n.namespacesFlag, err = n.CreateNamespaces(context.Background())
	return n, err
}

// InstallChart installs or upgrades the chart with these further flags for Helm,
// and waits until the operator answers. With none, it restores the usual install.
func (n *Node) InstallChart(flags ...string) error {
	return n.install(harness.Path("charts/poolbudget"), "dev", flags...)
}

// InstallReleasedChart is InstallChart for the last release, which "make e2e" builds.
func (n *Node) InstallReleasedChart() error {
	return n.install(harness.Path(".run/released/charts/poolbudget"), "released")
}

func (n *Node) install(chart, tag string, flags ...string) error {
	_, err := n.Helm(append([]string{
		"upgrade", "--install", "poolbudget", chart, "--namespace", kube.OperatorNamespace,
		"--set=image.repository=poolbudget,image.tag=" + tag, n.namespacesFlag, "--wait", "--timeout", harness.Timeout.String(),
	}, flags...)...)
	if err == nil {
		err = n.WaitForWebhooks(context.Background())
	}
	if err != nil {
		return fmt.Errorf("%w\n%s", err, harness.Tail(operatorLog(), 30))
	}
	return nil
}

// RestartAPIServer kills the API server and waits until it is back.
func (n *Node) RestartAPIServer() error {
	_, err := harness.Output(exec.Command(harness.Path("hack/cluster.sh"), "restart-apiserver"))
	return err
}

// OperatorPods are the operator's replicas, terminating ones included.
func (n *Node) OperatorPods(ctx context.Context) ([]corev1.Pod, error) {
	var pods corev1.PodList
	err := n.Client.List(ctx, &pods, client.InNamespace(kube.OperatorNamespace), client.MatchingLabels{"app.kubernetes.io/component": "manager"})
	return pods.Items, err
}

// Signal sends a signal, such as "KILL", "STOP" or "CONT", to a pod's first container.
func (n *Node) Signal(ctx context.Context, namespace, name, signal string) error {
	var pod corev1.Pod
	if err := n.Client.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, &pod); err != nil {
		return err
	}
	if len(pod.Status.ContainerStatuses) == 0 {
		return fmt.Errorf("pod %s has not started", name)
	}
	container := strings.TrimPrefix(pod.Status.ContainerStatuses[0].ContainerID, "containerd://")
	_, err := harness.Output(exec.Command("ctr", "--namespace=k8s.io", "tasks", "kill", "--signal=SIG"+signal, container))
	return err
}

// operatorLog reads the node's files, which also hold the logs of crashed containers.
func operatorLog() string {
	files, _ := filepath.Glob("/var/log/pods/" + kube.OperatorNamespace + "_*/*/*.log")
	var log []byte
	for _, file := range files {
		content, _ := os.ReadFile(file) // The kubelet may just have removed it.
		log = append(log, content...)
	}
	return string(log)
}
