package kube

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/test/harness"
)

// Says ends the test unless the text holds every part.
func Says(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Fatalf("want %q in: %s", part, text)
		}
	}
}

// Denied ends the test unless err is a refusal that holds every part.
func Denied(t testing.TB, err error, parts ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("accepted, want a refusal with %q", parts)
	}
	Says(t, err.Error(), parts...)
}

// Refuse ends the test unless both a dry run and a real apply are refused with every part.
func (s *Scope) Refuse(manifest any, parts ...string) {
	s.T.Helper()
	_, err := s.DryRun(manifest)
	Denied(s.T, err, parts...)
	_, err = s.TryApply(manifest)
	Denied(s.T, err, parts...)
}

// WaitPlan waits until the budget lists exactly these workloads, each written
// as "Deployment api 13×7", or "13×7+3" for two pools.
func (s *Scope) WaitPlan(workloads ...string) *v1alpha1.DatabaseBudget {
	s.T.Helper()
	return s.WaitBudget(func(budget *v1alpha1.DatabaseBudget) error {
		var got []string
		for _, w := range budget.Status.Workloads {
			var sizes []string
			for _, pool := range w.Pools {
				sizes = append(sizes, strconv.FormatInt(pool.Size, 10))
			}
			got = append(got, fmt.Sprintf("%s %s %d×%s", w.Kind, w.Name, w.PeakPods, strings.Join(sizes, "+")))
		}
		return harness.Equal("plan", strings.Join(got, ", "), strings.Join(workloads, ", "))
	})
}

// WaitPods waits until the app has so many running and so many gated pods, and returns the running ones.
func (s *Scope) WaitPods(name string, running, gated int) (pods []corev1.Pod) {
	s.T.Helper()
	harness.Eventually(s.T, func() error {
		pods = nil
		waiting := 0
		for _, pod := range s.Pods(name) {
			if Gated(&pod) {
				waiting++
			} else if pod.Status.Phase == corev1.PodRunning {
				pods = append(pods, pod)
			}
		}
		return harness.Equal("running and gated pods of "+name, [2]int{len(pods), waiting}, [2]int{running, gated})
	})
	return pods
}

// AtMost ends the test if got is above the limit.
func AtMost[T cmp.Ordered](t testing.TB, what string, got, limit T) {
	t.Helper()
	if got > limit {
		t.Fatalf("%s: got %v, want at most %v", what, got, limit)
	}
}

// WaitSizes waits until the app has no other pods than running ones of these sizes, the smallest first.
func (s *Scope) WaitSizes(name string, sizes ...int) {
	s.T.Helper()
	harness.Eventually(s.T, func() error {
		var got []int
		for _, pod := range s.Pods(name) {
			if pod.DeletionTimestamp != nil || !hasCondition(&pod, corev1.PodReady) {
				return fmt.Errorf("pod %s is draining or not ready", pod.Name)
			}
			got = append(got, Size(&pod))
		}
		slices.Sort(got)
		return harness.Equal("sizes of "+name, fmt.Sprint(got), fmt.Sprint(sizes))
	})
}

// WaitEvent waits until the namespace has an event that holds every part.
func (s *Scope) WaitEvent(parts ...string) {
	s.T.Helper()
	harness.Eventually(s.T, func() error {
		for _, event := range s.Events() {
			if !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(event, part) }) {
				return nil
			}
		}
		return fmt.Errorf("no event holds %q", parts)
	})
}
