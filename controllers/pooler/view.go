package pooler

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/utils/ptr"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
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
	// shares are those in the stored status, which the ledger has made room for.
	shares []v1alpha1.Share
	// podCost is the grant that goes with the shares.
	podCost int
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
		v.shares = snapshot.SharesIn(&snap.Budget.Status, p.name)
	}
	v.podCost = snapshot.PoolerPodCost(v.pooler, v.shares)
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
	return v
}

// addressable leaves out a terminating pod: PgBouncer stops listening on SIGTERM,
// and the address may soon be another pod's.
func (pod livePod) addressable() bool { return pod.IP != "" && !pod.Terminating() }
