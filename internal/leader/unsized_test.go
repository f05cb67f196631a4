package leader_test

import (
	"testing"
	"time"

	"github.com/poolbudget/poolbudget/internal/explain"
	fixture "github.com/poolbudget/poolbudget/internal/leader/leadertest"
	"github.com/poolbudget/poolbudget/internal/resize"
	"github.com/poolbudget/poolbudget/internal/wakeup"
	"github.com/poolbudget/poolbudget/internal/workload"
)

func fromObserve(p *workload.Pod) { p.Unsized = []int{0} }

func TestAPodFromObserveIsToldWhetherItWillBeReplaced(t *testing.T) {
	for name, test := range map[string]struct {
		edit    func(*workload.Pod)
		evicted bool
	}{
		"a Deployment's": {func(*workload.Pod) {}, true},
		"a Job's":        {func(p *workload.Pod) { p.Batch = true }, false},
		"a bare one":     {func(p *workload.Pod) { p.Owner.Kind = workload.BarePodKind }, false},
	} {
		t.Run(name, func(t *testing.T) {
			c := fixture.New(t, slots97)
			api := c.Add(fixture.Deployment("api", 1, "min: 2, max: 200"))
			c.Record()
			pod := c.Create(api, 1)[0]
			c.Edit(pod, fromObserve)
			c.Edit(pod, test.edit)
			fixture.Equal(t, waits[explain.Unsized](t, c.Pass()).Replaceable, test.evicted)
			fixture.Equal(t, len(resize.Superseded(c.Snapshot(), &wakeup.Clock{Now: c.Now.Add(time.Minute)})) == 1, test.evicted)
		})
	}
}

func TestAPodFromObserveIsToldOfAWaitThatNoSizeWouldEnd(t *testing.T) {
	c := fixture.New(t, slots97)
	set := blueGreen(c, 2, "size: 24")
	set("active")
	c.Create(set("delayed"), 2)
	starts(t, c.Pass(), 24, 24)
	c.Edit(c.Create(set("preview"), 1)[0], fromObserve)
	waits[explain.KeptForTraffic](t, c.Pass())
}
