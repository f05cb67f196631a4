package inventory

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
)

// Finding is what the operator saw on the server, as an event has it.
type Finding struct {
	Message string
	At      time.Time
}

// Findings are those on one workload, which its team may read.
type Findings struct {
	// Saturated is the last word of a saturated pool, and Recovered is set if that has ended since.
	Saturated Finding
	Recovered time.Time
	// Excesses has the last of each pod, the newest first.
	Excesses []Finding
}

func (c Cluster) addFindings(ctx context.Context, s *Subject) error {
	var own []*corev1.Event
	for _, reason := range []string{v1alpha1.ReasonPoolSaturated, v1alpha1.ReasonPoolRecovered, v1alpha1.ReasonGrantExceeded} {
		events, err := list[corev1.Event](ctx, c, core("events"), s.Namespace, metav1.ListOptions{FieldSelector: "reason=" + reason})
		if err != nil {
			return err
		}
		own = append(own, slices.DeleteFunc(events, func(event *corev1.Event) bool {
			// An event that the recorder has combined with others has lost its annotations.
			return event.Annotations[v1alpha1.WorkloadAnnotation] != s.String() && (event.InvolvedObject.Kind != s.Kind || event.InvolvedObject.Name != s.Name)
		})...)
	}
	slices.SortStableFunc(own, func(a, b *corev1.Event) int { return lastSeen(a).Compare(lastSeen(b)) })
	told := map[string]bool{}
	for _, event := range slices.Backward(own) {
		switch finding := (Finding{event.Message, lastSeen(event)}); {
		case event.Reason == v1alpha1.ReasonGrantExceeded:
			if !told[event.InvolvedObject.Name] {
				s.Excesses, told[event.InvolvedObject.Name] = append(s.Excesses, finding), true
			}
		case s.Saturated.Message != "":
		case event.Reason == v1alpha1.ReasonPoolRecovered:
			s.Recovered = finding.At
		default:
			s.Saturated = finding
		}
	}
	return nil
}
