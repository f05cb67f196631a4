package raise_test

import (
	"testing"

	"github.com/poolbudget/poolbudget/internal/cli/raise"
	"github.com/poolbudget/poolbudget/internal/leader/leadertest"
	"github.com/poolbudget/poolbudget/internal/poolspec"
	"github.com/poolbudget/poolbudget/internal/workload"
)

func twoBudgets(floor int) *workload.Declaration {
	return &workload.Declaration{
		Budget: "orders", Budgets: []string{"orders", "reports"},
		Pools: []poolspec.Pool{{Min: 1, Injected: true}, {Min: floor, Injected: true, Budget: "reports"}},
	}
}

// startedWith is a pod whose second pool had that floor and size.
func startedWith(floor, size int) *workload.Pod {
	return &workload.Pod{Sizes: []int{1, size}, Declaration: twoBudgets(floor)}
}

func TestWhichPodsAFloorConcerns(t *testing.T) {
	for name, c := range map[string]struct {
		pod            *workload.Pod
		exceeds, sized bool
	}{
		"from before its workload joined": {pod: &workload.Pod{}, exceeds: true},
		"started in Observe":              {pod: startedWith(9, 0), exceeds: true},
		"smaller":                         {pod: startedWith(2, 8), exceeds: true},
		"as large before the raise":       {pod: startedWith(2, 9)},
		"at the raised floor":             {pod: startedWith(9, 9), sized: true},
		"above the raised floor":          {pod: startedWith(9, 10)},
	} {
		t.Run(name, func(t *testing.T) {
			request := raise.Request{Pool: 1, Min: 9}
			leadertest.Equal(t, []bool{request.Exceeds(c.pod), request.Sized(c.pod)}, []bool{c.exceeds, c.sized})
		})
	}
}

func TestWhichBudgetsARequestBearsOn(t *testing.T) {
	for request, want := range map[raise.Request][]string{
		{Min: 9}:                                 {"orders"},
		{Pool: 1, Min: 9}:                        {"reports"},
		{Pool: 1, Min: 9, GuaranteedReplicas: 3}: {"reports"},
		{GuaranteedReplicas: 3}:                  {"orders", "reports"},
		{Pool: 2, Min: 9}:                        {"orders", "reports"},
	} {
		leadertest.Equal(t, request.Budgets(twoBudgets(9)), want)
	}
}

func TestInWhichBudgetsRaisesHaveSizedAPod(t *testing.T) {
	first, second := raise.Request{Min: 1}, raise.Request{Pool: 1, Min: 9}
	for name, c := range map[string]struct {
		requests []raise.Request
		pod      *workload.Pod
		want     []string
	}{
		"it started under the raise": {[]raise.Request{second}, startedWith(9, 9), []string{"reports"}},
		"it started before":          {[]raise.Request{second}, startedWith(2, 9), []string{}},
		"it started under two":       {[]raise.Request{second, first}, startedWith(9, 9), []string{"orders", "reports"}},
		"only replicas were raised":  {nil, startedWith(9, 9), []string{}},
	} {
		t.Run(name, func(t *testing.T) {
			leadertest.Equal(t, raise.SizedIn(twoBudgets(9), c.requests, []*workload.Pod{c.pod}), c.want)
		})
	}
}
