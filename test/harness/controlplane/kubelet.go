package controlplane

import (
	"context"
	"fmt"
	"hash/crc32"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	listersv1 "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolbudget/poolbudget/test/harness/kube"
)

// NodeName is the one node, to which the stand-in kubelet binds every ungated pod.
const NodeName = "node"

// kubelet stands for the scheduler and the kubelet. A pod behaves as test/app
// would: it is ready at once unless its image is missing, ends after RUN_FOR,
// and stays for DRAIN once deleted, even past its grace period, as on a lost node.
type kubelet struct {
	clientset kubernetes.Interface
	pods      listersv1.PodLister
	queue     workqueue.TypedDelayingInterface[cache.ObjectName]
}

func startKubelet(ctx context.Context, cluster *kube.Cluster) error {
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: NodeName}}
	if err := cluster.Client.Create(ctx, node); err != nil {
		return err
	}
	node.Spec.Taints = nil
	if err := cluster.Client.Update(ctx, node); err != nil {
		return err
	}

	pods := informers.NewSharedInformerFactory(cluster.Clientset, 0).Core().V1().Pods()
	k := &kubelet{cluster.Clientset, pods.Lister(), workqueue.NewTypedDelayingQueue[cache.ObjectName]()}
	enqueue := func(pod any) { k.queue.Add(cache.MetaObjectToName(pod.(*corev1.Pod))) }
	_, err := pods.Informer().AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc: enqueue, UpdateFunc: func(_, pod any) { enqueue(pod) },
	})
	if err != nil {
		return err
	}
	go pods.Informer().RunWithContext(ctx)
	context.AfterFunc(ctx, k.queue.ShutDown)
	for range 4 {
		go k.work(ctx)
	}
	return nil
}

func (k *kubelet) work(ctx context.Context) {
	for {
		name, stopped := k.queue.Get()
		if stopped {
			return
		}
		if pod, err := k.pods.Pods(name.Namespace).Get(name.Name); err == nil {
			if client.IgnoreNotFound(k.advance(ctx, pod.DeepCopy())) != nil {
				k.queue.AddAfter(name, 100*time.Millisecond)
			}
		}
		k.queue.Done(name)
	}
}

// advance takes a pod one step on.
func (k *kubelet) advance(ctx context.Context, pod *corev1.Pod) error {
	pods := k.clientset.CoreV1().Pods(pod.Namespace)
	running, runFor := pod.Status.Phase == corev1.PodRunning, duration(pod, "RUN_FOR")
	switch {
	case pod.DeletionTimestamp != nil && running:
		deleted := pod.DeletionTimestamp.Add(-time.Duration(*pod.DeletionGracePeriodSeconds) * time.Second)
		return k.finishAt(ctx, pod, deleted.Add(duration(pod, "DRAIN")))
	case pod.DeletionTimestamp != nil && pod.Status.Phase == corev1.PodPending && pod.Spec.NodeName != "":
		pod.Status.Phase = corev1.PodFailed
	case pod.DeletionTimestamp != nil:
		return pods.Delete(ctx, pod.Name, metav1.DeleteOptions{
			GracePeriodSeconds: new(int64(0)), Preconditions: metav1.NewUIDPreconditions(string(pod.UID)),
		})
	case len(pod.Spec.SchedulingGates) > 0:
		return nil
	case pod.Spec.NodeName == "":
		return pods.Bind(ctx, &corev1.Binding{
			ObjectMeta: metav1.ObjectMeta{Name: pod.Name, UID: pod.UID},
			Target:     corev1.ObjectReference{Kind: "Node", Name: NodeName},
		}, metav1.CreateOptions{})
	case pod.Status.Phase == corev1.PodPending && pod.Spec.Containers[0].Image != kube.MissingImage:
		pod.Status.StartTime, pod.Status.PodIP = new(metav1.Now()), loopbackAddress(pod)
		setState(pod, corev1.PodRunning, corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: metav1.Now()}})
	case running && runFor > 0:
		return k.finishAt(ctx, pod, pod.Status.StartTime.Add(runFor))
	default:
		return nil
	}
	_, err := pods.UpdateStatus(ctx, pod, metav1.UpdateOptions{})
	return err
}

func (k *kubelet) finishAt(ctx context.Context, pod *corev1.Pod, end time.Time) error {
	if wait := time.Until(end); wait > 0 {
		k.queue.AddAfter(cache.MetaObjectToName(pod), wait)
		return nil
	}
	setState(pod, corev1.PodSucceeded, corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{FinishedAt: metav1.Now()}})
	_, err := k.clientset.CoreV1().Pods(pod.Namespace).UpdateStatus(ctx, pod, metav1.UpdateOptions{})
	return err
}

func setState(pod *corev1.Pod, phase corev1.PodPhase, state corev1.ContainerState) {
	ready := corev1.ConditionFalse
	if phase == corev1.PodRunning {
		ready = corev1.ConditionTrue
	}
	pod.Status.Phase = phase
	pod.Status.Conditions = []corev1.PodCondition{
		{Type: corev1.PodScheduled, Status: corev1.ConditionTrue},
		{Type: corev1.PodReady, Status: ready, LastTransitionTime: metav1.Now()},
	}
	pod.Status.ContainerStatuses = nil
	for _, container := range pod.Spec.Containers {
		pod.Status.ContainerStatuses = append(pod.Status.ContainerStatuses,
			corev1.ContainerStatus{Name: container.Name, Image: container.Image, State: state, Ready: phase == corev1.PodRunning})
	}
}

// loopbackAddress gives a pod an address from which a test can connect, or on which it can listen, in the pod's name.
func loopbackAddress(pod *corev1.Pod) string {
	hash := crc32.ChecksumIEEE([]byte(pod.UID))
	return fmt.Sprintf("127.%d.%d.%d", 1+hash>>16%250, hash>>8%256, 1+hash%250)
}

func duration(pod *corev1.Pod, variable string) (value time.Duration) {
	for _, env := range pod.Spec.Containers[0].Env {
		if env.Name == variable {
			value, _ = time.ParseDuration(env.Value)
		}
	}
	return value
}
