package starved

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"sync"
	"syscall"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolbudget/poolbudget/test/harness"
	"github.com/poolbudget/poolbudget/test/harness/controlplane"
	"github.com/poolbudget/poolbudget/test/harness/kube"
)

// Each workload's floor is its pod and a surge pod, of two connections each.
const deploys, room, capacity = 50, 10, 40

func TestRacingDeploysStayWithinTheCapacity(t *testing.T) {
	plane, err := controlplane.Start(controlplane.Options{Replicas: 2, Logs: "starved"})
	harness.Must(t, err)
	t.Cleanup(plane.Stop)
	s := plane.Scope(t)
	s.ApplyBudget(fmt.Sprint("maxConnections: ", capacity+3))
	history := s.Follow()
	starve(t)

	t.Logf("%d of %d deploys were admitted, with room for %d", race(s, "app", deploys), deploys, room)
	settle := func() {
		harness.Within(t, recovery, func() error {
			kube.AtMost(t, "connections granted at once", history.Extremes().MostGranted, capacity)
			return errors.Join(restartExited(t, plane), settled(s, plane))
		})
		kube.AtMost(t, "connections granted at once", history.Extremes().MostGranted, capacity)
	}
	settle()

	// Load alone seldom keeps a replica from answering in time.
	signal := func(signal syscall.Signal) {
		for _, m := range plane.Managers {
			harness.Must(t, m.Signal(signal))
		}
	}
	signal(syscall.SIGSTOP)
	late := race(s, "late", room)
	signal(syscall.SIGCONT)
	harness.Must(t, harness.Equal("deploys that passed while no replica answered", late, room))
	settle()
}

// race creates Deployments all at once, and returns how many were admitted.
func race(s *kube.Scope, prefix string, count int) int {
	var racing sync.WaitGroup
	answers := make([]error, count)
	for i := range answers {
		deployment := s.Deployment(kube.App{Name: fmt.Sprint(prefix, "-", i), Replicas: 1, Pools: kube.Pool(2, 2)})
		racing.Go(func() { answers[i] = s.Client.Create(s.T.Context(), deployment) })
	}
	racing.Wait()
	return len(slices.DeleteFunc(answers, func(err error) bool { return err != nil }))
}

// restartExited stands for the kubelet, since a leader that is too slow to renew its lease exits.
func restartExited(t *testing.T, plane *controlplane.ControlPlane) (err error) {
	for _, m := range plane.Managers {
		if m.Signal(syscall.Signal(0)) != nil {
			t.Logf("%s has exited: %s", m.Name, harness.Tail(m.Log(), 1))
			err = errors.Join(err, m.Start())
		}
	}
	return err
}

// settled is an error until the workloads that fit run, and all others show in the status and the metric.
func settled(s *kube.Scope, plane *controlplane.ControlPlane) error {
	// What is stored counts, since a request that timed out may have been stored all the same.
	var stored appsv1.DeploymentList
	var pods corev1.PodList
	ctx, budget := s.T.Context(), s.Budget("")
	if err := errors.Join(s.Client.List(ctx, &stored), s.Client.List(ctx, &pods), plane.Client.Get(ctx, client.ObjectKeyFromObject(budget), budget)); err != nil {
		return err
	}
	workloads, _, err := unstructured.NestedSlice(budget.Object, "status", "workloads")
	fitting, over := 0, 0
	for _, entry := range workloads {
		workload := entry.(map[string]any)
		if workload["overBudget"] == true {
			over++
		} else if slices.ContainsFunc(pods.Items, func(pod corev1.Pod) bool {
			return pod.Labels["app"] == workload["name"] && pod.Status.Phase == corev1.PodRunning
		}) {
			fitting++
		}
	}
	return errors.Join(err,
		harness.Equal("workloads that fit and run", fitting, room),
		harness.Equal("workloads with overBudget", over, len(stored.Items)-room),
		harness.Equal(overBudgetMetric, overBudgetGauge(plane, s.Name), strconv.Itoa(len(stored.Items)-room)))
}

const overBudgetMetric = "poolbudget_over_budget_workloads"

// overBudgetGauge asks every replica, since only the leader has it.
func overBudgetGauge(plane *controlplane.ControlPlane, budget string) string {
	series := regexp.MustCompile(`(?m)^` + overBudgetMetric + `\{budget="` + budget + `"\} (\S+)$`)
	for _, m := range plane.Managers {
		text, _ := m.Metrics() // One that does not answer has none.
		if match := series.FindStringSubmatch(text); match != nil {
			return match[1]
		}
	}
	return "no series"
}
