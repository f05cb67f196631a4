// Package forecast asks the operator's own packages what it would make of an
// inventory, and puts the answer in the form that "plan" prints.
package forecast

import (
	"cmp"
	"slices"
	"time"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/cli/inventory"
	"github.com/poolbudget/poolbudget/internal/decide"
	"github.com/poolbudget/poolbudget/internal/demand"
	"github.com/poolbudget/poolbudget/internal/plan"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// Forecast is the plan of every budget. Its JSON is an interface: add fields, but change none.
type Forecast struct {
	Budgets  []Budget `json:"budgets"`
	Warnings []string `json:"warnings,omitempty"`
}

// Fits reports whether every budget does.
func (f *Forecast) Fits() bool {
	return !slices.ContainsFunc(f.Budgets, func(b Budget) bool { return !b.Fits })
}

// Budget is one budget's plan.
type Budget struct {
	Name           string        `json:"name"`
	Mode           v1alpha1.Mode `json:"mode"`
	MaxConnections int           `json:"maxConnections"`
	Capacity       int           `json:"capacity"`
	Floor          int           `json:"floor"`
	Planned        int           `json:"planned"`
	Fits           bool          `json:"fits"`
	Workloads      []Workload    `json:"workloads"`
	// Limits are the capacity, then each quota, then each pooler's client slots.
	Limits []Limit `json:"limits"`
	// Refusals name the workloads that are refused whatever the room.
	Refusals []string `json:"refusals,omitempty"`
	// Changes is set for a forecast that is compared with a cluster.
	Changes *[]string `json:"changes,omitempty"`

	// inFiles is set when the files hold the budget or one of its workloads.
	inFiles bool
}

// Limit is one bound on the floors.
type Limit struct {
	Quota    string `json:"quota,omitempty"`
	Pooler   string `json:"pooler,omitempty"`
	Capacity int    `json:"capacity"`
	Floor    int    `json:"floor"`
	Planned  int    `json:"planned"`
	// Fixes are set when the floors are above the capacity. Each alone brings them within it.
	Fixes []Fix `json:"fixes,omitempty"`
}

// Fix is a choice of changes to one object, such as "min 2".
type Fix struct {
	Object  string   `json:"object"`
	Changes []string `json:"changes"`
}

// Workload is one workload's part.
type Workload struct {
	workload.Ref
	PeakPods   int    `json:"peakPods"`
	Derivation string `json:"derivation"`
	// Floor and Planned are its connections to the server, at its peak.
	Floor   int    `json:"floor"`
	Planned int    `json:"planned"`
	Pools   []Pool `json:"pools"`
}

// Pool is one pool's size and terms.
type Pool struct {
	Size      int    `json:"size"`
	Floor     int    `json:"floor"`
	FloorRule string `json:"floorRule"`
	Max       int    `json:"max"`
	Processes int    `json:"processes"`
	Overflow  int    `json:"overflow,omitempty"`
	Overhead  int    `json:"overhead,omitempty"`
	Weight    int    `json:"weight"`
	User      string `json:"user,omitempty"`
	Via       string `json:"via,omitempty"`
	Reserve   string `json:"reserve,omitempty"`
}

// Make plans every budget. An error means that the files cannot be planned as they are.
func Make(state *inventory.Inventory, now time.Time) (*Forecast, error) {
	index := state.Index()
	warnings, err := check(state, index)
	if err != nil {
		return nil, err
	}
	forecast := &Forecast{Warnings: warnings}
	for _, name := range index.BudgetNames() {
		book := open(index, index.Budget(name), now)
		budget := describe(book, state)
		budget.Mode = index.Budget(name).Spec.Mode
		forecast.Budgets = append(forecast.Budgets, budget)
		if budget.Fits && book.Budget.Enforces() {
			forecast.Warnings = append(forecast.Warnings, delays(book, budget.Limits, state)...)
		}
	}
	return forecast, nil
}

// open plans a budget. Where the floors do not fit, whom Enforce turns away depends
// on the order of applying; the plan then counts everyone, as Warn does.
func open(index *demand.Index, budget *demand.Budget, now time.Time) *decide.Book {
	if slices.ContainsFunc(index.Limits(budget), func(limit demand.Limit) bool { return limit.Over() }) {
		lenient := budget.DeepCopy()
		lenient.Spec.Mode = v1alpha1.ModeWarn
		budget = demand.NewBudget(lenient)
	}
	return decide.Preview(index, budget, now)
}

func describe(book *decide.Book, state *inventory.Inventory) Budget {
	server := &book.Limits[0]
	budget := Budget{
		Name: book.Budget.Name, MaxConnections: int(book.Budget.Spec.MaxConnections),
		Capacity: server.Capacity, Floor: server.Floor, Planned: book.Planned, Fits: true, Workloads: []Workload{},
	}
	budget.inFiles = state.Budgets[budget.Name].Source.File != ""
	for _, line := range book.Lines {
		budget.inFiles = budget.inFiles || state.Objects[line.Ref].InFile()
		if line.Problem != nil && state.Objects[line.Ref].InFile() {
			budget.Fits, budget.Refusals = false, append(budget.Refusals, line.String()+": "+line.Problem.Error())
		}
		if line.Member != nil && !line.Member.Barred {
			budget.Workloads = append(budget.Workloads, describeLine(line, server))
		}
	}
	for i := range book.Limits {
		limit := &book.Limits[i]
		described := Limit{Quota: limit.Quota, Pooler: limit.Account.Pooler(), Capacity: limit.Capacity, Floor: limit.Floor}
		for _, line := range book.Lines {
			if claim := limit.ClaimOf(line.Member); claim != nil {
				described.Planned = plan.Total(described.Planned, claim.Peak, podCost(line, claim))
			}
		}
		if limit.Over() {
			budget.Fits, described.Fixes = false, fixes(book, limit, state)
		}
		budget.Limits = append(budget.Limits, described)
	}
	return budget
}

func describeLine(line *decide.Line, server *demand.Limit) Workload {
	member := line.Member
	described := Workload{Ref: line.Ref, PeakPods: member.Peak.Pods, Derivation: member.Peak.String(), Floor: server.FloorOf(member), Pools: []Pool{}}
	if claim := server.ClaimOf(member); claim != nil {
		described.Planned = plan.Total(0, claim.Peak, podCost(line, claim))
	}
	for i, size := range line.Sizes() {
		described.Pools = append(described.Pools, PoolOf(member.Pools[i], size))
	}
	return described
}

// PoolOf describes a pool at a size.
func PoolOf(pool demand.Pool, size int) Pool {
	return Pool{
		Size: size, Floor: pool.Floor, FloorRule: pool.FloorRule, Max: pool.Max, Processes: pool.Processes,
		Overflow: pool.Overflow, Overhead: pool.Overhead, Weight: pool.Weight, User: pool.User, Via: pool.Via, Reserve: pool.Reserve,
	}
}

// podCost is what one pod costs in the claim's account at the planned sizes.
func podCost(line *decide.Line, claim *demand.Claim) int {
	all := line.Sizes()
	sizes := make([]int, len(claim.Of))
	for i, of := range claim.Of {
		sizes[i] = all[of]
	}
	return claim.PodCost(sizes)
}

// fixes asks what admission would tell each of the largest workloads if it came last. Those in the files go first.
func fixes(book *decide.Book, limit *demand.Limit, state *inventory.Inventory) []Fix {
	const mostWorkloads = 5
	var members []*demand.Member
	for _, line := range book.Lines {
		if limit.FloorOf(line.Member) > 0 {
			members = append(members, line.Member)
		}
	}
	slices.SortStableFunc(members, func(m, n *demand.Member) int {
		return cmp.Or(compareBool(state.Objects[n.Ref].InFile(), state.Objects[m.Ref].InFile()), cmp.Compare(limit.FloorOf(n), limit.FloorOf(m)))
	})
	var found []Fix
	var larger []string
	for _, member := range members {
		// The last is to raise the limit, which is the same for all.
		all := demand.Explain(book.Budget, member, *limit, limit.Floor-limit.FloorOf(member)).Fixes
		if larger = all[len(all)-1:]; len(all) > 1 {
			found = append(found, Fix{member.String(), all[:len(all)-1]})
		}
		if len(found) == mostWorkloads {
			break
		}
	}
	return append(found, Fix{book.Budget.String(), larger})
}

func compareBool(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return 1
	}
	return -1
}
