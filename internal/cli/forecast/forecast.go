// Package forecast asks the operator's own packages what it would make of an
// inventory, and puts the answer in the form that "plan" prints.
package forecast

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/cli/inventory"
	"github.com/poolbudget/poolbudget/internal/demand"
	"github.com/poolbudget/poolbudget/internal/snapshot"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// Forecast is the plan of every budget. Its JSON is an interface: add fields, but change none.
type Forecast struct {
	Budgets  []Budget `json:"budgets"`
	Warnings []string `json:"warnings,omitempty"`

	unplanned map[string][]string
}

// Fits reports whether every budget does.
func (f *Forecast) Fits() bool {
	return !slices.ContainsFunc(f.Budgets, func(b Budget) bool { return !b.Fits })
}

// Budget is one budget's plan.
type Budget struct {
	Name           string                     `json:"name"`
	Mode           v1alpha1.Mode              `json:"mode"`
	Autoscaling    v1alpha1.AutoscalingPolicy `json:"autoscaling"`
	MaxConnections int                        `json:"maxConnections"`
	Capacity       int                        `json:"capacity"`
	Floor          int                        `json:"floor"`
	Planned        int                        `json:"planned"`
	Fits           bool                       `json:"fits"`
	Workloads      []Workload                 `json:"workloads"`
	// Limits are the capacity, then each quota, then each pooler's client slots.
	Limits []Limit `json:"limits"`
	// Reaches are set in Shared, and where Shared is what would make the budget fit.
	Reaches []Reach `json:"reaches,omitempty"`
	// Unplanned names those in the files whose pods draw on a reserve or on spare capacity.
	Unplanned []string `json:"unplanned,omitempty"`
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
	User     string `json:"user,omitempty"`
	Capacity int    `json:"capacity"`
	Floor    int    `json:"floor"`
	Planned  int    `json:"planned"`
	// Fixes are set when the floors are above the capacity. Each alone brings them within it.
	Fixes []Fix `json:"fixes,omitempty"`
	demand.Ways
}

// Reach is how far an autoscaler can scale its workload in Shared, while no other does.
type Reach struct {
	workload.Ref
	GuaranteedReplicas int `json:"guaranteedReplicas"`
	Replicas           int `json:"replicas"`
	MaxReplicas        int `json:"maxReplicas"`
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
	f := &Forecast{unplanned: map[string][]string{}}
	if err := f.check(state); err != nil {
		return nil, err
	}
	for _, name := range state.BudgetNames() {
		in := state.Input(name)
		if _, inFile := state.BudgetSources[name]; inFile && in.Budget.Switching() {
			in = under(v1alpha1.AutoscalingReserved, state, name)
		}
		snap := open(in, now)
		budget := describe(snap, state)
		budget.Mode, budget.Autoscaling = state.Budget(name).Spec.Mode, cmp.Or(snap.Budget.Spec.Autoscaling, v1alpha1.AutoscalingReserved)
		if slices.ContainsFunc(budget.Limits, func(limit Limit) bool { return limit.SharedFloor > 0 }) {
			budget.Reaches = reaches(snapshot.New(under(v1alpha1.AutoscalingShared, state, name), nil, now))
		} else if budget.Fits {
			budget.Reaches = reaches(snap)
		}
		budget.Unplanned = f.unplanned[name]
		f.Budgets = append(f.Budgets, budget)
		if budget.inFiles {
			f.warnOfMissingPoolers(snap)
		}
		if budget.Fits && snap.Budget.Enforces() {
			f.warnOfDelays(snap, budget.Limits, state, now)
		}
	}
	return f, nil
}

func (f *Forecast) warn(format string, args ...any) {
	f.Warnings = append(f.Warnings, fmt.Sprintf(format, args...))
}

// open plans a budget. Where the floors do not fit, whom Enforce turns away depends
// on the order of applying; the plan then counts everyone, as Warn does.
func open(in snapshot.Input, now time.Time) *snapshot.Snapshot {
	if slices.ContainsFunc(in.Budget.Limits(in.Members), func(limit demand.Limit) bool { return limit.Over() }) {
		lenient := in.Budget.DeepCopy()
		lenient.Spec.Mode = v1alpha1.ModeWarn
		in.Budget = demand.NewBudget(lenient)
	}
	return snapshot.New(in, nil, now)
}

// under is a budget once a policy applies.
func under(policy v1alpha1.AutoscalingPolicy, state *inventory.Inventory, name string) snapshot.Input {
	budget := state.Budget(name).DeepCopy()
	budget.Spec.Autoscaling, budget.Status.Autoscaling = policy, ""
	fork := state.ForkBudget(state.Budget(name))
	fork.ReplaceBudget(budget)
	return fork.Input(name)
}

// inFiles reports whether the files hold a workload, or its claim.
func inFiles(state *inventory.Inventory, ref workload.Ref) bool {
	object := state.Objects[ref]
	return object.InFile() || object.Object != nil && len(object.Claims) > 0 && state.Objects[workload.ClaimNamed(ref.Namespace, object.Claims[0])].InFile()
}
