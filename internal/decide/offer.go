package decide

import (
	"cmp"
	"slices"
	"time"

	"github.com/poolbudget/poolbudget/internal/demand"
	"github.com/poolbudget/poolbudget/internal/ledger"
	"github.com/poolbudget/poolbudget/internal/workload"
)

const (
	// MissingBudgetWait is how long a pod waits for its budget to be created before it starts at its floor.
	MissingBudgetWait = 30 * time.Second
	// ownerPatience covers a pod that is seen before the change to its owner that made it.
	ownerPatience = 500 * time.Millisecond
	// surveyPatience bounds the wait for a list of a workload's unlabelled pods.
	surveyPatience = 10 * time.Second
	// recordPatience bounds the wait for a status that would give a pod more than the stored one does.
	recordPatience = 2 * time.Second
)

// offer is what one budget would give a pod.
type offer struct {
	// book and line are nil for a budget that does not exist.
	book  *Book
	line  *Line
	terms *demand.Member
	parts []offerPart
	pod   *workload.Pod
	// hurried is set once the pod takes what the stored guarantees leave.
	hurried bool
}

type offerPart struct {
	entry *entry
	claim *demand.Claim
	// sizes is empty for a pooler, which reads its sizes from a file.
	sizes []int
	// cost is what the pod gets, and wish what the plan would give it.
	cost, wish int
}

func (p *pass) offer(name string, pod *workload.Pod) (*offer, *wait) {
	book, fault := p.book(name)
	if fault != nil {
		return nil, faultWait(fault)
	}
	if book == nil {
		return p.offerWithoutBudget(name, pod)
	}
	if note := p.waits[pod.UID]; note.missing == name {
		note.missing = ""
		p.waits[pod.UID] = note
	}
	line := book.lineOf(p.index, pod.Owner)
	o := &offer{book: book, line: line, pod: pod, terms: book.terms(p.index, line, pod.Declaration)}
	if !book.Budget.Injects() {
		return o, nil // the pod keeps its own sizes, so it counts at its largest
	}
	if wait := p.awaitFacts(o, pod); wait != nil {
		return nil, wait
	}
	if book.Budget.Enforces() && len(o.terms.Claims) == 0 && o.terms.Problem != nil {
		return nil, refusedWait(o)
	}
	patience := cmp.Or(p.waits[pod.UID].unrecordedSince, p.now).Add(recordPatience)
	if o.hurried = !p.now.Before(patience); o.hurried {
		patience = time.Time{}
	}
	for i := range o.terms.Claims {
		part, wait := p.offerPart(o, &o.terms.Claims[i])
		if wait != nil {
			return nil, wait
		}
		o.parts = append(o.parts, part)
	}
	if book.Budget.Enforces() && !(p.fenced(book) && o.durable()) {
		p.Unrecorded[name] = true
		return nil, unrecordedWait(book, patience)
	}
	return o, nil
}

func (p *pass) offerWithoutBudget(name string, pod *workload.Pod) (*offer, *wait) {
	// Counted from now, so that a budget that is deleted and applied again lets no queue loose.
	note := p.waits[pod.UID]
	if note.missing == "" {
		note.missing, note.missingSince = name, p.now
		p.waits[pod.UID] = note
	}
	if until := note.missingSince.Add(MissingBudgetWait); p.now.Before(until) {
		return nil, missingBudgetWait(name, until)
	}
	o := &offer{terms: p.index.Resolve(pod.Owner, pod.Declaration, workload.Peak{}, name)}
	for i := range o.terms.Claims {
		claim := &o.terms.Claims[i]
		o.parts = append(o.parts, offerPart{claim: claim, sizes: o.terms.Sizes(claim, floorSize), cost: claim.FloorCost(), wish: claim.FloorCost()})
	}
	return o, nil
}

// awaitFacts holds a new pod for a moment while what is known of its workload may lag behind it.
func (p *pass) awaitFacts(o *offer, pod *workload.Pod) *wait {
	if !slices.ContainsFunc(o.terms.Claims, func(claim demand.Claim) bool { return claim.Account.Reserve() == "" }) {
		return nil
	}
	expected := o.terms == o.line.Member && o.terms.Peak.Pods > 0
	if until := pod.Seen.Add(ownerPatience); !expected && workload.KindNamed(pod.Owner.Kind) != nil && p.now.Before(until) {
		return &wait{until: until}
	}
	if until := pod.Seen.Add(surveyPatience); !p.index.Surveyed(o.line.Ref) && p.now.Before(until) {
		p.Surveys = append(p.Surveys, o.line.Ref)
		return &wait{until: until}
	}
	return nil
}

func (p *pass) offerPart(o *offer, claim *demand.Claim) (offerPart, *wait) {
	e := o.book.entry(o.line, claim.Account)
	// The sizes that the pod can have, each no smaller than the last.
	steps := [][]int{o.terms.Sizes(claim, demand.LeastSize), o.terms.Sizes(claim, smallestSize), o.terms.Sizes(claim, floorSize)}
	if claim == e.claim && claim.Peak > 0 {
		steps = append(steps, e.sizes)
	}
	ask := ledger.Ask{Least: claim.PodCost(steps[0]), Floor: claim.PodCost(steps[1]), Wish: claim.PodCost(steps[len(steps)-1])}
	if o.terms.Managed() {
		cost, known := p.fileCost(o)
		if !known {
			return offerPart{}, fileWait(o, e)
		}
		ask = ledger.Ask{Least: cost, Floor: cost, Wish: cost}
	}

	part := offerPart{entry: e, claim: claim, cost: ask.Wish, wish: ask.Wish}
	if o.book.Budget.Enforces() {
		refusal := ledger.NoSpare
		if ask = o.weigh(e, ask); !e.account.blocked {
			part.cost, refusal = e.account.Offer(&e.Entry, ask)
		}
		if refusal != ledger.Offered {
			// Only a pod that will end holds up the queue behind it.
			e.account.blocked = e.account.blocked || claim.Account.Reserve() != "" && ask.Wish <= e.account.Capacity && o.pod.Batch
			return offerPart{}, roomWait(o, e, refusal, ask.Wish)
		}
		if o.hurried {
			part.cost = min(part.cost, max(ask.Least, e.account.Durable(&e.Entry)))
		}
	}
	if o.terms.Pooler == nil {
		above := len(steps) - 1
		for above > 1 && claim.PodCost(steps[above-1]) > part.cost {
			above--
		}
		part.sizes = claim.Within(part.cost, steps[above-1], steps[above])
		part.cost = claim.PodCost(part.sizes)
	}
	return part, nil
}

// weigh adds what the pod's wait would cost its workload.
func (o *offer) weigh(e *entry, ask ledger.Ask) ledger.Ask {
	line := o.line
	if line.Member == nil {
		ask.Least = ask.Floor
		return ask
	}
	// With no surge its predecessor has stopped already, and a StatefulSet would not even undo that.
	succeeds := line.Member.Peak.SurgeAt(line.wanted()) == 0 || line.staying == 0 && o.terms == line.Member
	if !succeeds || o.pod.Batch || line.staying >= line.wanted() {
		ask.Least = ask.Floor
	}
	// A scale-up's pod can be seen before the scale-up is.
	settled := o.pod.Seen.Add(ownerPatience)
	if o.book.now.Before(settled) && len(e.Pods) >= e.Guarantee.Pods {
		o.book.wakeAt(settled)
	}
	ask.Pressing = line.unavailable(o.pod) || len(e.Pods) >= e.Guarantee.Pods && line.staying >= e.Guarantee.Pods && !o.book.now.Before(settled)
	if e.Guarantee.Pods > 0 {
		ask.Adds, ask.Behind = line.adds(), line.behind(o.pod)
	}
	return ask
}

// fileCost is what a new pooler pod will hold, which the file decides and not its grant.
func (p *pass) fileCost(o *offer) (cost int, known bool) {
	pooler := o.terms.Pooler
	file, read := p.memory(o.book.Budget.Name).files[pooler.Name]
	shares := SharesIn(o.book.stored, pooler.Name)
	// A rise that is being written has counted only the pods that ran by then.
	if len(shares) > 0 && read && !file.Changing && slices.Equal(file.Shares, shares) && !risesAbove(SharesIn(o.book.latest, pooler.Name), shares) {
		return PoolerPodCost(pooler, shares), true
	}
	if len(shares) == 0 {
		p.Unrecorded[o.book.Budget.Name] = true
	}
	cost = max(PoolerPodCost(pooler, shares), PoolerPodCost(pooler, file.Shares), o.terms.Claims[0].FloorCost())
	return cost, file.Stuck || !o.book.Budget.Enforces()
}

func (o *offer) durable() bool {
	return !slices.ContainsFunc(o.parts, func(part offerPart) bool {
		return part.cost > part.entry.account.Durable(&part.entry.Entry)
	})
}

func (o *offer) take(pod *workload.Pod) {
	for _, part := range o.parts {
		part.entry.account.Take(&part.entry.Entry, part.cost)
	}
	o.line.Pods = append(o.line.Pods, Holding{Pod: pod, Terms: o.terms, Charges: pod.Grant, Granted: true})
	o.line.staying++
	if !o.line.outside(o.terms) {
		o.line.waiting--
		o.book.started++
	}
}
