package raise_test

import (
	"testing"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/cli/raise"
	"github.com/poolbudget/poolbudget/internal/leader/leadertest"
	"github.com/poolbudget/poolbudget/internal/workload"
)

const enforce, warn, observe = v1alpha1.ModeEnforce, v1alpha1.ModeWarn, v1alpha1.ModeObserve

var firstPool, secondPool, replicas = raise.Request{Min: 1}, raise.Request{Pool: 1, Min: 9}, raise.Request{GuaranteedReplicas: 3}

// onTwoBudgets has a pool in orders, and one in reports.
func onTwoBudgets(orders, reports v1alpha1.Mode) *v1alpha1.PoolClaim {
	return &v1alpha1.PoolClaim{
		Spec: v1alpha1.PoolClaimSpec{Budget: "orders", Pools: []v1alpha1.Pool{{}, {Budget: "reports"}}},
		Status: v1alpha1.PoolClaimStatus{
			Modes:     raise.Modes{"orders": orders, "reports": reports},
			Workloads: []v1alpha1.ClaimedWorkload{{Budget: "orders"}, {Budget: "reports"}},
		},
	}
}

func TestARequestIsRefusedIfAllThatItBearsOnIsInObserve(t *testing.T) {
	for name, c := range map[string]struct {
		request         raise.Request
		orders, reports v1alpha1.Mode
		want            error
	}{
		"a pool in Observe":         {firstPool, observe, enforce, raise.ObserveError{Budgets: []string{"orders"}}},
		"the other pool":            {secondPool, observe, enforce, nil},
		"a mode that is not known":  {firstPool, "", observe, nil},
		"replicas, one in Observe":  {replicas, observe, warn, nil},
		"replicas, both in Observe": {replicas, observe, observe, raise.ObserveError{Budgets: []string{"orders", "reports"}}},
		"a pool and replicas":       {raise.Request{Pool: 1, Min: 9, GuaranteedReplicas: 3}, enforce, observe, raise.ObserveError{Budgets: []string{"reports"}}},
	} {
		t.Run(name, func(t *testing.T) {
			claim := onTwoBudgets(c.orders, c.reports)
			leadertest.Equal(t, c.request.CheckModes(claim, claim.Status.Modes), c.want)
		})
	}
}

func TestOnlyWarnExcusesAClaimThatIsOverBudget(t *testing.T) {
	for name, c := range map[string]struct {
		request raise.Request
		over    int
		want    bool
	}{
		"its pool is over in Warn":    {secondPool, 1, true},
		"its replicas are":            {replicas, 1, true},
		"another is over in Enforce":  {secondPool, 0, false},
		"its pool is over in Enforce": {firstPool, 0, false},
	} {
		t.Run(name, func(t *testing.T) {
			claim := onTwoBudgets(enforce, warn)
			claim.Status.Workloads[c.over].OverBudget = true
			leadertest.Equal(t, c.request.OverOnlyInWarn(claim), c.want)
		})
	}
}

func TestABudgetInObserveGuaranteesNoReplicas(t *testing.T) {
	for mode, want := range map[v1alpha1.Mode]bool{enforce: true, observe: false} {
		status := onTwoBudgets(enforce, mode).Status
		status.Workloads[1].GuaranteedReplicas = 3
		leadertest.Equal(t, raise.GuaranteesReplicas(status), want)
	}
}

func TestWhenUndoRestarts(t *testing.T) {
	for name, c := range map[string]struct {
		requests  []raise.Request
		pod       *workload.Pod
		reports   v1alpha1.Mode
		restart   bool
		inObserve string
	}{
		"a raise has sized the pod": {[]raise.Request{secondPool}, startedWith(9, 9), enforce, true, ""},
		"it started before":         {[]raise.Request{secondPool}, startedWith(2, 9), enforce, false, ""},
		"its budget is in Observe":  {[]raise.Request{secondPool}, startedWith(9, 9), observe, false, "reports"},
		"one of two is in Observe":  {[]raise.Request{secondPool, firstPool}, startedWith(9, 9), observe, true, ""},
		"only replicas were raised": {nil, startedWith(9, 9), enforce, false, ""},
	} {
		t.Run(name, func(t *testing.T) {
			claim := onTwoBudgets(enforce, c.reports)
			restart, inObserve := raise.RestartsAfterUndo(claim, c.requests, []*workload.Pod{c.pod}, claim.Status.Modes)
			leadertest.Equal(t, []any{restart, inObserve}, []any{c.restart, c.inObserve})
		})
	}
}
