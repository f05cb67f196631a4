package pooler

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/pgbouncer"
	"github.com/poolbudget/poolbudget/internal/shares"
	"github.com/poolbudget/poolbudget/internal/snapshot"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// view is a pooler at one moment.
type view struct {
	*snapshot.Snapshot
	now    time.Time
	pooler *v1alpha1.Pooler
	// A pooler that is managed has a ConfigMap, and any other is only counted. Its pools are sized unless the budget only observes.
	managed, sized bool
	// planned are the shares in the stored status, which the ledger has made room for.
	planned []v1alpha1.Share
	// entry is that of its workload, or nil.
	entry  *snapshot.Entry
	demand shares.Demand
	server *shares.Server
	held   sets.Set[string]
	// loan is what each pod may borrow.
	loan int
	// pods are its live, labelled pods, by age.
	pods []livePod
}

type livePod struct {
	snapshot.PodUsage
	findings
	grant int
	box   *Mailbox
}

func (p *pooler) viewOf(snap *snapshot.Snapshot) *view {
	v := &view{Snapshot: snap, now: p.Clock.Now(), pooler: snap.Budget.Pooler(p.name)}
	v.managed = v.pooler.ConfigMap != ""
	v.sized = v.managed && snap.Budget.Injects()
	if v.sized {
		v.planned = snapshot.SharesIn(&snap.Budget.Status, p.name)
	} else if v.managed && len(p.file.Planned) > 0 {
		v.sized, v.planned = true, p.file.Planned // What demand has moved goes back first, since the file then stays.
	}
	v.entry, v.demand = snap.PoolerEntry(p.name), p.demand
	v.server, v.held = p.serverOf(v), p.heldByRoles(v)
	for _, u := range snap.Workloads {
		// The console's password goes to these pods, so the namespace is checked here too.
		if u.Namespace != v.pooler.Namespace {
			continue
		}
		for _, pod := range u.Pods {
			if pod.Declaration != nil && pod.Terms.Pooler != nil && pod.Terms.Pooler.Name == p.name {
				box := cmp.Or(p.mailboxes[pod.UID], &Mailbox{})
				p.mailboxes[pod.UID] = box
				v.pods = append(v.pods, livePod{pod, ptr.Deref(box.findings.Load(), findings{}), pod.Cost(workload.ServerAccount(p.budget)), box})
			}
		}
	}
	slices.SortFunc(v.pods, func(a, b livePod) int { return a.Older(b.Pod) })
	v.loan = v.mayBorrow()
	return v
}

// costOf is the grant that goes with some shares.
func (v *view) costOf(of []v1alpha1.Share) int { return shares.PodCost(v.pooler, of) }

// keepsTo reports whether the pod is known to hold, and to be able to open, no more than the file allows.
func (v *view) keepsTo(pod livePod, file pgbouncer.File) bool {
	cost := v.costOf(file.Shares())
	if holds, known := v.holds(pod, file); pod.grant <= cost || known && holds <= cost {
		return true
	}
	// What unlisted users hold was never granted, unless they have just been removed.
	seen := pod.current()
	if seen == nil || len(file.Removed) > 0 || !seen.Enforces(file) {
		return false
	}
	excess, _ := seen.Excess(file)
	return excess == 0
}

// holds is what the pod may still hold, once it is known to have the file.
func (v *view) holds(pod livePod, file pgbouncer.File) (int, bool) {
	if seen := pod.current(); seen != nil && seen.Loaded(file) {
		return pgbouncer.Holds(*v.pooler, file, seen.Snapshot)
	}
	return v.costOf(file.Shares()), pod.progressWith(file).dormant
}

// addressable leaves out a terminating pod: PgBouncer stops listening on SIGTERM,
// and the address may soon be another pod's.
func (pod livePod) addressable() bool { return pod.IP != "" && !pod.Terminating() }
