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

// maxReasons is the most waiting pods whose events are read for one report.
const maxReasons = 10

// Waiter is a pod at the gate.
type Waiter struct {
	*workload.Pod
	// Reason is the operator's latest event on it; empty if there is none to read.
	Reason string
}

// Unscheduled lists the labelled pods that have no node, oldest first.
func (c Cluster) Unscheduled(ctx context.Context) ([]*workload.Pod, error) {
	pods, err := c.pods(ctx, metav1.NamespaceAll, metav1.ListOptions{LabelSelector: v1alpha1.BudgetLabel, FieldSelector: "spec.nodeName="})
	slices.SortFunc(pods, (*workload.Pod).Older)
	return pods, err
}

// Waiters returns the first of the pods that are at the gate. After an error, the rest have no reasons.
func (c Cluster) Waiters(ctx context.Context, pods []*workload.Pod) (waiters []Waiter, err error) {
	for _, pod := range pods {
		if !pod.Waiting() || len(waiters) == maxReasons {
			continue
		}
		var event corev1.Event
		if err == nil {
			event, err = c.latestEvent(ctx, pod.Namespace, "involvedObject.uid="+string(pod.UID), func(event *corev1.Event) bool {
				return strings.Contains(event.ReportingController+event.Source.Component, "poolbudget")
			})
		}
		waiters = append(waiters, Waiter{pod, event.Message})
	}
	return waiters, err
}

// latestEvent returns the newest event that passes the test, or an empty one.
func (c Cluster) latestEvent(ctx context.Context, namespace, fields string, test func(*corev1.Event) bool) (found corev1.Event, err error) {
	events, err := list[corev1.Event](ctx, c, core("events"), namespace, metav1.ListOptions{FieldSelector: fields})
	for _, event := range events {
		if test(event) && !lastSeen(event).Before(lastSeen(&found)) {
			found = *event
		}
	}
	return found, err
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
