package integration

import (
	"errors"
	"fmt"
	"syscall"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/test/harness"
	"github.com/poolbudget/poolbudget/test/harness/kube"
	"github.com/poolbudget/poolbudget/test/harness/pgtest"
)

const (
	containerRuns    = `"state": {"running": {}}`
	containerCrashes = `"state": {"waiting": {"reason": "CrashLoopBackOff"}}, "lastState": {"terminated": {"exitCode": 1}}`
)

// unready gives a pod the status that a kubelet would, with these states of its containers.
func (r *poolerRig) unready(pod corev1.Pod, states ...string) {
	containers := ""
	for i, state := range states {
		containers += fmt.Sprintf(`, {"name": "c%d", %s}`, i, state)
	}
	r.Kubectl("patch", "pod", pod.Name, "--subresource=status", "--type=merge", "--patch",
		`{"status": {"conditions": [{"type": "Ready", "status": "False"}], "containerStatuses": [`+containers[1:]+`]}}`)
}

// deployUnstarted returns the one pod of a pooler that never starts, once it has its grant of 15.
func (r *poolerRig) deployUnstarted() (pod corev1.Pod) {
	r.ApplyBudget(r.managed("{name: app, min: 2, max: 15}"))
	deployment := poolerDeployment(r.Scope, "main", 1)
	deployment.Spec.Template.Spec.Containers[0].Image = kube.MissingImage
	r.Apply(deployment)
	harness.Eventually(r.T, func() error {
		pods := r.Pods("pgbouncer")
		if len(pods) != 1 || pods[0].Spec.NodeName == "" {
			return fmt.Errorf("none of %d pods is scheduled", len(pods))
		}
		pod = pods[0]
		return r.grants(pod, 15)()
	})
	return pod
}

func (r *poolerRig) addNewcomer(size int) {
	newcomer := r.Deployment(kube.App{Name: "newcomer", Replicas: 1, Pools: kube.Pool(size, size)})
	newcomer.Spec.Strategy.Type = "Recreate"
	r.Apply(newcomer)
}

func TestPoolerPodThatNeverStartedBlocksNoNewcomer(t *testing.T) {
	r := newPoolerRig(t)
	pod := r.deployUnstarted()
	r.addNewcomer(26)
	r.WaitRollout("newcomer")
	harness.Must(t, r.grants(pod, 2)())
	harness.Must(t, harness.Equal("its kubelet was told to update the file", r.Pods("pgbouncer")[0].Annotations[v1alpha1.SyncAnnotation] != "", true))
}

func TestPoolerPodThatIsStillBeingCreatedKeepsItsGrantUntilItIsReplaced(t *testing.T) {
	r := newPoolerRig(t)
	pod := r.deployUnstarted()
	r.unready(pod, `"state": {"waiting": {"reason": "ContainerCreating"}}`)
	r.addNewcomer(26)
	r.WaitPoolers(v1alpha1.ReasonApplying, pod.Name, "keeps its grant of 15")
	harness.Consistently(t, 5*time.Second, r.grants(pod, 15))

	r.WaitRollout("newcomer")
	for _, now := range r.Pods("pgbouncer") {
		harness.Must(t, harness.Equal("the same pod", now.UID == pod.UID, false))
	}
}

func TestPoolerPodThatCrashesGivesUpItsGrantAndOneThatMayRunKeepsIt(t *testing.T) {
	r := newPoolerRig(t)
	spec := func(most int) string { return r.managed(fmt.Sprintf("{name: app, min: 1, max: %d}", most)) }
	r.ApplyBudget(spec(4))
	pods := r.deploy(5)
	sound, crashing, besideSidecar, silent, sidecarCrashes := pods[0], pods[1], pods[2], pods[3], pods[4]
	r.serve(sound, pgtest.PgBouncerOptions{Ini: includeLimits})
	harness.Must(t, r.serve(sidecarCrashes, pgtest.PgBouncerOptions{Ini: includeLimits}).Signal(syscall.SIGSTOP))
	r.unready(crashing, containerCrashes)
	r.unready(besideSidecar, containerCrashes, containerRuns)
	r.unready(silent, containerRuns)
	r.unready(sidecarCrashes, containerRuns, containerCrashes)

	r.ApplyBudget(spec(2))
	for _, pod := range []corev1.Pod{sound, crashing, besideSidecar} {
		harness.Eventually(t, r.grants(pod, 2))
	}
	harness.Consistently(t, 5*time.Second, func() error { return errors.Join(r.grants(silent, 4)(), r.grants(sidecarCrashes, 4)()) })
}
