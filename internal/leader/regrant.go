package leader

import (
	"fmt"

	"k8s.io/apimachinery/pkg/types"

	"github.com/poolbudget/poolbudget/internal/snapshot"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// Grant is what a pooler's pod may hold, and how much of that is on loan.
type Grant struct{ Connections, Borrowed int }

// Own is the part that is not.
func (g Grant) Own() int { return g.Connections - g.Borrowed }

// Regrant changes what a live pooler pod may hold, and returns the pod as the
// patch should leave it. A rise of either part counts from now, and a fall once the patch is seen.
func (t *Term) Regrant(budget string, uid types.UID, grant Grant) (*workload.Pod, error) {
	b := t.lock(budget)
	defer t.unlock(b)
	pod, s, account := t.Cache.Pod(uid), b.Snapshot, workload.ServerAccount(budget)
	if pod == nil || s == nil || pod.Gated {
		return nil, fmt.Errorf("the pod or DatabaseBudget %q is gone", budget)
	}
	with := func(grant Grant) *workload.Pod {
		regranted := pod.Granted([]workload.Charge{{Account: account, Connections: grant.Connections}}, nil)
		regranted.Borrowed = grant.Borrowed
		return regranted
	}
	was := Grant{(&snapshot.PodUsage{Charges: pod.Grant}).Cost(account), pod.Borrowed}
	if was.Connections == 0 {
		return with(grant), nil
	}
	// Until this leader has written the status, the one that it knows may be out of date.
	var e *snapshot.Entry
	if u := s.Workload(t.Cache.WorkloadOf(pod.Owner)); u != nil && b.Fenced {
		e = u.EntryIn(s.Accounts[0])
	}
	if room := roomFor(e, was, grant); room < grant.Connections && !s.Accounts[0].Unenforced {
		return nil, fmt.Errorf("%s has room for %d connections in %s, not %d", s.Budget, room, pod, grant.Connections)
	}
	most := Grant{Connections: max(was.Connections, grant.Connections)}
	most.Borrowed = most.Connections - max(was.Own(), grant.Own())
	if most != was && !t.Cache.AssumePod(with(most)) {
		return nil, fmt.Errorf("%s has just changed", pod)
	}
	return with(grant), nil
}

// roomFor holds a pod's own connections to the stored guarantee, and all of them to what no other pod holds.
func roomFor(e *snapshot.Entry, was, next Grant) int {
	if e == nil {
		return min(was.Connections, was.Own()+next.Borrowed)
	}
	unheld := e.Account.Unheld(&e.Entry, next.Connections-was.Connections)
	if next.Borrowed > was.Borrowed {
		unheld = e.Account.Unused(&e.Entry)
	}
	own := max(was.Own(), min(e.Persisted.Connections, e.InFlight.Connections))
	return min(own+next.Borrowed, was.Connections+max(0, unheld))
}
