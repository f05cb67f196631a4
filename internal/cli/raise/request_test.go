package raise_test

import (
	"testing"

	"github.com/poolbudget/poolbudget/internal/cli/raise"
	"github.com/poolbudget/poolbudget/internal/leader/leadertest"
	"github.com/poolbudget/poolbudget/internal/poolspec"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// startedWith is a pod whose second pool had that floor and size.
func startedWith(floor, size int) *workload.Pod {
	return &workload.Pod{Sizes: []int{1, size}, Declaration: &workload.Declaration{Pools: []poolspec.Pool{{Min: 1}, {Min: floor}}}}
}

func TestWhichPodsAFloorConcerns(t *testing.T) {
	for name, c := range map[string]struct {
		pod            *workload.Pod
		exceeds, sized bool
	}{
		"from before its workload joined": {pod: &workload.Pod{}, exceeds: true},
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
