package inventory

import (
	"context"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// Waiter is a pod at the gate.
type Waiter struct {
	*workload.Pod
	// Reason is the operator's latest event on it; empty if there is none to read.
	Reason string
}

// Waiting lists the pods at the gate, oldest first, with no reasons yet.
func (c Cluster) Waiting(ctx context.Context, namespace string) ([]Waiter, error) {
	pods, err := c.Pods(ctx, namespace, metav1.ListOptions{LabelSelector: v1alpha1.BudgetLabel, FieldSelector: "spec.nodeName="})
	var waiters []Waiter
	for i := range pods {
		if pod := workload.ReadPod(&pods[i]); pod.Waiting() {
			waiters = append(waiters, Waiter{Pod: pod})
		}
	}
	slices.SortFunc(waiters, func(a, b Waiter) int { return a.Older(b.Pod) })
	return waiters, err
}

// AddReasons reads why each pod waits.
func (c Cluster) AddReasons(ctx context.Context, waiters []Waiter) error {
	for i, waiter := range waiters {
		events, err := list[corev1.Event](ctx, c, core("events"), waiter.Namespace, metav1.ListOptions{FieldSelector: "involvedObject.uid=" + string(waiter.UID)})
		if err != nil {
			return err
		}
		waiters[i].Reason = latest(events, func(event *corev1.Event) bool {
			return strings.Contains(event.ReportingController+event.Source.Component, "poolbudget")
		}).Message
	}
	return nil
}

// latest returns the newest event that passes the test, or an empty one.
func latest(events []corev1.Event, test func(*corev1.Event) bool) corev1.Event {
	var found corev1.Event
	for i := range events {
		if test(&events[i]) && !lastSeen(&events[i]).Before(lastSeen(&found)) {
			found = events[i]
		}
	}
	return found
}

func lastSeen(event *corev1.Event) time.Time {
	switch {
	case event.Series != nil:
		return event.Series.LastObservedTime.Time
	case !event.LastTimestamp.IsZero():
		return event.LastTimestamp.Time
	}
	return event.EventTime.Time
}
