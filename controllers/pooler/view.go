package pooler

import (
	"slices"
	"time"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/decide"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// view is a pooler at one moment.
type view struct {
	*decide.Book
	now    time.Time
	pooler *v1alpha1.Pooler
	// shares are those in the stored status, which the ledger has made room for.
	shares []v1alpha1.Share
	// podCost is the grant that goes with the shares.
	podCost int
	// pods are its live, labelled pods, by age.
	pods []livePod
}

type livePod struct {
	decide.Holding
	findings
	grant int
	box   *mailbox
}

func (p *pooler) viewOf(book *decide.Book) *view {
	v := &view{Book: book, now: p.clock.Now(), pooler: book.Budget.Pooler(p.name)}
	if v.managed() && book.Budget.Injects() {
		v.shares = decide.SharesIn(&book.Budget.Status, p.name)
	}
	v.podCost = decide.PoolerPodCost(v.pooler, v.shares)
	for _, line := range book.Lines {
		// The console's password goes to these pods, so the namespace is checked here too.
		if line.Namespace != v.pooler.Namespace {
			continue
		}
		for _, pod := range line.Pods {
			if pod.Declaration != nil && pod.Terms.Pooler != nil && pod.Terms.Pooler.Name == p.name {
				box := p.mailboxOf(pod.UID)
				v.pods = append(v.pods, livePod{pod, *box.findings.Load(), pod.Cost(workload.ServerAccount(p.budget)), box})
			}
		}
	}
	slices.SortFunc(v.pods, func(a, b livePod) int { return a.Older(b.Pod) })
	return v
}

func (v *view) managed() bool { return v.pooler.ConfigMap != "" }

// addressable leaves out a terminating pod: PgBouncer stops listening on SIGTERM,
// and the address may soon be another pod's.
func (pod livePod) addressable() bool { return pod.IP != "" && !pod.Terminating() }
