package scheduler

import (
	"cmp"
	"slices"
	"time"

	"github.com/poolbudget/poolbudget/internal/demand"
	"github.com/poolbudget/poolbudget/internal/explain"
	"github.com/poolbudget/poolbudget/internal/ledger"
	"github.com/poolbudget/poolbudget/internal/shares"
	"github.com/poolbudget/poolbudget/internal/snapshot"
	"github.com/poolbudget/poolbudget/internal/workload"
)

const (
	// MissingBudgetTimeout is how long a pod waits for its budget to be created before it starts at its floor.
	MissingBudgetTimeout = 30 * time.Second
	// ownerTimeout covers a pod that is seen before the change to its owner that made it.
	ownerTimeout = 500 * time.Millisecond
	// listTimeout bounds the wait for a list of a workload's unlabelled pods.
	listTimeout = 10 * time.Second
	// statusTimeout bounds the wait for a status that would give a pod more than the stored one does.
	statusTimeout = 2 * time.Second
	// releasePause is the longest gap between the objects of one release, and releaseTimeout the longest wait for its last.
	releasePause, releaseTimeout = 2 * time.Second, 10 * time.Second
)

// offer is what one budget would give a pod.
type offer struct {
	budget *Budget
	// usage is nil for a budget that does not exist.
	usage *snapshot.WorkloadUsage
	pod   *workload.Pod
	terms *demand.Member
	parts []offerPart
	// enforced is set where the budget's mode lets a pod wait.
	enforced bool
	// hurried is set once the pod takes what the stored guarantees leave.
	hurried bool
}

type offerPart struct {
	request *demand.Request
	// sizes is empty for a pooler, which reads its sizes from a file.
	sizes []int
	// cost is what the pod gets, and wish what the plan would give it.
	cost, wish int
	durable    bool
}

func (p *pass) offer(name string, pod waitingPod) (*offer, *wait) {
	b, note := p.budgets[name], p.noteOf(pod.Pod)
	o := &offer{budget: b, pod: pod.Pod}
	switch {
	case b != nil && b.Fault != nil:
		return nil, because(explain.InternalError{Fault: b.Fault})
	case b == nil || b.Snapshot == nil:
		return p.offerWithoutBudget(name, o, note)
	case !o.find(pod.of.Ref):
		return nil, &wait{} // this budget has seen a change that the other is about to
	}
	if note.missing == name {
		note.missing = ""
		p.setNote(pod.Pod, note)
	}
	if !b.Snapshot.Budget.Injects() {
		return o, nil // the pod keeps its own sizes, so it counts at its largest
	}
	if p.awaitsFacts(o) {
		return nil, &wait{}
	}
	if p.awaitsRelease(o) {
		return nil, because(explain.ReleaseArriving{Timeout: releaseTimeout})
	}
	o.enforced = b.Snapshot.Budget.Enforces()
	if o.enforced && len(o.terms.Requests) == 0 && o.terms.Problem != nil {
		refused := because(explain.PodRefused{Terms: o.terms})
		refused.outside = o.usage.Outside(o.terms)
		return nil, refused
	}
	hurriedAt := cmp.Or(note.unwrittenSince, p.clock.Now).Add(statusTimeout)
	o.hurried = !p.clock.Now.Before(hurriedAt)
	durable := b.Fenced || !o.enforced
	for i := range o.terms.Requests {
		part, wait := p.offerPart(o, &o.terms.Requests[i])
		if wait != nil {
			return nil, wait
		}
		o.parts, durable = append(o.parts, part), durable && part.durable
	}
	if !durable {
		p.Unwritten.Insert(name)
		p.clock.Before(hurriedAt)
		return nil, because(explain.StatusUnwritten{Budget: name})
	}
	return o, nil
}

// find looks the pod up in the budget, for what it asks there.
func (o *offer) find(ref workload.Ref) bool {
	if o.usage = o.budget.Snapshot.Workload(ref); o.usage == nil {
		return false
	}
	for _, sibling := range o.usage.Source.Waiting {
		if sibling.Declaration == o.pod.Declaration {
			o.terms = sibling.Terms
			return true
		}
	}
	return false
}

// sizes are the pools' by a rule. Those that no grant can size count as they would with none.
func (o *offer) sizes(request *demand.Request, rule func(*demand.Pool) int) (sizes []int) {
	if !o.pod.UnsizedIn(o.terms.Budget) {
		return o.terms.Sizes(request, rule)
	}
	for _, pool := range request.Pools {
		sizes = append(sizes, pool.Max)
	}
	return sizes
}

// offerWithoutBudget counts from when the budget was missed, so that one that is deleted and applied again lets no queue loose.
func (p *pass) offerWithoutBudget(name string, o *offer, note waitNote) (*offer, *wait) {
	if note.missing == "" {
		note.missing, note.missingSince = name, p.clock.Now
		p.setNote(o.pod, note)
	}
	if p.clock.Before(note.missingSince.Add(MissingBudgetTimeout)) {
		return nil, because(explain.BudgetMissing{Budget: name, Timeout: MissingBudgetTimeout})
	}
	o.terms = &demand.Member{Ref: o.pod.Owner, Budget: name, Declaration: o.pod.Declaration}
	o.terms.Resolve(nil, nil)
	for i := range o.terms.Requests {
		request := &o.terms.Requests[i]
		sizes := o.sizes(request, demand.FloorSize)
		o.parts = append(o.parts, offerPart{request: request, sizes: sizes, cost: request.PodCost(sizes), wish: request.PodCost(sizes)})
	}
	return o, nil
}

// awaitsFacts holds a new pod for a moment while what is known of its workload may lag behind it.
func (p *pass) awaitsFacts(o *offer) bool {
	if !slices.ContainsFunc(o.terms.Requests, func(request demand.Request) bool { return request.Account.Reserve() == "" }) {
		return false
	}
	expected := o.terms == o.usage.Member && o.terms.Guaranteed().Pods > 0
	if !expected && o.pod.Owner.Known() && p.clock.Before(o.pod.Seen.Add(ownerTimeout)) {
		return true
	}
	if !o.usage.Source.UnlabelledKnown && p.clock.Before(o.pod.Seen.Add(listTimeout)) {
		p.Unlisted = append(p.Unlisted, o.usage.Ref)
		return true
	}
	return false
}

// awaitsRelease holds a new workload's first pods in Shared while others still arrive. Sized for an
// emptier budget, they would be evicted for the autoscalers' room, and leave the last to come their floors.
func (p *pass) awaitsRelease(o *offer) bool {
	b, member := o.budget.Snapshot.Budget, o.usage.Member
	if !b.Shared || !b.Enforces() || o.terms != member || len(o.usage.Pods) > 0 || o.pod.Batch || len(member.Requests) == 0 {
		return false
	}
	last := time.Unix(member.Object.Created, 0).Add(releaseTimeout)
	return member.Requests[0].MaxCost() > member.Requests[0].FloorCost() && p.clock.Before(last) && p.clock.Before(o.budget.DemandChanged.Add(releasePause))
}

func (p *pass) offerPart(o *offer, request *demand.Request) (offerPart, *wait) {
	a := o.budget.Snapshot.Account(request.Account)
	e := o.usage.EntryIn(a)
	// The sizes that the pod can have, each no smaller than the last.
	steps := [][]int{o.sizes(request, demand.LeastSize), o.sizes(request, demand.SizeWithoutLoad), o.sizes(request, demand.FloorSize)}
	if request == e.Request && request.Peak > 0 && !o.pod.UnsizedIn(o.terms.Budget) {
		steps = append(steps, e.Sizes)
	}
	ask := ledger.Ask{Least: request.PodCost(steps[0]), Floor: request.PodCost(steps[1]), Wish: request.PodCost(steps[len(steps)-1])}
	if o.terms.Managed() {
		cost, known := p.fileCost(o)
		if !known && o.enforced {
			return offerPart{}, p.fileWait(o, e)
		}
		// An overhead that has just been raised is no more than its predecessor opened.
		ask = ledger.Ask{Least: cost - request.Fixed, Floor: cost, Wish: cost}
	}

	ask = p.weigh(o, e, ask)
	cost, refusal := a.Offer(&e.Entry, ask)
	first := o.budget.first[a.Name]
	behind := first != nil && first.UID != o.pod.UID && first.Older(o.pod) < 0
	if behind {
		refusal = ledger.NoSpare
	}
	if refusal != ledger.Offered {
		wait := p.roomWait(o, e, refusal, ask.Wish)
		// Only a pod that will end, and get its turn, holds up the queue behind it.
		if a.Name.Reserve() != "" && !behind && ask.Wish <= a.Capacity && o.pod.Batch && slices.ContainsFunc(wait.holders(), p.willMoveOn) {
			put(&o.budget.first, a.Name, o.pod)
		}
		return offerPart{}, wait
	}
	durable := a.Durable(&e.Entry)
	if o.hurried && !o.terms.Managed() {
		cost = min(cost, max(ask.Least, durable))
	}
	part := offerPart{request: request, cost: cost, wish: ask.Wish}
	if o.terms.Pooler == nil {
		above := len(steps) - 1
		for above > 1 && request.PodCost(steps[above-1]) > cost {
			above--
		}
		part.sizes = request.Within(cost, steps[above-1], steps[above])
		part.cost = request.PodCost(part.sizes)
	}
	part.durable = part.cost <= durable
	if ask.Step {
		part.wish = part.cost // it is not planned for, so it never grows back
	}
	return part, nil
}

// weigh adds what the pod's wait would cost its workload.
func (p *pass) weigh(o *offer, e *snapshot.Entry, ask ledger.Ask) ledger.Ask {
	u := o.usage
	if !o.succeedsStoppedPod() {
		ask.Least = ask.Floor
	}
	if u.Member == nil {
		return ask
	}
	// A scale-up's pod can be seen before the scale-up is.
	beyond := len(e.Pods) >= e.Guarantee.Pods && !p.clock.Before(o.pod.Seen.Add(ownerTimeout))
	ask.Step = e.Floor.Pods > 0 && u.BeyondGuaranteedReplicas(o.pod.Owner, 0)
	ask.Pressing = o.unavailable() || beyond && u.Staying >= e.Guarantee.Pods || ask.Step && u.Staying < u.Wanted()
	if e.Guarantee.Pods == 0 {
		return ask
	}
	ask.Adds = u.Adds()
	for _, part := range u.Source.Parts {
		if !u.Source.Serves(o.pod.Owner) && u.Source.Serves(part.Ref) {
			ask.Behind += u.Lacking(part.Ref)
		}
	}
	return ask
}

// succeedsStoppedPod is so with no surge, where a StatefulSet would not even undo that, with no pod left,
// and under a claim, where no old revision replaces a pod at its earlier size.
func (o *offer) succeedsStoppedPod() bool {
	u := o.usage
	return u.Member != nil && !o.pod.Batch && u.Staying < u.Wanted() && (u.Member.Peak.SurgeAt(u.Wanted()) == 0 || (u.Staying == 0 || u.Member.Claimed()) && o.terms == u.Member)
}

// unavailable reports whether the workload lacks more pods than its own strategy
// would take away, or lacks one in this pod's revision, which takes traffic.
func (o *offer) unavailable() bool {
	u, wanted := o.usage, o.usage.Wanted()
	return !o.pod.Batch && (u.Staying < min(wanted, max(1, wanted-u.Member.Peak.UnavailableAt(wanted))) || u.Source.Serves(o.pod.Owner) && u.Lacking(o.pod.Owner) > 0)
}

// wantedBefore is what the pod's predecessors had before the operator made them smaller.
func (o *offer) wantedBefore() (wanted int) {
	if evicting, held := o.budget.Resizer.InFlight(); evicting == o.usage.Ref {
		wanted = held
	}
	for i := range o.usage.Pods {
		if sibling := &o.usage.Pods[i]; sibling.Terms == o.terms {
			wanted = max(wanted, sibling.Wanted)
		}
	}
	return wanted
}

// fileCost is what a new pooler pod will hold, which the file decides and not its grant.
func (p *pass) fileCost(o *offer) (cost int, known bool) {
	s, pooler := o.budget.Snapshot, o.terms.Pooler
	file := o.budget.Files[pooler.Name]
	planned := snapshot.SharesIn(s.Persisted, pooler.Name)
	cost, guaranteed := shares.PodCost(pooler, file.Shares), shares.PodCost(pooler, planned)
	// A rise that is being written has counted only the pods that ran by then. And a loan is repaid first.
	if len(planned) > 0 && slices.Equal(file.For, planned) && cost <= guaranteed && !shares.RisesAbove(snapshot.SharesIn(s.InFlight, pooler.Name), planned) {
		return cost, true
	}
	if len(planned) == 0 {
		p.Unwritten.Insert(s.Budget.Name)
	}
	return max(guaranteed, cost, o.terms.Requests[0].FloorCost()), file.Stuck
}
