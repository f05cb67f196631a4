package leader_test

import (
	"slices"
	"testing"

	"github.com/poolbudget/poolbudget/internal/explain"
	fixture "github.com/poolbudget/poolbudget/internal/leader/leadertest"
	"github.com/poolbudget/poolbudget/internal/resize"
	"github.com/poolbudget/poolbudget/internal/workload"
)

const slots97 = "maxConnections: 100"

// starts expects the first pool size of each pod that starts.
func starts(t *testing.T, outcome fixture.Outcome, want ...int) {
	t.Helper()
	var got []int
	for _, grant := range outcome.Grants {
		got = append(got, grant.Pod.Sizes[0])
	}
	if !slices.Equal(got, want) {
		t.Errorf("pods start with %v, want %v", got, want)
	}
}

func evicts(t *testing.T, outcome fixture.Outcome, want ...*workload.Pod) {
	t.Helper()
	if !slices.EqualFunc(outcome.Evictions, want, func(e *resize.Eviction, pod *workload.Pod) bool { return e.Pod.UID == pod.UID }) {
		t.Fatalf("evicts %+v, want %v", outcome.Evictions, want)
	}
}

// waits expects the first pod that is told why it waits to be given this reason.
func waits[R explain.Reason](t *testing.T, outcome fixture.Outcome) R {
	t.Helper()
	if len(outcome.Notices) == 0 {
		t.Fatal("no pod is told why it waits")
	}
	return fixture.Is[R](t, outcome.Notices[0].Reason)
}

// reports expects Ready to have this reason, which takes no person.
func reports[R explain.Reason](t *testing.T, c *fixture.Cluster) R {
	t.Helper()
	fixture.Equal(t, c.Report().Stalled, false)
	return fixture.Is[R](t, c.Report().Ready)
}

// stalls expects Stalled with this reason.
func stalls[R explain.Reason](t *testing.T, c *fixture.Cluster) R {
	t.Helper()
	fixture.Equal(t, c.Report().Stalled, true)
	return fixture.Is[R](t, c.Report().Ready)
}

// needsPerson expects a lack of room that only a person can end.
func needsPerson(t *testing.T, c *fixture.Cluster) explain.Outlook {
	t.Helper()
	cause := stalls[explain.ReplacementNeeded](t, c).Reason
	if overdraft, is := cause.(explain.Overdraft); is {
		return overdraft.Outlook
	}
	return fixture.Is[explain.Shortage](t, cause).Outlook
}

// blocked expects that to be a pod that cannot be evicted.
func blocked(t *testing.T, c *fixture.Cluster, kind explain.BlockerKind) *explain.InTheWay {
	t.Helper()
	outlook := needsPerson(t, c)
	if outlook.InTheWay == nil || outlook.InTheWay.Blocker.Kind != kind {
		t.Fatalf("the outlook is %q, want a pod that %q", outlook, explain.Blocker{Kind: kind})
	}
	return outlook.InTheWay
}
