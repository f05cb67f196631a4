// Package verdict decides what admission answers. It never changes the cache, and does no I/O.
package verdict

import (
	"slices"
	"sync"

	"github.com/poolbudget/poolbudget/internal/demand"
	"github.com/poolbudget/poolbudget/internal/explain"
	"github.com/poolbudget/poolbudget/internal/recovery"
	"github.com/poolbudget/poolbudget/internal/scheduler"
)

// Verdict is the answer to one change.
type Verdict struct {
	// Refusal is nil when the change passes.
	Refusal explain.Reason
	// Code and Budget say what kind of refusal it is, and whose. Budget is empty or exists.
	Code, Budget string
	// Replicas is what a step is shortened to, or 0.
	Replicas int

	warnings []explain.Reason
	// later holds the warnings that take a whole plan to work out, which no other change need wait for.
	later []func() []explain.Reason
}

// Unchecked passes a change that could not be judged, and says so.
func Unchecked(cause error) Verdict {
	return Verdict{warnings: []explain.Reason{explain.Unchecked{Cause: cause}}}
}

// Refused reports whether the change is rejected.
func (v *Verdict) Refused() bool { return v.Refusal != nil }

// Warnings may be called from several goroutines, and works each out once.
func (v *Verdict) Warnings() []explain.Reason {
	warnings := slices.Clone(v.warnings)
	for _, more := range v.later {
		warnings = append(warnings, more()...)
	}
	return warnings
}

// WarnAs adds another verdict's warnings.
func (v *Verdict) WarnAs(other Verdict) { v.warn(other.Warnings()...) }

// Budgets finds a budget by name; nil for one that does not exist.
type Budgets func(name string) *demand.Budget

func (v *Verdict) refuse(b *demand.Budget, code string, reason explain.Reason) {
	if v.Refused() {
		return
	}
	v.Refusal, v.Code = reason, code
	if b != nil {
		v.Budget = b.Name
	}
}

func (v *Verdict) warn(reasons ...explain.Reason) {
	v.warnings = append(slices.Clip(v.warnings), reasons...)
}

func (v *Verdict) warnLater(find func(*Verdict)) {
	v.later = append(v.later, sync.OnceValue(func() []explain.Reason {
		var found Verdict
		if fault := recovery.Catch(func() { find(&found) }); fault != nil {
			found = Unchecked(fault)
		}
		return found.warnings
	}))
}

func (v *Verdict) warnOfMissing(budget string) {
	v.warn(explain.NoSuchBudget{Budget: budget, Timeout: scheduler.MissingBudgetTimeout})
}
