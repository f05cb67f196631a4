package resize

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"github.com/poolbudget/poolbudget/internal/explain"
	"github.com/poolbudget/poolbudget/internal/ledger"
	"github.com/poolbudget/poolbudget/internal/snapshot"
	"github.com/poolbudget/poolbudget/internal/spelling"
	"github.com/poolbudget/poolbudget/internal/wakeup"
)

// Review is one look at a snapshot, for the pods that are in the way of a guarantee.
type Review struct {
	*Resizer
	snap     *snapshot.Snapshot
	clock    *wakeup.Clock
	inTheWay func() []candidate
}

// Review costs nothing until it is asked something.
func (r *Resizer) Review(s *snapshot.Snapshot, clock *wakeup.Clock) *Review {
	review := &Review{Resizer: r, snap: s, clock: clock}
	review.inTheWay = sync.OnceValue(review.findInTheWay)
	return review
}

// Preview is a Review without a leader's memory, for admission and the command line.
func Preview(s *snapshot.Snapshot, now time.Time) *Review {
	return new(Resizer).Review(s, &wakeup.Clock{Now: now})
}

// candidate is a pod that holds something else than the plan gives it.
type candidate struct {
	*snapshot.PodUsage
	entry *snapshot.Entry
	// gain is the room that replacing it makes.
	gain    int
	blocker explain.Blocker
}

// findInTheWay lists the pods that hold too much of a limit that lacks room, the best to evict first.
func (r *Review) findInTheWay() (found []candidate) {
	for _, a := range r.snap.Accounts {
		var lacking []*ledger.Limit
		for i := range a.Limits {
			if a.Shortfall(&a.Limits[i]) > 0 {
				lacking = append(lacking, &a.Limits[i])
			}
		}
		if len(lacking) == 0 {
			continue
		}
		for e := range r.snap.EntriesIn(a) {
			if !e.ManagedPooler && slices.ContainsFunc(lacking, func(limit *ledger.Limit) bool { return limit.Counts(&e.Entry) }) {
				found = append(found, r.candidatesOf(e)...)
			}
		}
	}
	slices.SortFunc(found, bestFirst)
	return found
}

func bestFirst(c, d candidate) int {
	rank := func(c candidate) int { return int(min(c.blocker.Kind, explain.WorkloadChanging+1)) }
	return cmp.Or(rank(c)-rank(d), snapshot.Rank(c.Ready)-snapshot.Rank(d.Ready), d.gain-c.gain, d.Older(c.Pod))
}

func (c candidate) inTheWay() *explain.InTheWay {
	e := c.entry
	return &explain.InTheWay{Holds: c.Cost(e.Account.Name), Planned: e.Allowed(), Blocker: c.blocker, Remedy: RemedyFor(e.Workload, c.Pod)}
}

func (r *Review) candidatesOf(e *snapshot.Entry) (found []candidate) {
	u, health := e.Workload, r.healthOf(e.Workload)
	var staying []*snapshot.PodUsage
	for i := range u.Pods {
		if pod := &u.Pods[i]; pod.Cost(e.Account.Name) > 0 && !pod.Terminating() && (pod.Declaration != nil || !u.ReplacingUnlabelled) {
			staying = append(staying, pod)
		}
	}
	// Those beyond the guarantee are the ones that its controller would miss least.
	beyond := len(staying) - e.Goal.Pods
	if beyond > 0 {
		slices.SortFunc(staying, func(p, q *snapshot.PodUsage) int {
			return cmp.Or(snapshot.Rank(p.Ready)-snapshot.Rank(q.Ready), q.Older(p.Pod))
		})
	}
	for i, pod := range staying {
		switch cost := pod.Cost(e.Account.Name); {
		case e.Goal.Pods == 0:
			found = append(found, candidate{pod, e, cost, explain.Blocker{Kind: explain.NotPlanned}})
		case cost > e.Allowed():
			found = append(found, candidate{pod, e, cost - e.Goal.Connections, r.blockerOf(pod, u, health)})
		case i < beyond:
			found = append(found, candidate{pod, e, cost, explain.Blocker{Kind: explain.BeyondGuarantee, Detail: spelling.Count(e.Goal.Pods, "pod")}})
		}
	}
	return found
}

// AnyInTheWay reports whether any pod holds too much of a limit that lacks room.
func (r *Review) AnyInTheWay() bool { return len(r.inTheWay()) > 0 }
