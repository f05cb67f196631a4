package pooler

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/pgbouncer"
)

func TestOneConditionSpeaksForEveryPooler(t *testing.T) {
	found := func(generation int64, reasons ...string) report {
		r := report{generation: generation, summary: "Fine."}
		for _, reason := range reasons {
			r.problems = append(r.problems, pgbouncer.Problem{Reason: reason, Message: reason + "."})
		}
		return r
	}
	earlier := metav1.Condition{Type: v1alpha1.ConditionPoolersInSync, Status: metav1.ConditionFalse, Reason: "Earlier", ObservedGeneration: 1}
	for name, test := range map[string]struct {
		reports []report
		want    *metav1.Condition
	}{
		"no poolers":             {},
		"one has not been heard": {[]report{found(3), found(0)}, &earlier},
		"one lags": {
			[]report{found(3), found(2)},
			&metav1.Condition{Status: metav1.ConditionTrue, Reason: v1alpha1.ReasonInSync, ObservedGeneration: 2, Message: "Fine. Fine."},
		},
		"the gravest comes first": {
			[]report{found(3, v1alpha1.ReasonApplying, v1alpha1.ReasonUnlistedUser), found(3), found(3, v1alpha1.ReasonVersionDiffers, v1alpha1.ReasonIncludeMissing)},
			&metav1.Condition{
				Status: metav1.ConditionFalse, Reason: v1alpha1.ReasonIncludeMissing, ObservedGeneration: 3,
				Message: "IncludeMissing. UnlistedUser. VersionDiffers. And 1 more.",
			},
		},
	} {
		t.Run(name, func(t *testing.T) {
			conditions := []metav1.Condition{earlier}
			setCondition(&conditions, test.reports)
			if test.want == nil {
				if len(conditions) > 0 {
					t.Fatalf("got %+v, want none", conditions)
				}
				return
			}
			want := *test.want
			want.Type, want.LastTransitionTime = earlier.Type, conditions[0].LastTransitionTime
			if conditions[0] != want {
				t.Fatalf("got %+v, want %+v", conditions[0], want)
			}
		})
	}
}
