package leader_test

import (
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/explain"
	fixture "github.com/poolbudget/poolbudget/internal/leader/leadertest"
	"github.com/poolbudget/poolbudget/internal/workload"
)

func TestObserveNeverStallsOrAdvisesARestart(t *testing.T) {
	for name, test := range map[string]struct{ pool, finding string }{
		"pods above the capacity":   {"min: 2, max: 40", v1alpha1.ReasonOverdraft},
		"floors above the capacity": {"min: 30, max: 40", v1alpha1.ReasonOverBudget},
		"a reserve that is missing": {"size: 2, reserve: absent", v1alpha1.ReasonInvalidWorkload},
	} {
		t.Run(name, func(t *testing.T) {
			c := fixture.New(t, slots97+", mode: Observe")
			for _, pod := range c.Create(c.Add(fixture.Deployment("api", 3, test.pool)), 3) {
				c.Edit(pod, func(p *workload.Pod) { p.Gated, p.Ready = false, true })
			}
			c.Record()
			c.After(time.Hour)
			fixture.Equal(t, explain.Code(reports[explain.Observing](t, c).Finding), test.finding)
			conditions := c.Status().Conditions
			fixture.Equal(t, meta.IsStatusConditionTrue(conditions, v1alpha1.ConditionReady), true)
			for _, condition := range conditions {
				if condition.Type == v1alpha1.ConditionStalled || strings.Contains(condition.Message, "kubectl") {
					t.Errorf("got %+v", condition)
				}
			}
		})
	}
}
