package verdict

import (
	"fmt"
	"slices"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/demand"
	"github.com/poolbudget/poolbudget/internal/detect"
	"github.com/poolbudget/poolbudget/internal/explain"
	"github.com/poolbudget/poolbudget/internal/inject"
	"github.com/poolbudget/poolbudget/internal/poolspec"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// Template judges what a pod template says by itself: its declaration, and
// whether that can be injected into its containers. old is nil on creation.
// exempt lists the namespaces whose pods the operator never sees. stores may be nil.
func Template(old *workload.Manifest, changed workload.Manifest, budgets Budgets, exempt []string, stores detect.Lookup) Verdict {
	var v Verdict
	if changed.Template == nil || changed.IsPart() {
		return v
	}
	v.warnOfChange(old, changed, budgets)
	if changed.Declaration == nil {
		return v
	}
	warnings, err := checkTemplate(changed, budgets, exempt)
	if err == nil {
		warnings = append(warnings, contradictions(old, changed, budgets, stores)...)
	}
	for _, warning := range warnings {
		v.warn(explain.Doubtful{Workload: changed.Ref, Doubt: warning})
	}
	if err == nil {
		return v
	}
	// A fault that is already stored must not block other edits, such as scaling down.
	if old != nil && changed.Declaration.SamePools(old.Declaration) {
		if _, before := checkTemplate(*old, budgets, exempt); before != nil && before.Error() == err.Error() {
			v.warn(explain.Invalid{Object: changed.Ref, Problem: err})
			return v
		}
	}
	answer := v.refuse
	if _, inItself := checkTemplate(changed, func(string) *demand.Budget { return nil }, exempt); inItself == nil {
		answer = v.refuseOrWarn // it is at odds only with its budget
	}
	answer(budgets(changed.Declaration.Budget), explain.ReasonInvalid, explain.Invalid{Object: changed.Ref, Problem: err})
	return v
}

func checkTemplate(m workload.Manifest, budgets Budgets, exempt []string) (warnings []string, err error) {
	switch {
	case slices.Contains(exempt, m.Namespace):
		return nil, exemptError(m.Namespace, "remove the label "+v1alpha1.BudgetLabel)
	case m.Declaration.Err != nil:
		return nil, m.Declaration.Err
	case len(m.Claims) > 0 && m.Declaration.Orphans(m.Object):
		return nil, fmt.Errorf("its spec.selector requires another value of the label %s than PoolClaim %q would give its pods, so its controller would lose them; name the same budget",
			v1alpha1.BudgetLabel, m.Claims[0])
	case m.Template.Spec.NodeName != "" && budgets(m.Declaration.Budget) != nil:
		return nil, errNodeName
	}
	if warnings, err = inject.CheckTargets(targetsOf(m.Declaration, workload.PoolsToInject(m.Template.Annotations), budgets), &m.Template.Spec); err != nil {
		return nil, m.Declaration.Fault(v1alpha1.PoolsAnnotation, err)
	}
	return warnings, nil
}

func exemptError(namespace, way string) error {
	return fmt.Errorf("pods in namespace %s are never sized or gated, so that the operator cannot block itself or the cluster; move the workload, or %s", namespace, way)
}

func targetsOf(declaration *workload.Declaration, pools []poolspec.Pool, budgets Budgets) []inject.Target {
	targets := make([]inject.Target, len(pools))
	for i, pool := range pools {
		targets[i] = inject.Target{Index: i, Pool: pool}
		if b := budgets(declaration.BudgetOf(pool)); b != nil {
			targets[i].Timeouts = b.Spec.Timeouts
		}
	}
	return targets
}

// warnOfChange says where a change of a template does something else than its author may think. old is nil on creation.
func (v *Verdict) warnOfChange(old *workload.Manifest, changed workload.Manifest, budgets Budgets) {
	if old == nil || old.Template == nil {
		old = &workload.Manifest{Object: &workload.Object{}}
	}
	if len(changed.Claims) > 1 && !slices.Equal(old.Claims, changed.Claims) {
		v.warn(explain.ClaimConflict{Workload: changed.Ref, Has: changed.Claims[0], Other: changed.Claims[1]})
	}
	if changed.Overridden != nil && !changed.Overridden.Equal(old.Overridden) {
		v.warn(explain.Overrides{Workload: changed.Ref, Claim: changed.Claims[0]})
	}
	switch d := changed.Declaration; {
	case old.Declaration == nil:
	case d == nil:
		v.warn(explain.Leaves{First: changed.Ref, Budget: old.Declaration.Budget})
	case d.SamePools(old.Declaration):
		targets := injectedTargets(d, workload.PoolsToInject(changed.Template.Annotations), budgets)
		for _, size := range inject.Overridden(targets, &old.Template.Spec, &changed.Template.Spec) {
			v.warn(explain.SizeHasNoEffect{Workload: changed.Ref, Variable: size.Variable, Container: size.Container, Pool: size.Pool})
		}
	}
}
