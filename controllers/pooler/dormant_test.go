package pooler

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func TestWhatAPodsStatusSaysOfItsPgBouncer(t *testing.T) {
	type containers = []corev1.ContainerStatus
	waiting := func(reason string) corev1.ContainerStatus {
		return corev1.ContainerStatus{State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason}}}
	}
	running := corev1.ContainerStatus{State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}}
	ended := corev1.ContainerStatus{State: corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{}}}
	for name, test := range map[string]struct {
		init, main containers
		want       activity
	}{
		"not scheduled":            {want: dormant},
		"no such image":            {main: containers{waiting("ImagePullBackOff")}, want: dormant},
		"just crashed":             {init: containers{ended}, main: containers{ended}, want: dormant},
		"crash-looping":            {main: containers{waiting("CrashLoopBackOff")}, want: dormant},
		"pulling or mounting":      {main: containers{waiting("ContainerCreating")}, want: creating},
		"behind an init container": {init: containers{running}, main: containers{waiting("PodInitializing")}, want: creating},
		"running":                  {main: containers{running}, want: mayRun},
		"no state":                 {main: containers{{}}, want: mayRun},
		"half started":             {main: containers{running, waiting("ContainerCreating")}, want: mayRun},
		"beside a sidecar":         {main: containers{running, waiting("CrashLoopBackOff")}, want: partlyRunning},
		"beside a native sidecar":  {init: containers{running}, main: containers{waiting("ErrImagePull")}, want: partlyRunning},
	} {
		if got := activityOf(&corev1.Pod{Status: corev1.PodStatus{InitContainerStatuses: test.init, ContainerStatuses: test.main}}); got != test.want {
			t.Errorf("%s: got %d, want %d", name, got, test.want)
		}
	}
}
