package decide

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/poolbudget/poolbudget/internal/demand"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// Outcome is what one pass wants done. Its grants already count in the index.
type Outcome struct {
	// Books holds each budget that was looked at; nil for one that does not exist.
	Books     map[string]*Book
	Grants    []Grant
	Notices   []Notice
	Evictions []Eviction
	// Surveys are workloads whose pods wait until their unlabelled pods are known.
	Surveys []workload.Ref
	// Unrecorded holds the budgets whose pods wait for the status to be written.
	Unrecorded map[string]bool
	// Again says when to look at a budget again though nothing changes.
	Again map[string]time.Time
}

// Grant starts a pod.
type Grant struct {
	// Pod is the pod as the patch leaves it.
	Pod *workload.Pod
	// Waited is how long it was at the gate.
	Waited time.Duration
	// Unbudgeted names a budget of the pod's that does not exist.
	Unbudgeted string
	// Reduced is set when a pool is smaller than planned.
	Reduced bool
}

type pass struct {
	*Decider
	Outcome
	now time.Time
}

// Pass decides for the named budgets. A pod gets its grant in all its budgets, or in none.
func (d *Decider) Pass(names []string, now time.Time) *Outcome {
	p := &pass{Decider: d, now: now, Outcome: Outcome{
		Books: map[string]*Book{}, Unrecorded: map[string]bool{}, Again: map[string]time.Time{},
	}}
	for _, pod := range p.queue(names) {
		p.consider(pod)
	}
	for _, name := range names {
		if book := p.Books[name]; book != nil {
			p.resize(book)
		} else {
			delete(d.memories, name)
		}
	}
	maps.DeleteFunc(d.waits, func(uid types.UID, _ waitNote) bool { return d.index.Pod(uid) == nil || !d.index.Pod(uid).Waiting() })
	for name, book := range p.Books {
		if book != nil && !book.again.IsZero() {
			p.wakeAt(name, book.again)
		}
	}
	return &p.Outcome
}

func (p *pass) book(name string) *Book {
	book, opened := p.Books[name]
	if !opened {
		book = p.Open(name, p.now)
		p.Books[name] = book
	}
	return book
}

func (p *pass) wakeAt(budget string, at time.Time) { p.Again[budget] = earliest(p.Again[budget], at) }

// queue lists the waiting pods, oldest first. Those of an outdated declaration
// go last: where room is short, only a new pod moves a rollout on.
func (p *pass) queue(names []string) []*workload.Pod {
	outdated := map[*workload.Pod]int{}
	for _, name := range names {
		for _, pod := range p.waitingFor(name) {
			members := p.index.Memberships(p.index.Root(pod.Owner))
			outdated[pod] = boolToInt(len(members) > 0 && !pod.Declaration.SamePools(members[0].Declaration))
		}
	}
	pods := make([]*workload.Pod, 0, len(outdated))
	for pod := range outdated {
		pods = append(pods, pod)
	}
	slices.SortFunc(pods, func(a, b *workload.Pod) int { return cmp.Or(outdated[a]-outdated[b], a.Older(b)) })
	return pods
}

func (p *pass) waitingFor(budget string) (waiting []*workload.Pod) {
	if book := p.book(budget); book != nil {
		return book.Waiting
	}
	for _, group := range p.index.PodGroups(budget) {
		for _, pod := range group {
			if pod.Waiting() {
				waiting = append(waiting, pod)
			}
		}
	}
	return waiting
}

func (p *pass) consider(pod *workload.Pod) {
	grant := Grant{Waited: p.now.Sub(pod.Seen)}
	sizes := make([]int, len(pod.Declaration.Pools))
	for i, pool := range pod.Declaration.Pools {
		sizes[i] = demand.SmallestSize(pool)
	}
	var offers []*offer
	var charges []workload.Charge
	for _, name := range pod.Declaration.Budgets {
		o, wait := p.offer(name, pod)
		if wait != nil {
			p.hold(pod, name, wait)
			return
		}
		for _, part := range o.parts {
			charges = append(charges, workload.Charge{Account: part.claim.Account, Connections: part.cost})
			for i, size := range part.sizes {
				sizes[o.terms.Pools[part.claim.Of[i]].Index] = size
			}
			grant.Reduced = grant.Reduced || part.reduced
		}
		if o.book == nil {
			grant.Unbudgeted = name
		} else {
			offers = append(offers, o)
		}
	}

	grant.Pod = pod.Granted(charges, sizes)
	for _, o := range offers {
		if wait := p.awaitRoleLimits(o, grant.Pod); wait != nil {
			p.hold(pod, o.book.Budget.Name, wait)
			return
		}
	}
	for _, o := range offers {
		o.take(grant.Pod)
	}
	p.index.AssumePod(grant.Pod)
	p.Grants = append(p.Grants, grant)
}
