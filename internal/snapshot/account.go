package snapshot

import (
	"cmp"
	"iter"
	"slices"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/demand"
	"github.com/poolbudget/poolbudget/internal/ledger"
	"github.com/poolbudget/poolbudget/internal/plan"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// Account is the server's capacity, a named reserve, or a pooler's client slots.
type Account struct {
	ledger.Account
	Name workload.Account
	Plan plan.Result

	// declared runs parallel to the ledger's limits.
	declared []demand.Limit
}

// Declared is one of the account's limits as the budget states it.
func (a *Account) Declared(limit *ledger.Limit) demand.Limit { return a.declared[1+limit.Quota] }

// Entry is a workload's part in one account.
type Entry struct {
	ledger.Entry
	Workload *WorkloadUsage
	Account  *Account
	// Request is nil when the workload's present declaration does not draw on the account.
	Request *demand.Request
	// Sizes are the planned sizes of the request's pools.
	Sizes []int
}

// Free is what is free under all of the entry's limits.
func (e *Entry) Free() int { return e.Account.FreeFor(&e.Entry) }

// Tightest is the entry's limit that will lack the most room, or else the first that lacks any now.
func (e *Entry) Tightest() *ledger.Limit {
	a := e.Account
	return slices.MaxFunc(slices.Collect(a.LimitsOf(&e.Entry)), func(l, m *ledger.Limit) int {
		return cmp.Or(cmp.Compare(a.Shortfall(l), a.Shortfall(m)), Rank(l.Short())-Rank(m.Short()))
	})
}

// Allowed is what the plan counts for each of the entry's pods.
func (e *Entry) Allowed() int {
	if !e.planned() {
		return e.Goal.Connections
	}
	return max(e.Planned, e.Goal.Connections)
}

func (e *Entry) planned() bool { return e.Request != nil && (e.Admitted || e.Account.Unenforced) }

func (s *Snapshot) openAccounts(workloads int) {
	open := func(limits ...demand.Limit) {
		a := &Account{Name: limits[0].Account, declared: limits, Account: ledger.Account{Capacity: limits[0].Capacity, Unenforced: !s.Budget.Enforces()}}
		for _, quota := range limits[1:] {
			a.Quotas = append(a.Quotas, quota.Capacity)
		}
		s.Accounts = append(s.Accounts, a)
	}
	for rest := s.Limits; len(rest) > 0; {
		own := 1
		for own < len(rest) && rest[own].Account == rest[0].Account {
			own++
		}
		open(rest[:own]...)
		rest = rest[own:]
	}
	s.Accounts[0].Entries = make([]*ledger.Entry, 0, workloads)
	for _, reserve := range s.Budget.Spec.Reserves.Named {
		open(demand.Limit{Account: workload.ReserveAccount(s.Budget.Name, reserve.Name), Capacity: int(reserve.Connections)})
	}
}

// widenSessions lets the clients of a user in session mode grow into its planned share. They are admitted against its floor.
func (s *Snapshot) widenSessions(a *Account) {
	for i, limit := range a.declared[1:] {
		if !limit.Session {
			continue
		}
		e := s.PoolerEntry(a.Name.Pooler())
		if e == nil || !e.ManagedPooler {
			return
		}
		users := e.Workload.Member.Pooler.Users
		at := slices.IndexFunc(users, func(user v1alpha1.PoolerUser) bool { return user.Name == limit.User })
		a.Quotas[i] = e.Sizes[at] * limit.Step
		if users[at].MaxClientConnections > 0 {
			a.Quotas[i] = min(a.Quotas[i], int(users[at].MaxClientConnections)*limit.PoolerPods)
		}
	}
}

// Account returns nil for one that the budget does not have.
func (s *Snapshot) Account(name workload.Account) *Account {
	for _, a := range s.Accounts {
		if a.Name == name {
			return a
		}
	}
	return nil
}

// Held is what live pods may open in an account.
func (s *Snapshot) Held(name workload.Account) int {
	if a := s.Account(name); a != nil {
		return a.Held()
	}
	return 0
}

// EntriesIn yields an account's entries, in the order of their workloads.
func (s *Snapshot) EntriesIn(a *Account) iter.Seq[*Entry] {
	return func(yield func(*Entry) bool) {
		for _, u := range s.Workloads {
			if e := u.EntryIn(a); e != nil && !yield(e) {
				return
			}
		}
	}
}

// divide plans an account. A workload that is not admitted counts as its guarantee, so that it shrinks nobody.
func (s *Snapshot) divide(a *Account) {
	workloads := make([]*plan.Workload, 0, len(a.Entries))
	for e := range s.EntriesIn(a) {
		switch {
		case !e.planned():
			workloads = append(workloads, &plan.Workload{Peak: 1, Ceiling: 1, Fixed: a.Counted(&e.Entry), Quotas: e.Quotas})
		case a == s.Accounts[0]:
			workloads = append(workloads, &e.Request.Workload)
		default:
			limited := e.Request.Workload
			limited.Quotas = e.Quotas // a user's limit
			workloads = append(workloads, &limited)
		}
	}
	a.Plan = a.divide(s.Budget, workloads)
	if s.Budget.Switching() {
		s.divideAsReserved(a, workloads)
	}
	sizes := a.Plan.Sizes
	for e := range s.EntriesIn(a) {
		e.Sizes, sizes = sizes[0], sizes[1:]
		if e.Request == nil {
			continue
		}
		if !e.planned() {
			e.Sizes = e.Workload.Member.Sizes(e.Request, demand.FloorSize)
		}
		e.Planned = e.Request.PodCost(e.Sizes)
	}
}

func (a *Account) divide(b *demand.Budget, workloads []*plan.Workload) plan.Result {
	limits := slices.Clone(a.declared)
	for i, most := range a.Quotas {
		limits[1+i].Capacity = most
	}
	return divide(b, limits, workloads)
}

// divide takes an account's capacity, and then its quotas.
func divide(b *demand.Budget, limits []demand.Limit, workloads []*plan.Workload) plan.Result {
	in := plan.Input{Capacity: limits[0].Capacity, Workloads: workloads}
	for _, quota := range limits[1:] {
		in.Quotas = append(in.Quotas, quota.Capacity)
	}
	if b.Spec.Server != nil && limits[0].Account == workload.ServerAccount(b.Name) {
		in.Useful = b.Spec.Server.UsefulConnections()
	}
	return plan.Divide(in)
}
