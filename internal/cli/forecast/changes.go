package forecast

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/poolbudget/poolbudget/internal/cli/inventory"
	"github.com/poolbudget/poolbudget/internal/snapshot"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// Baseline is each budget's plan before any file is applied.
type Baseline map[string]Budget

// NewBaseline plans a cluster as it stands.
func NewBaseline(state *inventory.Inventory, now time.Time) Baseline {
	baseline := Baseline{}
	for _, name := range state.BudgetNames() {
		baseline[name] = describe(snapshot.New(state.Input(name), nil, now), state)
	}
	return baseline
}

// Compare fills in each budget's changes. With files, it leaves out the budgets that they
// have no bearing on, so that trouble in one of those does not fail the check.
func (f *Forecast) Compare(baseline Baseline, withFiles bool) {
	for i := range f.Budgets {
		f.Budgets[i].Changes = new(changesOf(baseline[f.Budgets[i].Name], f.Budgets[i]))
	}
	f.Budgets = slices.DeleteFunc(f.Budgets, func(b Budget) bool { return withFiles && !b.inFiles && len(*b.Changes) == 0 })
}

func changesOf(before, after Budget) []string {
	changes := []string{}
	if before.Name == "" {
		changes = append(changes, "The budget is new.")
	} else if before.Capacity != after.Capacity {
		changes = append(changes, fmt.Sprintf("The capacity goes from %d to %d.", before.Capacity, after.Capacity))
	}
	former := map[workload.Ref]Workload{}
	for _, w := range before.Workloads {
		former[w.Ref] = w
	}
	for _, w := range after.Workloads {
		old, existed := former[w.Ref]
		delete(former, w.Ref)
		var differences []string
		if old.PeakPods != w.PeakPods {
			differences = append(differences, fmt.Sprintf("peak pods %d → %d", old.PeakPods, w.PeakPods))
		}
		// A budget that does not fit resizes nothing: the change is refused.
		if after.Fits && !slices.Equal(old.Sizes(), w.Sizes()) {
			differences = append(differences, fmt.Sprintf("pool size %s → %s", joined(old.Sizes()), joined(w.Sizes())))
		}
		if old.Floor != w.Floor {
			differences = append(differences, fmt.Sprintf("floor %d → %d", old.Floor, w.Floor))
		}
		if !existed {
			changes = append(changes, fmt.Sprintf("%s joins.", w.Ref))
		} else if len(differences) > 0 {
			changes = append(changes, fmt.Sprintf("%s: %s.", w.Ref, strings.Join(differences, "; ")))
		}
	}
	for _, ref := range slices.SortedFunc(maps.Keys(former), workload.Ref.Compare) {
		changes = append(changes, fmt.Sprintf("%s leaves.", ref))
	}
	return changes
}

// Sizes lists the size of each pool.
func (w Workload) Sizes() []int {
	sizes := make([]int, len(w.Pools))
	for i, pool := range w.Pools {
		sizes[i] = pool.Size
	}
	return sizes
}

func joined(sizes []int) string {
	return strings.ReplaceAll(strings.Trim(fmt.Sprint(sizes), "[]"), " ", ", ")
}
