package decide

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/poolbudget/poolbudget/internal/demand"
	"github.com/poolbudget/poolbudget/internal/recovery"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// Outcome is what one pass wants done. Its grants already count in the index.
type Outcome struct {
	// Books holds each budget that was looked at; nil for one that does not exist, or whose decision panicked.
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
	// Faults are the panics that were caught, for the log.
	Faults []*recovery.Panic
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
	now    time.Time
	broken map[string]*recovery.Panic
}

// Pass decides for the named budgets. A pod gets its grant in all its budgets, or in none.
func (d *Decider) Pass(names []string, now time.Time) *Outcome {
	p := &pass{Decider: d, now: now, broken: map[string]*recovery.Panic{}, Outcome: Outcome{
		Books: map[string]*Book{}, Unrecorded: map[string]bool{}, Again: map[string]time.Time{},
	}}
	for _, name := range names {
		d.memory(name).longWait = nil
	}
	for _, pod := range p.queue(names) {
		if fault := p.catch(func() { p.consider(pod) }); fault != nil {
			p.hold(pod, pod.Declaration.Budget, faultWait(fault))
		}
	}
	p.noteFailedGrants()
	for _, name := range names {
		if book := p.Books[name]; book != nil {
			p.catch(func() { p.resize(book) })
		} else if d.index.Budget(name) == nil {
			delete(d.memories, name)
		}
	}
	maps.DeleteFunc(d.waits, func(uid types.UID, _ waitNote) bool { return d.index.Pod(uid) == nil || !d.index.Pod(uid).Waiting() })
	for name, book := range p.Books {
		if book != nil {
			book.longWait = d.memory(name).longWait
			p.wakeAt(name, book.again)
		}
	}
	return &p.Outcome
}

// book returns nil for a budget that does not exist, and the panic of one that cannot be opened.
func (p *pass) book(name string) (*Book, *recovery.Panic) {
	if _, opened := p.Books[name]; !opened {
		p.Books[name] = nil
		p.broken[name] = p.catch(func() { p.Books[name] = p.Open(name, p.now) })
	}
	return p.Books[name], p.broken[name]
}

func (p *pass) catch(work func()) *recovery.Panic {
	fault := recovery.Catch(work)
	if fault != nil {
		p.Faults = append(p.Faults, fault)
	}
	return fault
}

func (p *pass) wakeAt(budget string, at time.Time) {
	if !at.IsZero() {
		p.Again[budget] = earliest(p.Again[budget], at)
	}
}

// queue lists the waiting pods, oldest first. Those of a revision that takes traffic go before all, and
// those of an outdated declaration last: where room is short, only a new pod moves a rollout on.
func (p *pass) queue(names []string) []*workload.Pod {
	rank := map[*workload.Pod]int{}
	for _, name := range names {
		for _, pod := range p.waitingFor(name) {
			rank[pod] = boolToInt(p.outdated(pod))
			if owner := p.index.Object(p.index.Root(pod.Owner)); owner != nil && slices.Contains(owner.Serving, pod.Owner.Name) {
				rank[pod] = -1
			}
		}
	}
	return slices.SortedFunc(maps.Keys(rank), func(a, b *workload.Pod) int { return cmp.Or(rank[a]-rank[b], a.Older(b)) })
}

// outdated reports whether the pod's workload declares something else by now, or has left the budget.
func (p *pass) outdated(pod *workload.Pod) bool {
	root := p.index.Root(pod.Owner)
	if members := p.index.Memberships(root); len(members) > 0 {
		return !pod.Declaration.SamePools(members[0].Declaration)
	}
	return workload.KindNamed(root.Kind) != nil
}

func (p *pass) waitingFor(budget string) (waiting []*workload.Pod) {
	if book, _ := p.book(budget); book != nil {
		return slices.Concat(book.Waiting, book.barred)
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
	var planned int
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
			planned += part.wish
		}
		if o.book == nil {
			grant.Unbudgeted = name
		} else {
			offers = append(offers, o)
		}
	}

	grant.Pod = pod.Granted(charges, sizes)
	grant.Reduced = grant.Pod.GrantTotal() < planned
	if wanted := max(planned, p.wantedBefore(offers)); wanted > grant.Pod.GrantTotal() {
		grant.Pod.Wanted = wanted
	}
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
