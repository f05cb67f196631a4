package decide

import (
	"slices"
	"time"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/demand"
	"github.com/poolbudget/poolbudget/internal/ledger"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// Line is one workload in a book, or all of a namespace's pods that belong to
// none; the Ref then has only the namespace.
type Line struct {
	workload.Ref
	// Member is nil for pods that belong to no workload, or to one that has left the budget.
	Member *demand.Member
	// Problem is why the workload's declaration is refused.
	Problem error
	// Pods are its live pods.
	Pods []Holding

	// stored and latest are its records in the book's two statuses, or nil.
	stored, latest *v1alpha1.WorkloadStatus

	entries  []*entry
	resolved []*demand.Member
	quotas   []int
	// parts are its ReplicaSets or Jobs that want pods.
	parts []*workload.Object
	// staying counts the live pods that are not draining.
	staying int
	// waiting counts its pods at the gate, and arrived is when the newest of them was created.
	waiting int
	arrived int64
	// replicas is the pods that it may have past the capacity: see WorkloadStatus.Replicas.
	replicas int
	// strays is set while it has pods from before it joined, and rolling while a rollout seems to be replacing them.
	strays, rolling bool
	// shortElsewhere is set when another budget does not guarantee its floor.
	shortElsewhere bool
}

// Holding is a live pod.
type Holding struct {
	*workload.Pod
	// Terms is what the pod's own declaration asks of the budget.
	Terms *demand.Member
	// Charges is what it counts as, in this budget and perhaps in others.
	Charges []workload.Charge
	// Granted is false for a pod that started without a grant, and counts at its largest.
	Granted bool
}

// Cost is what the pod counts as in one account.
func (h *Holding) Cost(account workload.Account) int { return chargeIn(h.Charges, account) }

// ServerCost is what the pod may open on a budget's server, in its named reserves too.
func (h *Holding) ServerCost(budget string) (cost int) {
	for _, charge := range h.Charges {
		if charge.Account.Budget() == budget && charge.Account.Pooler() == "" {
			cost += charge.Connections
		}
	}
	return cost
}

func chargeIn(charges []workload.Charge, account workload.Account) int {
	for _, charge := range charges {
		if charge.Account == account {
			return charge.Connections
		}
	}
	return 0
}

// Sizes are the planned sizes of Member.Pools.
func (l *Line) Sizes() []int {
	if l.Member == nil {
		return nil
	}
	sizes := make([]int, len(l.Member.Pools))
	for _, e := range l.entries {
		for i, size := range e.sizes {
			sizes[e.claim.Of[i]] = size
		}
	}
	return sizes
}

// Admitted reports whether the workload's floors count in every account.
func (l *Line) Admitted() bool {
	return !slices.ContainsFunc(l.entries, func(e *entry) bool { return !e.Admitted })
}

// outside reports whether a pod's namespace was never allowed. It counts for nothing, whatever grant it writes itself.
func (l *Line) outside(terms *demand.Member) bool { return terms.Barred && l.latest == nil }

func (l *Line) entryIn(a *account) *entry {
	for _, e := range l.entries {
		if e.account == a {
			return e
		}
	}
	return nil
}

func (b *Book) newLine(ref workload.Ref, quotas []int) *Line {
	line := &Line{Ref: ref, quotas: quotas, stored: b.Budget.Records[ref]}
	if line.latest = line.stored; b.latest != b.stored {
		line.latest = b.records[ref]
	}
	b.recorded += boolToInt(line.stored != nil) + boolToInt(line.latest != nil)
	b.lines[ref], b.Lines = line, append(b.Lines, line)
	return line
}

// lineOf finds or starts the line for an owner's pods.
func (b *Book) lineOf(index *demand.Index, owner workload.Ref) *Line {
	ref := index.Root(owner)
	if line := b.lines[ref]; line != nil {
		return line
	}
	if index.Object(ref) == nil { // its workload may have gone too, and still have a guarantee
		for _, likely := range ref.LikelyOwners() {
			if line := b.lines[likely]; line != nil {
				return line
			}
		}
	}
	ref = workload.Ref{Namespace: owner.Namespace}
	if line := b.lines[ref]; line != nil {
		return line
	}
	return b.newLine(ref, index.QuotasOf(b.Budget, ref.Namespace))
}

// terms is what a pod of the line asks. Each is costed by its own declaration.
func (b *Book) terms(index *demand.Index, line *Line, declaration *workload.Declaration) *demand.Member {
	var peak workload.Peak
	if line.Member != nil {
		if declaration == nil || declaration == line.Member.Declaration || declaration.SamePools(line.Member.Declaration) {
			return line.Member
		}
		peak = line.Member.Peak
	}
	// Pods of one owner come together, so the last answer is nearly always the next.
	const remembered = 8
	for _, known := range line.resolved {
		if known.Declaration == declaration {
			return known
		}
	}
	terms := index.Resolve(line.Ref, declaration, peak, b.Budget.Name)
	line.resolved = append(line.resolved[max(0, len(line.resolved)+1-remembered):], terms)
	return terms
}

func (b *Book) enterPods(index *demand.Index) {
	members := len(b.Lines)
	// A workload that has left keeps its guarantee until the fall is stored, and its old ReplicaSet may create pods.
	for _, records := range []demand.Records{b.Budget.Records, b.records} {
		for ref := range records {
			if b.recorded == len(b.Budget.Records)+len(b.records) {
				break
			}
			if b.lines[ref] == nil {
				b.newLine(ref, index.QuotasOf(b.Budget, ref.Namespace))
			}
		}
	}
	for owner, group := range index.PodGroups(b.Budget.Name) {
		line := b.lineOf(index, owner)
		line.Pods = slices.Grow(line.Pods, len(group))
		for _, pod := range group {
			b.enterPod(line, pod, b.terms(index, line, pod.Declaration))
		}
	}
	slices.SortFunc(b.Lines[members:], func(l, m *Line) int { return l.Compare(m.Ref) })

	for _, line := range b.Lines {
		line.parts = index.ActiveParts(line.Ref)
		for _, part := range line.parts {
			b.noteFormer(line, b.terms(index, line, part.Declaration))
		}
		b.enterStrays(line, index.Strays(line.Ref))
		b.noteRunning(line)
		b.enterRecord(line)
		b.noteElsewhere(index, line)
	}
}

func (b *Book) enterStrays(line *Line, strays []*workload.Pod) {
	if line.strays = len(strays) > 0 && line.Member != nil; !line.strays {
		return
	}
	line.rolling = b.lately(line.arrived) || slices.ContainsFunc(strays, b.inFlux) || b.justChanged(line)
	for _, pod := range strays {
		b.enterPod(line, pod, line.Member)
	}
}

// inFlux reports whether a pod drains, or has lately started or become ready.
func (b *Book) inFlux(pod *workload.Pod) bool {
	return b.lately(pod.Changed) || pod.Terminating() && pod.Live(b.now)
}

// lately reports whether a Unix time is less than startupPatience ago, and asks for another look once it is not.
func (b *Book) lately(seconds int64) bool {
	until := time.Unix(seconds, 0).Add(startupPatience)
	if b.now.Before(until) {
		b.wakeAt(until)
	}
	return b.now.Before(until)
}

// enterRecord gives every recorded guarantee an entry, so that grants respect it until its fall is written.
func (b *Book) enterRecord(line *Line) {
	for _, record := range []*v1alpha1.WorkloadStatus{line.stored, line.latest} {
		if record == nil {
			continue
		}
		for _, g := range record.Guarantees {
			name := b.accounts[0].name
			if g.Pooler != "" {
				name = workload.PoolerAccount(b.Budget.Name, g.Pooler)
			}
			b.entry(line, name)
		}
	}
}

func (b *Book) enterPod(line *Line, pod *workload.Pod, terms *demand.Member) {
	live := pod.Live(b.now)
	if !pod.Terminating() {
		b.noteFormer(line, terms)
	} else if live {
		b.wakeAt(pod.Deadline.Add(workload.LostAfter))
	}
	outside := line.outside(terms)
	switch {
	case pod.Waiting() && outside:
		b.barred = append(b.barred, pod)
	case pod.Waiting():
		b.Waiting = append(b.Waiting, pod)
		line.waiting, line.arrived = line.waiting+1, max(line.arrived, pod.Created)
	}
	if !live || outside {
		return
	}

	holding := Holding{Pod: pod, Terms: terms, Charges: pod.Grant}
	holding.Granted = slices.ContainsFunc(pod.Grant, func(c workload.Charge) bool { return c.Account.Budget() == b.Budget.Name })
	if !holding.Granted || terms.Pooler != nil && !terms.Managed() {
		holding.Charges = nil
		for i := range terms.Claims {
			holding.Charges = append(holding.Charges, workload.Charge{Account: terms.Claims[i].Account, Connections: terms.Claims[i].MaxCost()})
		}
	}
	line.Pods, line.staying = append(line.Pods, holding), line.staying+boolToInt(!pod.Terminating())

	for _, charge := range holding.Charges {
		if charge.Account.Budget() != b.Budget.Name {
			continue
		}
		if e := b.entry(line, charge.Account); e != nil {
			// A stray is replaced by its workload's rollout, and a pooler's pod shrinks where it runs.
			leaving := pod.Terminating() || pod.Declaration == nil && line.rolling || e.Shared
			e.Pods = append(slices.Grow(e.Pods, max(0, cap(line.Pods)-len(e.Pods))), ledger.Pod{Cost: charge.Connections, Leaving: leaving})
		}
	}
}

func (b *Book) noteFormer(line *Line, terms *demand.Member) {
	if terms == line.Member || line.Kind == "" {
		return
	}
	for i := range terms.Claims {
		e := b.entry(line, terms.Claims[i].Account)
		e.Former = max(e.Former, terms.Claims[i].FloorCost())
	}
}
