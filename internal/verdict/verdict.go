// Package verdict decides what admission answers. It does no I/O.
package verdict

import (
	"fmt"
	"slices"

	"github.com/poolbudget/poolbudget/internal/bounded"
	"github.com/poolbudget/poolbudget/internal/demand"
)

// The reasons for a refusal.
const (
	// ReasonOverBudget: the change raises the floors above a limit.
	ReasonOverBudget = "OverBudget"
	// ReasonNamespace: the workload's namespace may not draw on the budget.
	ReasonNamespace = "NamespaceNotAllowed"
	// ReasonInvalid: the declaration or the budget cannot be used.
	ReasonInvalid = "Invalid"
)

// Verdict is the answer to one change.
type Verdict struct {
	// Refusal is empty when the change passes.
	Refusal string
	// Reason and Budget say what kind of refusal it is, and whose. Budget is empty or exists.
	Reason, Budget string
	Warnings       []string
	// Fault is why the change was not judged, for the log.
	Fault error
}

// Unchecked passes a change that could not be judged, and says so.
func Unchecked(cause error) (v Verdict) {
	v.warn("poolbudget could not check this change: %v", cause)
	v.Fault = cause
	return v
}

// Refused reports whether the change is rejected.
func (v *Verdict) Refused() bool { return v.Refusal != "" }

// Budgets finds a budget by name; nil for one that does not exist.
type Budgets func(name string) *demand.Budget

func (v *Verdict) refuse(b *demand.Budget, reason, message string) {
	if v.Refused() {
		return
	}
	if v.Refusal, v.Reason = bounded.Message(message), reason; b != nil {
		v.Budget = b.Name
	}
}

// object refuses where the budget enforces, and warns where it does not.
func (v *Verdict) object(b *demand.Budget, reason, message string) {
	if b == nil || b.Enforces() {
		v.refuse(b, reason, message)
	} else {
		v.warn("%s This passes because its mode is %s.", message, b.Spec.Mode)
	}
}

func (v *Verdict) warn(format string, args ...any) {
	if warning := bounded.Message(fmt.Sprintf(format, args...)); !slices.Contains(v.Warnings, warning) {
		v.Warnings = append(v.Warnings, warning)
	}
}
