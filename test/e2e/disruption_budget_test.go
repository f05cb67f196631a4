package e2e

import (
	"slices"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/test/harness"
	"github.com/poolbudget/poolbudget/test/harness/kube"
)

// The README's example. Its gated pods count as unavailable, and use such a budget up.
func TestAScaleUpFinishesUnderADisruptionBudgetOfOnePod(t *testing.T) {
	t.Parallel()
	for name, rule := range map[string]string{"number": "maxUnavailable: 1", "percentage": "maxUnavailable: 5%"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, url := guardedServer(t, 97)
			s.Deploy(kube.App{Name: "api", Replicas: 10, Pools: kube.Pool(4, 15), URL: url})
			s.WaitHeld(70, 0)
			s.Apply(kube.DisruptionBudget("api", rule))
			history := s.Follow()

			_, err := s.Scale("api", 19)
			harness.Must(t, err)
			s.WaitRollout("api")
			s.WaitSizes("api", slices.Repeat([]int{4}, 19)...)
			s.WaitCondition(v1alpha1.ConditionReady, metav1.ConditionTrue)
			harness.Must(t, harness.Equal("most running pods down at once", history.Extremes().MostDown["api"], 1))
		})
	}
}
