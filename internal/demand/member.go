package demand

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/plan"
	"github.com/poolbudget/poolbudget/internal/poolspec"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// Member is what one workload asks of one budget. It is never changed.
type Member struct {
	workload.Ref
	Budget      string
	Object      *workload.Object
	Declaration *workload.Declaration
	Peak        workload.Peak
	// Shared is its budget's.
	Shared bool
	// Selector finds its pods from before it joined.
	Selector string
	// PairedWith is the other half of Flagger's pair, where that needs the same.
	PairedWith workload.Ref
	// Unselected is the labels of pods that run its template, and that its claim misses.
	Unselected workload.Labels
	// NamespaceLabels are those of its namespace.
	NamespaceLabels labels.Set

	// Pools are those on this budget; a pooler's are its users.
	Pools []Pool
	// Requests is empty when the declaration cannot be used.
	Requests []Request
	// Quotas are the indexes of the budget's quotas that select its namespace.
	Quotas []int
	// Pooler is set when it runs one of the budget's poolers.
	Pooler *v1alpha1.Pooler
	// PoolerLimits are those of the object that the pooler is counted from, or nil.
	PoolerLimits *workload.PoolerLimits
	// ClientSlots is what each pod of that pooler accepts.
	ClientSlots int

	// Problem is why admission refuses it, whatever the room.
	Problem error
	// NamespaceDenied is set when the problem is its namespace.
	NamespaceDenied bool
}

// Pool is a declared pool with its floor worked out.
type Pool struct {
	poolspec.Pool
	// Index is its place in the annotation.
	Index int
	// Floor is its least size in the plan, and FloorRule what set that.
	Floor     int
	FloorRule string
	// Smallest is its least size whatever the load.
	Smallest int
}

// Request is what each of a member's pods costs in one account.
type Request struct {
	Account workload.Account
	plan.Workload
	// Scaled is its pods at the replicas that it has now, surge included, and at least its Peak.
	Scaled int
	// Of holds, for each of the request's pools, its index in Member.Pools.
	Of []int
}

// Floor is the request's cost at the peak with every pool at its floor.
func (r *Request) Floor() int { return plan.Total(0, r.Peak, r.FloorCost()) }

// Guaranteed is the peak that its budget guarantees, and plans for.
func (m *Member) Guaranteed() workload.Peak {
	if !m.Shared {
		return m.Peak
	}
	return m.SharedPeak()
}

// SharedPeak is Guaranteed as it is, or would be, in Shared. Only a scale subresource has steps that can be shortened.
func (m *Member) SharedPeak() workload.Peak {
	if !m.Traits().Scalable {
		return m.Peak
	}
	return m.Peak.Shared()
}

// Steps reports whether an autoscaler takes it above its guaranteed replicas, as far as there is room.
func (m *Member) Steps() bool {
	return m.Shared && !m.Peak.Range.Of.IsZero() && m.Traits().Scalable
}

// Covers reports whether another member asks for no more than it does, in any account.
func (m *Member) Covers(other *Member) bool {
	return !slices.ContainsFunc(other.Requests, func(request Request) bool {
		own := m.Request(request.Account)
		return own == nil || own.Floor() < request.Floor()
	})
}

// PairSize is 2 for half of a pair, whose floor stands for both, and else 1.
func (m *Member) PairSize() int {
	if m.PairedWith.IsZero() {
		return 1
	}
	return 2
}

// Claimed reports whether a claim declares its pools. All its new pods then get them, those of old revisions too.
func (m *Member) Claimed() bool { return m != nil && m.Declaration.Claim != "" }

// JoinsByRollout reports whether only a new revision replaces its pods without the label.
func (m *Member) JoinsByRollout() bool { return m != nil && m.Declaration.Claim == "" }

// Request returns nil for an account that the member does not draw on.
func (m *Member) Request(account workload.Account) *Request {
	for i := range m.Requests {
		if m.Requests[i].Account == account {
			return &m.Requests[i]
		}
	}
	return nil
}

// Sizes picks one size from each of the request's pools.
func (m *Member) Sizes(request *Request, size func(*Pool) int) []int {
	sizes := make([]int, len(request.Of))
	for i, of := range request.Of {
		sizes[i] = size(&m.Pools[of])
	}
	return sizes
}

// Resolve fills in everything that depends on the budget, which is nil if it does not exist. find finds a pooler's own object.
func (m *Member) Resolve(b *Budget, find func(workload.Ref) *workload.Object) {
	if b != nil {
		m.Quotas, m.Shared = b.QuotasOf(m.NamespaceLabels), b.Shared
	}
	// This comes first, so that nothing else that such a namespace writes is ever looked at.
	if m.Problem = m.checkNamespace(b); m.Problem != nil {
		m.NamespaceDenied = true
		return
	}
	if m.Problem = m.Declaration.Err; m.Problem != nil {
		return
	}
	if b == nil {
		m.addPools()
		return
	}
	if m.Declaration.Pooler != "" {
		m.Problem = m.resolvePooler(b, find)
		return
	}
	m.addPools()
	for _, pool := range m.Pools {
		if err := m.checkNames(b, pool.Pool); err != nil {
			m.Pools, m.Requests, m.Problem = nil, nil, m.poolError(pool.Index, err)
			return
		}
	}
	m.Problem = cmp.Or(m.checkReserves(b), m.Problem)
}

func (m *Member) addPools() {
	for index, declared := range m.Declaration.Pools {
		if m.Declaration.BudgetOf(declared) != m.Budget {
			continue
		}
		pool, err := floorOf(declared, m.Peak.SteadyPodsAt(m.Peak.Ceiling))
		if err != nil && (m.Problem == nil || errors.As(m.Problem, new(LoadError))) {
			m.Problem = m.poolError(index, err)
		}
		pool.Index = index
		m.add(pool)
	}
}

func (m *Member) poolError(index int, err error) error {
	return m.Declaration.Fault(v1alpha1.PoolsAnnotation, fmt.Errorf("pools[%d].%w", index, err))
}

func (m *Member) add(pool Pool) {
	sized := plan.Pool{Floor: pool.Floor, Max: pool.Max, Processes: pool.Processes, Overflow: pool.Overflow, Overhead: pool.Overhead, Weight: pool.Weight}
	account := workload.ServerAccount(m.Budget)
	switch {
	case pool.Reserve != "":
		// Nothing divides a reserve, so its pools stay at their floors.
		account, sized.Max = workload.ReserveAccount(m.Budget, pool.Reserve), pool.Floor
	case pool.Via != "":
		if pool.Overhead > 0 {
			m.requestIn(account).Fixed += pool.Overhead
		}
		account, sized.Overhead = workload.PoolerAccount(m.Budget, pool.Via), 0
	}
	request := m.requestIn(account)
	request.Pools, request.Of = append(request.Pools, sized), append(request.Of, len(m.Pools))
	m.Pools = append(m.Pools, pool)
}

func (m *Member) requestIn(account workload.Account) *Request {
	if request := m.Request(account); request != nil {
		return request
	}
	peak := m.Guaranteed()
	request := Request{Account: account, Scaled: peak.Pods, Workload: plan.Workload{
		ID: m.Namespace + "/" + m.Name + "/" + m.Kind, Peak: peak.Pods, Ceiling: peak.SteadyPodsAt(peak.Ceiling), Greatest: peak.Pods,
	}}
	if m.Steps() {
		request.Scaled, request.Greatest = max(peak.Pods, peak.PodsAt(m.Peak.Replicas)), peak.PodsAt(m.Peak.Range.Max)
	}
	if account == workload.ServerAccount(m.Budget) {
		request.Quotas = m.Quotas
	}
	m.Requests = append(m.Requests, request)
	return &m.Requests[len(m.Requests)-1]
}

// FloorSize is for Sizes.
func FloorSize(pool *Pool) int { return pool.Floor }

// SizeWithoutLoad is for Sizes.
func SizeWithoutLoad(pool *Pool) int { return pool.Smallest }
