package leader_test

import (
	"fmt"
	"math"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/leader/leadertest"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// pod is a workload's, or has an owner and a declaration of its own.
func (c *anyCluster) pod() *corev1.Pod {
	pod, template := &corev1.Pod{ObjectMeta: c.metadata()}, c.template()
	if len(c.objects) > 0 && !c.oneIn(3) {
		owner := anyOf(c.t, c.objects...)
		pod.Namespace, pod.OwnerReferences = owner.Namespace, controllerNamed(owner.kind.Resource.GroupVersion().String(), owner.Kind, owner.Name)
		if owner.Template != nil && !c.oneIn(5) {
			template = *owner.Template.DeepCopy()
		}
	}
	pod.Labels, pod.Annotations, pod.Spec = template.Labels, template.Annotations, template.Spec
	pod.Spec.RestartPolicy = anyOf(c.t, corev1.RestartPolicyAlways, corev1.RestartPolicyAlways, corev1.RestartPolicyNever)
	pod.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: v1alpha1.SchedulingGate}}
	return pod
}

func (c *anyCluster) putPods() {
	model := c.pod()
	for range anyOf(c.t, 1, 2, 6) {
		pod := model.DeepCopy()
		pod.Name = fmt.Sprint("pod-", len(c.pods))
		pod.UID = types.UID(pod.Name)
		c.pods = append(c.pods, pod)
		c.store(pod)
	}
}

func (c *anyCluster) putUnlabelled() {
	if len(c.objects) > 0 {
		pod := c.pod()
		pod.UID, pod.Labels, pod.Spec.SchedulingGates = types.UID("unlabelled-"+pod.ResourceVersion), nil, nil
		c.SetUnlabelled(anyOf(c.t, c.objects...).Ref, anyOf(c.t, []*workload.Pod{workload.ReadPod(pod)}, nil))
	}
}

func (c *anyCluster) store(pod *corev1.Pod) {
	c.version++
	pod.ResourceVersion = fmt.Sprint(c.version)
	read := workload.ReadPod(pod)
	read.Seen = pod.CreationTimestamp.Time
	c.PutPod(read)
}

func (c *anyCluster) changePod() {
	if len(c.pods) == 0 {
		return
	}
	pod := anyOf(c.t, c.pods...)
	anyOf(c.t,
		func() { pod.Spec.SchedulingGates = nil },
		func() {
			account := c.text(leadertest.Orders, "standby", string(workload.ReserveAccount(leadertest.Orders, c.text("batch"))), string(workload.PoolerAccount(leadertest.Orders, c.text("main"))))
			number := func() int { return anyOf(c.t, 1, 90, -1, math.MaxInt) }
			grant := (&workload.Pod{UID: pod.UID, Grant: []workload.Charge{{Account: workload.Account(account), Connections: number()}}, Wanted: number()}).GrantText()
			pod.Spec.SchedulingGates, pod.Annotations[v1alpha1.GrantAnnotation] = nil, c.text(grant)
			pod.Annotations[v1alpha1.SizeAnnotation(0)] = c.text("3", "9223372036854775807")
		},
		func() { template := c.template(); pod.Labels, pod.Annotations = template.Labels, template.Annotations },
		func() { pod.OwnerReferences = c.metadata().OwnerReferences },
		func() { c.evict(pod) },
		func() { pod.Status.Phase = corev1.PodFailed },
	)()
	c.store(pod)
}

func (c *anyCluster) evict(pod *corev1.Pod) {
	pod.DeletionTimestamp = new(metav1.NewTime(c.Now.Add(anyOf(c.t, time.Second, 24*time.Hour, math.MaxInt64))))
	pod.Status.Conditions = append(pod.Status.Conditions, corev1.PodCondition{Type: corev1.DisruptionTarget, Status: corev1.ConditionTrue})
}

func (c *anyCluster) wait() {
	c.Now = c.Now.Add(anyOf(c.t, 3*time.Second, 40*time.Second, 4*time.Minute))
}
