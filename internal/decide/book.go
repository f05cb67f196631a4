package decide

import (
	"cmp"
	"slices"
	"time"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/demand"
	"github.com/poolbudget/poolbudget/internal/ledger"
	"github.com/poolbudget/poolbudget/internal/plan"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// Book is one budget at one moment: its plan, its guarantees and its pods.
// Once returned it does not change, and may be read without the index.
type Book struct {
	Budget *demand.Budget
	// Limits starts with the capacity.
	Limits []demand.Limit
	// Planned is the server's connections with every workload at its peak and planned size.
	Planned int
	// Lines holds the workloads, by namespace, name and kind, and then the pods that belong to none.
	Lines []*Line
	// Waiting holds the pods at the gate, and barred those from namespaces that are not allowed.
	Waiting, barred []*workload.Pod

	now      time.Time
	again    time.Time
	accounts []*account
	lines    map[workload.Ref]*Line
	// stored is the status in the cluster, and latest the newest that may be.
	stored, latest *v1alpha1.DatabaseBudgetStatus
	records        demand.Records
	shares         map[string][]v1alpha1.Share
	obstacles      []obstacle
	// longWait is what the last pass found of pods that have waited long.
	longWait *trouble
	// recorded counts the records, of both statuses, that have a line.
	recorded int
	// started counts the pods of Waiting that this pass has granted.
	started int
	// heldByRoles is by live pods, and promisedToRoles by those that wait for a role's limit.
	heldByRoles, promisedToRoles map[string]int
}

type account struct {
	ledger.Account
	name    workload.Account
	entries []*entry
	planned int
	// blocked is set once a pod waits in a reserve, so that none overtakes it.
	blocked bool
}

// describe names one of the account's limits in a sentence.
func (b *Book) describe(a *account, limit *ledger.Limit) string {
	if limit.Quota >= 0 {
		return b.Limits[1+limit.Quota].String()
	}
	return a.name.Describe()
}

// entry is a line's part in one account.
type entry struct {
	ledger.Entry
	line    *Line
	account *account
	// claim is nil when the workload's present declaration does not draw on the account.
	claim *demand.Claim
	sizes []int
	// stuck is set when the rollout that keeps its former floor has stopped, in an account that lacks room.
	stuck bool
}

// Preview opens a budget's book without a leader's memory, for admission and the command line.
func Preview(index *demand.Index, budget *demand.Budget, now time.Time) *Book {
	return open(index, budget, &memory{}, now)
}

// Plan is Preview without the pods, which is quicker: it says who is admitted, and at what sizes.
func Plan(index *demand.Index, budget *demand.Budget) *Book {
	b := newBook(index, budget, &memory{})
	b.plan()
	return b
}

func open(index *demand.Index, budget *demand.Budget, m *memory, now time.Time) *Book {
	b := newBook(index, budget, m)
	b.now, b.longWait = now, m.longWait
	b.enterPods(index)
	b.plan()
	for _, a := range b.accounts {
		a.Settle()
	}
	for _, line := range b.Lines {
		line.settleReplicas()
	}
	b.settleShares(m.files)
	b.obstacles = b.findObstacles(m)
	return b
}

func newBook(index *demand.Index, budget *demand.Budget, m *memory) *Book {
	b := &Book{Budget: budget, Limits: index.Limits(budget), stored: &budget.Status, latest: &budget.Status, records: budget.Records}
	if m.recording != nil {
		b.latest, b.records = m.recording, m.records
	}
	b.openAccounts()
	b.enterMembers(index.Members(budget.Name))
	return b
}

func (b *Book) plan() {
	for _, a := range b.accounts {
		a.Admit()
		b.divide(a)
	}
	b.Planned = b.accounts[0].planned
}

func (b *Book) openAccounts() {
	for _, limit := range b.Limits {
		if limit.Quota != "" {
			b.accounts[0].Quotas = append(b.accounts[0].Quotas, limit.Capacity)
			continue
		}
		b.accounts = append(b.accounts, &account{name: limit.Account, Account: ledger.Account{Capacity: limit.Capacity}})
	}
	for _, reserve := range b.Budget.Spec.Reserves.Named {
		name := workload.ReserveAccount(b.Budget.Name, reserve.Name)
		b.accounts = append(b.accounts, &account{name: name, Account: ledger.Account{Capacity: int(reserve.Connections)}})
	}
}

func (b *Book) account(name workload.Account) *account {
	for _, a := range b.accounts {
		if a.name == name {
			return a
		}
	}
	return nil
}

func (b *Book) enterMembers(members []*demand.Member) {
	b.lines = make(map[workload.Ref]*Line, len(members))
	b.Lines = make([]*Line, 0, len(members))
	server := b.accounts[0]
	server.entries, server.Entries = make([]*entry, 0, len(members)), make([]*ledger.Entry, 0, len(members))
	excess := b.beyondLimits(members)
	for _, member := range members {
		line := b.newLine(member.Ref, member.Quotas)
		if line.Problem = excess[member]; line.Problem != nil {
			continue
		}
		line.Member, line.Problem = member, member.Problem
		for i := range member.Claims {
			claim := &member.Claims[i]
			e := b.entry(line, claim.Account)
			e.claim, e.Seniority, e.Shared = claim, member.Object.Created, member.Managed()
			e.Floor = floorOf(claim)
		}
	}
}

// beyondLimits picks the members that a budget has no room to list: the newest that it does not list yet.
func (b *Book) beyondLimits(members []*demand.Member) map[*demand.Member]error {
	var census demand.Census
	if !slices.ContainsFunc(members, func(m *demand.Member) bool { return census.Add(m) != nil }) {
		return nil
	}
	unlisted := func(m *demand.Member) int { return boolToInt(b.records[m.Ref] == nil) }
	members = slices.Clone(members)
	slices.SortStableFunc(members, func(m, n *demand.Member) int {
		return cmp.Or(unlisted(m)-unlisted(n), cmp.Compare(m.Object.Created, n.Object.Created))
	})
	census = demand.Census{}
	excess := map[*demand.Member]error{}
	for _, member := range members {
		excess[member] = census.Add(member)
	}
	return excess
}

func boolToInt(set bool) int {
	if set {
		return 1
	}
	return 0
}

// entry finds or starts a line's part in an account. Connections granted in a
// reserve that has since been removed are the server's; a removed pooler's are nobody's.
func (b *Book) entry(line *Line, name workload.Account) *entry {
	a := b.account(name)
	if a == nil && name.Reserve() == "" {
		return nil
	}
	a = cmp.Or(a, b.accounts[0])
	if e := line.entryIn(a); e != nil {
		return e
	}
	// One that is started after the account has admitted asks for no guarantee.
	e := &entry{line: line, account: a, Entry: ledger.Entry{Admitted: true}}
	if a == b.accounts[0] {
		e.Quotas = line.quotas
	}
	e.Recorded, _ = guaranteeIn(line.stored, a.name)
	e.Recording, e.Rising = guaranteeIn(line.latest, a.name)
	line.entries, a.entries, a.Entries = append(line.entries, e), append(a.entries, e), append(a.Entries, &e.Entry)
	return e
}

func guaranteeIn(record *v1alpha1.WorkloadStatus, account workload.Account) (guarantee ledger.Guarantee, rising bool) {
	if record != nil && account.Reserve() == "" {
		for _, g := range record.Guarantees {
			if g.Pooler == account.Pooler() {
				return ledger.Guarantee{Pods: int(g.Pods), Connections: int(g.Connections)}, g.Rising
			}
		}
	}
	return ledger.Guarantee{}, false
}

// divide plans an account. A workload that is not admitted counts as its
// guarantee, so that it shrinks nobody; where nothing is enforced, it counts in full.
func (b *Book) divide(a *account) {
	in := plan.Input{Capacity: a.Capacity, Quotas: a.Quotas, Workloads: make([]plan.Workload, len(a.entries))}
	if server := b.Budget.Spec.Server; server != nil && a == b.accounts[0] {
		in.Useful = server.UsefulConnections()
	}
	planned := func(e *entry) bool { return e.claim != nil && (e.Admitted || !b.Budget.Enforces()) }
	for i, e := range a.entries {
		if planned(e) {
			in.Workloads[i] = e.claim.Workload
		} else {
			in.Workloads[i] = plan.Workload{Peak: 1, Ceiling: 1, Fixed: e.Counted(), Quotas: e.Quotas}
		}
	}
	result := plan.Divide(in)
	a.planned = result.Planned
	for i, e := range a.entries {
		switch {
		case planned(e):
			e.sizes = result.Sizes[i]
		case e.claim != nil:
			e.sizes = e.line.Member.Sizes(e.claim, floorSize)
		default:
			continue
		}
		e.Planned = e.claim.PodCost(e.sizes)
	}
}

func floorSize(pool *demand.Pool) int    { return pool.Floor }
func smallestSize(pool *demand.Pool) int { return pool.Smallest }

// Line returns nil for a workload that has no part in the budget.
func (b *Book) Line(ref workload.Ref) *Line { return b.lines[ref] }

// Held is what live pods may open in an account.
func (b *Book) Held(name workload.Account) int {
	if a := b.account(name); a != nil {
		return a.Held()
	}
	return 0
}

// Others is what everyone but one workload counts against a limit. Those that
// are not admitted count as their guarantees, so that they lock nobody out.
func (b *Book) Others(limit *demand.Limit, but workload.Ref) int {
	others := 0
	for _, e := range b.account(limit.Account).entries {
		if e.line.Ref == but || limit.ClaimOf(e.line.Member) == nil {
			continue
		}
		if b.Budget.Enforces() {
			others = plan.Total(others, 1, e.Counted())
		} else {
			others = plan.Total(others, 1, e.Floor.Cost())
		}
	}
	return others
}

// wakeAt asks for another look at the budget, though nothing may have changed.
func (b *Book) wakeAt(at time.Time) { b.again = earliest(b.again, at) }

func earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}
