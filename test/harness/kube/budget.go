package kube

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/test/harness"
)

// Budget is the manifest of the scope's budget with this YAML as its spec. Every
// namespace may draw on it unless the spec has a namespaceSelector.
func (s *Scope) Budget(spec string) *unstructured.Unstructured {
	s.T.Helper()
	fields := map[string]any{"namespaceSelector": map[string]any{}}
	harness.Must(s.T, yaml.Unmarshal([]byte(strings.ReplaceAll(spec, "$SCOPE", s.Name)), &fields))
	budget := &unstructured.Unstructured{Object: map[string]any{"spec": fields}}
	budget.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind("DatabaseBudget"))
	budget.SetName(s.Name)
	return budget
}

// ApplyBudget applies Budget(spec), waits until the operator has seen it, and returns the warnings.
func (s *Scope) ApplyBudget(spec string) []string {
	s.T.Helper()
	warnings := s.Apply(s.Budget(spec))
	s.WaitBudget(func(*v1alpha1.DatabaseBudget) error { return nil })
	return warnings
}

// GetBudget reads the scope's budget.
func (s *Scope) GetBudget() *v1alpha1.DatabaseBudget {
	s.T.Helper()
	var budget v1alpha1.DatabaseBudget
	harness.Must(s.T, s.Cluster.Client.Get(context.Background(), client.ObjectKey{Name: s.Name}, &budget))
	return &budget
}

// WaitBudget waits until the budget's status is current and passes the check.
func (s *Scope) WaitBudget(check func(*v1alpha1.DatabaseBudget) error) (budget *v1alpha1.DatabaseBudget) {
	s.T.Helper()
	harness.Eventually(s.T, func() error {
		budget = s.GetBudget()
		if err := harness.Equal("observedGeneration", budget.Status.ObservedGeneration, budget.Generation); err != nil {
			return err
		}
		return check(budget)
	})
	return budget
}

// WaitCondition waits until a condition of the budget has this status, and one of the reasons if any are given.
func (s *Scope) WaitCondition(kind string, status metav1.ConditionStatus, reasons ...string) (condition *metav1.Condition) {
	s.T.Helper()
	s.WaitBudget(func(budget *v1alpha1.DatabaseBudget) error {
		condition = meta.FindStatusCondition(budget.Status.Conditions, kind)
		if condition == nil || condition.Status != status || len(reasons) > 0 && !slices.Contains(reasons, condition.Reason) {
			return fmt.Errorf("want %s=%s %v, got %+v", kind, status, reasons, condition)
		}
		return nil
	})
	return condition
}

// WaitHeld waits until the budget's pods hold so many connections, and so many pods wait.
func (s *Scope) WaitHeld(held, waiting int64) *v1alpha1.DatabaseBudget {
	s.T.Helper()
	return s.WaitBudget(func(b *v1alpha1.DatabaseBudget) error {
		return harness.Equal("held and waiting", [2]int64{b.Status.Held, b.Status.WaitingPods}, [2]int64{held, waiting})
	})
}

// IsReady is an error unless the budget is Ready now.
func (s *Scope) IsReady() error {
	s.T.Helper()
	ready := meta.FindStatusCondition(s.GetBudget().Status.Conditions, v1alpha1.ConditionReady)
	if ready == nil || ready.Status != metav1.ConditionTrue {
		return fmt.Errorf("the budget is not Ready: %.400s", fmt.Sprintf("%+v", ready))
	}
	return nil
}
