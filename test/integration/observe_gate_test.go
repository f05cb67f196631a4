package integration

import (
	"fmt"
	"strings"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/test/harness"
	"github.com/poolbudget/poolbudget/test/harness/kube"
)

const batchReserve = "reserves: {named: [{name: batch, connections: 5}]}"

var queueGate = []corev1.PodSchedulingGate{{Name: "example.com/queue"}}

// leavesObserve creates a pod on two budgets, and keeps it behind another gate until the second, of 10 connections, has another mode.
func leavesObserve(t *testing.T, mode string, create func(s *kube.Scope, app kube.App)) (s, second *kube.Scope) {
	t.Helper()
	t.Parallel()
	s, second = cluster.Scope(t), cluster.Scope(t)
	s.ApplyBudget("maxConnections: 43")
	const spec = "maxConnections: 18\n" + batchReserve + "\nmode: "
	second.ApplyBudget(spec + "Observe")
	second.WaitCondition(v1alpha1.ConditionReady, metav1.ConditionTrue, v1alpha1.ReasonObserving)
	create(s, kube.App{Name: "api", Replicas: 1, Pools: fmt.Sprintf("[{size: 2, env: {FIRST: $(SIZE)}}, {min: 2, max: 20, env: {POOL_SIZE: $(SIZE)}, budget: %s}]", second.Name)})
	s.WaitPods("api", 0, 1)
	second.ApplyBudget(spec + mode)
	second.WaitCondition(v1alpha1.ConditionReady, metav1.ConditionTrue, v1alpha1.ReasonGuaranteed)
	openQueueGate(s, s.GatedPods("api")[0].Name)
	return s, second
}

func openQueueGate(s *kube.Scope, pod string) {
	s.T.Helper()
	s.Kubectl("patch", "pod", pod, "--patch", `{"spec":{"schedulingGates":[{"$patch":"delete","name":"example.com/queue"}]}}`)
}

func queuedPod(s *kube.Scope, app kube.App) {
	pod := s.Pod(app)
	pod.Spec.SchedulingGates = queueGate
	s.Apply(pod)
}

func TestAPodFromObserveCountsAtItsMaxInWarn(t *testing.T) {
	s, second := leavesObserve(t, "Warn", queuedPod)
	second.WaitHeld(20, 0)
	s.WaitEvent("Granted", "[2 own]")
}

func TestAPodFromObserveCountsAtItsFloorInAReserve(t *testing.T) {
	s, _ := leavesObserve(t, "Enforce", func(s *kube.Scope, app kube.App) {
		app.Pools = strings.Replace(app.Pools, "max: 20", "max: 20, reserve: batch", 1)
		queuedPod(s, app)
	})
	s.WaitEvent("Granted", `2 connections of reserve "batch"`, "[2 own]")
}

func TestABarePodFromObserveWaitsForRoomForItsMax(t *testing.T) {
	s, second := leavesObserve(t, "Enforce", queuedPod)
	s.WaitEvent("Unsized", "20 connections")
	second.WaitHeld(0, 1)

	second.ApplyBudget("maxConnections: 28\n" + batchReserve)
	second.WaitHeld(20, 0)
	harness.Must(t, harness.Equal("the size of the second pool", s.WaitPods("api", 1, 0)[0].Annotations[v1alpha1.SizeAnnotation(1)], ""))
}

func TestAJobFromObserveIsSizedOnceItIsCreatedAnew(t *testing.T) {
	var job *batchv1.Job
	s, second := leavesObserve(t, "Enforce", func(s *kube.Scope, app kube.App) {
		app.RunFor = time.Hour
		job = &batchv1.Job{ObjectMeta: metav1.ObjectMeta{Name: app.Name}, Spec: batchv1.JobSpec{Template: s.Template(app)}}
		queued := job.DeepCopy()
		queued.Spec.Template.Spec.SchedulingGates = queueGate
		s.Apply(queued)
	})
	s.WaitEvent("Unsized", "A pod or Job that is created anew is sized")
	s.Kubectl("delete", "job", "api", "--cascade=foreground")
	s.Apply(job)
	second.WaitHeld(10, 0)
}

func TestADeploymentsPodFromObserveIsReplacedByOneThatIsSized(t *testing.T) {
	s, second := leavesObserve(t, "Enforce", func(s *kube.Scope, app kube.App) {
		deployment := s.Deployment(app)
		deployment.Spec.Template.Spec.SchedulingGates = queueGate
		s.Apply(deployment)
	})
	s.WaitEvent("Resized", "was in Observe when this pod was created")
	var gated []corev1.Pod
	harness.Eventually(t, func() error {
		gated = s.GatedPods("api")
		return harness.Equal("a successor is behind both gates", len(gated) == 1 && len(gated[0].Spec.SchedulingGates) == 2, true)
	})
	openQueueGate(s, gated[0].Name)
	second.WaitHeld(5, 0)
}
