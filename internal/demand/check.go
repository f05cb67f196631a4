package demand

import (
	"fmt"
	"slices"
	"strings"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/poolspec"
)

// checkNamespace lets a pooler run in its own namespace, selected or not.
func (m *Member) checkNamespace(b *Budget) error {
	if b == nil {
		return nil
	}
	switch pooler := b.Pooler(m.Declaration.Pooler); {
	case pooler != nil && pooler.Namespace != m.Namespace:
		return m.Declaration.Fault(v1alpha1.PoolerAnnotation,
			fmt.Errorf("the budget has pooler %q in namespace %q; run it there, or change its namespace in spec.poolers", pooler.Name, pooler.Namespace))
	case pooler != nil, b.allowed.Matches(m.NamespaceLabels), b.Err != nil && b.Records[m.Ref] != nil:
		return nil
	case m.Declaration.Pooler != "":
		return m.Declaration.Fault(v1alpha1.PoolerAnnotation, unknownPooler(b, m.Declaration.Pooler))
	}
	return fmt.Errorf("its namespace is not selected by the budget's spec.namespaceSelector (%s); label the namespace, or widen the selector", b.allowed)
}

func (m *Member) checkNames(b *Budget, pool poolspec.Pool) error {
	if pool.Reserve != "" && b.Reserve(pool.Reserve) == 0 {
		return fmt.Errorf("reserve: the budget has no reserve %q; %s", pool.Reserve,
			choices("spec.reserves.named", b.Spec.Reserves.Named, func(r v1alpha1.NamedReserve) string { return r.Name }))
	}
	if selector := b.reserves[pool.Reserve]; selector != nil && !selector.Matches(m.NamespaceLabels) {
		return fmt.Errorf("reserve: its namespace is not selected by the namespaceSelector of reserve %q (%s); label the namespace, or widen the selector", pool.Reserve, selector)
	}
	if pool.Via == "" {
		return nil
	}
	pooler := b.Pooler(pool.Via)
	if pooler == nil {
		return fmt.Errorf("via: %w", unknownPooler(b, pool.Via))
	}
	if !slices.ContainsFunc(pooler.Users, func(user v1alpha1.PoolerUser) bool { return user.Name == pool.User }) {
		return fmt.Errorf("user: pooler %q has no user %q; %s", pooler.Name, pool.User,
			choices("its users", pooler.Users, func(user v1alpha1.PoolerUser) string { return user.Name }))
	}
	return nil
}

func unknownPooler(b *Budget, name string) error {
	return fmt.Errorf("the budget has no pooler %q; %s", name, choices("spec.poolers", b.Spec.Poolers, func(p v1alpha1.Pooler) string { return p.Name }))
}

func choices[T any](field string, known []T, name func(T) string) string {
	const shown = 10
	if len(known) == 0 {
		return "add it to " + field
	}
	var names []string
	for _, item := range known[:min(shown, len(known))] {
		names = append(names, fmt.Sprintf("%q", name(item)))
	}
	if len(known) > shown {
		names = append(names, "…")
	}
	return fmt.Sprintf("add it to %s, or use one of %s", field, strings.Join(names, ", "))
}

func (m *Member) checkReserves(b *Budget) error {
	for i := range m.Requests {
		name := m.Requests[i].Account.Reserve()
		if cost := m.Requests[i].FloorCost(); name != "" && cost > b.Reserve(name) {
			return fmt.Errorf("one pod needs %d connections of reserve %q, which has %d, so it could never start; lower the size, or raise the reserve to %d",
				cost, name, b.Reserve(name), cost)
		}
	}
	return nil
}
