package forecast

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/cli/inventory"
	"github.com/poolbudget/poolbudget/internal/demand"
	"github.com/poolbudget/poolbudget/internal/explain"
	"github.com/poolbudget/poolbudget/internal/poolspec"
	"github.com/poolbudget/poolbudget/internal/spelling"
	"github.com/poolbudget/poolbudget/internal/verdict"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// check finds what is wrong with the files, or missing from them.
func (f *Forecast) check(state *inventory.Inventory) error {
	if len(state.BudgetNames()) == 0 {
		return errors.New(`found no DatabaseBudget: add its file with another -f, or take the cluster's with --live ("kubectl poolbudget scan" proposes one)`)
	}
	var failures []error
	for _, name := range slices.Sorted(maps.Keys(state.BudgetSources)) {
		if err := verdict.CheckBudget(state.Budget(name)); err != nil {
			failures = append(failures, fmt.Errorf("%s: %s: %w", state.BudgetSources[name], state.Budget(name), err))
		}
	}
	for _, ref := range state.Refs() {
		if object := state.Objects[ref]; object.InFile() {
			if err := f.checkObject(state, object); err != nil {
				failures = append(failures, fmt.Errorf("%s: %s: %w", object.Source, ref, err))
			}
		} else if object.Declaration != nil && !object.IsPart() && state.ReadsFiles(object) {
			if err := f.checkTemplate(state, object); err != nil { // it is stored already
				f.warn("%s: %v", ref, err)
			}
		}
	}
	for _, name := range state.BudgetNames() {
		for member := range state.Input(name).Members {
			if member.Unselected != "" && member.Declaration.Budget == name && inFiles(state, member.Ref) {
				f.warn("%s", explain.PodsNotSelected{Member: member})
			}
		}
	}
	for _, err := range state.Uncopied {
		f.warn("%v, so not all of Flagger's copies are counted.", err)
	}
	f.warnOfOutsiders(state)
	return errors.Join(failures...)
}

func (f *Forecast) checkObject(state *inventory.Inventory, object inventory.Object) error {
	for _, link := range []workload.Ref{object.Target, object.TemplateFrom} {
		if _, found := state.Objects[link]; !found && !link.IsZero() {
			f.warn("%s: it refers to %s, which was not found, so it does not count.", object.Ref, link)
		}
	}
	members := state.Memberships(object.Ref)
	switch {
	case object.IsPart(), object.Unplanned() && object.Declaration == nil:
		return nil
	case object.Claim != nil:
		return f.checkClaim(state, object)
	case object.Unplanned():
		if len(object.Declaration.Pools) == 0 || slices.ContainsFunc(object.Declaration.Pools, func(pool poolspec.Pool) bool { return pool.Reserve == "" }) {
			f.warn("%s: no pods are planned for this kind: they draw on a named reserve or on spare capacity. To plan some, annotate them with %s.",
				object.Ref, v1alpha1.MaxPodsAnnotation)
		}
		for _, budget := range object.Declaration.Budgets {
			members = append(members, state.Resolve(object.Ref, object.Declaration, budget))
			f.unplanned[budget] = append(f.unplanned[budget], object.String())
		}
	case len(members) == 0:
		f.warnOfUncounted(object)
		return nil
	}
	for _, member := range members {
		if err := checkMember(state, member); err != nil {
			return err
		}
	}
	if lender := state.Objects[object.TemplateFrom]; lender.Object != nil && lender.Replicas > 0 {
		f.warn("%s: its %s count beside those of %s, which uses its template. Set its replicas to 0 once that runs.", lender.Ref, spelling.Count(lender.Replicas, "replica"), object.Ref)
	}
	if state.LacksNodes(object) && object.Declaration.MaxPods == 0 {
		return errors.New("its pods depend on the cluster's nodes: give their number with --nodes, or use --live")
	}
	if d := object.Declaration; d != nil && d.MaxPods > 0 && object.Instances > int64(d.MaxPods) {
		f.warn("%s: %s is %d, but max-pods is %d, and only those are planned; raise it to %[3]d, plus any surge.", object.Ref, object.InstancesField, object.Instances, d.MaxPods)
	}
	return f.checkTemplate(state, object)
}

// warnOfUncounted is for a workload that is in no budget, and seems meant to be.
func (f *Forecast) warnOfUncounted(object inventory.Object) {
	switch template := object.Template(); {
	case template == nil || len(object.Claims) > 0 || metav1.HasLabel(template.ObjectMeta, v1alpha1.BudgetLabel):
	case object.Labelled || template.Annotations[v1alpha1.PoolsAnnotation] != "":
		f.warn("%s: it is not counted, since its pod template lacks the label %s. A PoolClaim needs no label on it.", object.Ref, v1alpha1.BudgetLabel)
	}
}

func (f *Forecast) checkTemplate(state *inventory.Inventory, object inventory.Object) error {
	read := object.Manifest()
	if read.Template == nil {
		return nil
	}
	return f.report(object, verdict.Template(nil, read.Under(state.ClaimsOf(object.Namespace, object.Labels)), state.Budget, exempt, state.Store))
}

// The operator is taken to run in its usual namespace.
var exempt = []string{metav1.NamespaceSystem, "poolbudget-system"}

func (f *Forecast) report(object inventory.Object, judged verdict.Verdict) error {
	if judged.Refused() {
		return errors.New(strings.TrimPrefix(judged.Refusal.String(), object.String()+": "))
	}
	for _, warning := range judged.Warnings() {
		f.warn("%s", warning)
	}
	return nil
}

const unknownLabels = "%s selects namespaces by label, and the labels of %q are unknown: add its Namespace to the files, or use --live"

func checkMember(state *inventory.Inventory, member *demand.Member) error {
	budget := state.Budget(member.Budget)
	if budget != nil && !state.HasNamespace(member.Namespace) {
		for _, reserve := range budget.Spec.Reserves.Named {
			draws := slices.ContainsFunc(member.Declaration.Pools, func(pool poolspec.Pool) bool { return pool.Reserve == reserve.Name })
			if draws && reserve.NamespaceSelector != nil && readsLabels(*reserve.NamespaceSelector) {
				return fmt.Errorf(unknownLabels, fmt.Sprintf("reserve %q of %s", reserve.Name, budget), member.Namespace)
			}
		}
	}
	if member.Problem != nil && !member.NamespaceDenied {
		return member.Problem
	}
	if budget == nil {
		return fmt.Errorf("it names DatabaseBudget %q, which is not among those found: %q", member.Budget, state.BudgetNames())
	}
	if err := verdict.CheckSoleRunner(state.Input(member.Budget), member); err != nil {
		return err
	}
	if state.HasNamespace(member.Namespace) {
		return nil
	}
	if member.Declaration.Pooler == "" && readsLabels(budget.Spec.NamespaceSelector) {
		return fmt.Errorf(unknownLabels, budget, member.Namespace)
	}
	for _, quota := range budget.Spec.Quotas {
		if readsLabels(quota.NamespaceSelector) {
			return fmt.Errorf(unknownLabels, fmt.Sprintf("quota %q of %s", quota.Name, budget), member.Namespace)
		}
	}
	return nil
}

// readsLabels reports whether the selector needs more than a namespace's name.
func readsLabels(selector metav1.LabelSelector) bool {
	for key := range selector.MatchLabels {
		if key != corev1.LabelMetadataName {
			return true
		}
	}
	return slices.ContainsFunc(selector.MatchExpressions, func(r metav1.LabelSelectorRequirement) bool { return r.Key != corev1.LabelMetadataName })
}
