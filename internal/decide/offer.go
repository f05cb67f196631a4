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
	// batch is set for a pod that will end. Only such a one holds up the queue behind it.
	batch bool
	// hurried is set once the pod takes what the stored guarantees leave.
	hurried bool
}

type offerPart struct {
	entry *entry
	claim *demand.Claim
	// sizes is empty for a pooler, which reads its sizes from a file.
	sizes   []int
	cost    int
	reduced bool
}

func (p *pass) offer(name string, pod *workload.Pod) (*offer, *wait) {
	book := p.book(name)
	if book == nil {
		return p.offerWithoutBudget(name, pod)
	}
	if note := p.waits[pod.UID]; note.missing == name {
		note.missing = ""
		p.waits[pod.UID] = note
	}
	line := book.lineOf(p.index, pod.Owner)
	o := &offer{book: book, line: line, batch: pod.Batch, terms: book.terms(p.index, line, pod.Declaration)}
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
	if book.Budget.Enforces() && !o.durable(p.leader) {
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
		o.parts = append(o.parts, offerPart{claim: claim, sizes: o.terms.Sizes(claim, floorSize), cost: claim.FloorCost()})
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
	e := o.book.entry(o.line, claim.Account, o.terms.Quotas)
	smallest, floors := o.terms.Sizes(claim, smallestSize), o.terms.Sizes(claim, floorSize)
	wanted := floors
	if claim == e.claim && claim.Peak > 0 {
		wanted = e.sizes
	}
	least, wish := claim.PodCost(smallest), claim.PodCost(wanted)
	if o.terms.Managed() {
		cost, known := p.fileCost(o)
		if !known {
			return offerPart{}, fileWait(o, e)
		}
		least, wish = cost, cost
	}

	allowance := wish
	if o.book.Budget.Enforces() {
		refusal := ledger.NoSpare
		if !e.account.blocked {
			allowance, refusal = e.account.Offer(&e.Entry, least, wish)
		}
		if refusal != ledger.Offered {
			e.account.blocked = e.account.blocked || claim.Account.Reserve() != "" && wish <= e.account.Capacity && o.batch
			return offerPart{}, roomWait(o, e, refusal, wish)
		}
		if o.hurried {
			allowance = max(least, min(allowance, e.account.Durable(&e.Entry)))
		}
	}

	part := offerPart{entry: e, claim: claim, cost: allowance}
	if o.terms.Pooler == nil {
		if part.sizes = claim.Within(allowance, floors, wanted); allowance < claim.FloorCost() {
			part.sizes = claim.Within(allowance, smallest, floors)
		}
		part.cost = claim.PodCost(part.sizes)
		part.reduced = part.cost < wish
	}
	return part, nil
}

// fileCost is what a new pooler pod will hold, which the file decides and not its grant.
func (p *pass) fileCost(o *offer) (cost int, known bool) {
	pooler := o.terms.Pooler
	file, read := p.memory(o.book.Budget.Name).files[pooler.Name]
	shares := SharesIn(o.book.stored, pooler.Name)
	// A rise that is being written has counted only the pods that ran by then.
	if len(shares) > 0 && read && slices.Equal(file.Shares, shares) && !risesAbove(SharesIn(o.book.latest, pooler.Name), shares) {
		return PoolerPodCost(pooler, shares), true
	}
	if len(shares) == 0 {
		p.Unrecorded[o.book.Budget.Name] = true
	}
	cost = max(PoolerPodCost(pooler, shares), PoolerPodCost(pooler, file.Shares), o.terms.Claims[0].FloorCost())
	return cost, file.Stuck || !o.book.Budget.Enforces()
}

func (o *offer) durable(leader string) bool {
	return o.book.stored.Leader == leader && !slices.ContainsFunc(o.parts, func(part offerPart) bool {
		return part.cost > part.entry.account.Durable(&part.entry.Entry)
	})
}

func (o *offer) take(pod *workload.Pod) {
	for _, part := range o.parts {
		part.entry.account.Take(&part.entry.Entry, part.cost)
	}
	o.line.Pods = append(o.line.Pods, Holding{Pod: pod, Terms: o.terms, Charges: pod.Grant, Granted: true})
	o.line.waiting--
	o.book.started++
}
