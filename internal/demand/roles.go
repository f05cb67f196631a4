package demand

import (
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
)

// RoleSelectors holds, for each role that may be limited, the namespaces whose
// pools can have it limited. A selector that cannot be used selects none.
func (b *Budget) RoleSelectors() map[string]labels.Selector {
	limits := b.Spec.RoleLimits
	if limits == nil {
		return nil
	}
	selectors := map[string]labels.Selector{}
	for _, role := range limits.Roles {
		if selector, err := metav1.LabelSelectorAsSelector(&role.NamespaceSelector); err == nil {
			selectors[role.Name] = selector
		} else {
			selectors[role.Name] = labels.Nothing()
		}
	}
	if len(limits.Roles) == 0 {
		// Version 0.1.0 had no list. The roles that it limited stay so until there is one.
		for _, role := range b.Status.LimitedRoles {
			if !role.Listed {
				selectors[role.Name] = labels.Everything()
			}
		}
	}
	return selectors
}

// ListsRole reports whether spec.roleLimits.roles names the role.
func (b *Budget) ListsRole(name string) bool {
	return b.Spec.RoleLimits != nil && slices.ContainsFunc(b.Spec.RoleLimits.Roles, func(role v1alpha1.ListedRole) bool { return role.Name == name })
}

// CheckRoles reports the first selector of spec.roleLimits.roles that cannot be used.
func (b *Budget) CheckRoles() error {
	if b.Spec.RoleLimits == nil {
		return nil
	}
	for i, role := range b.Spec.RoleLimits.Roles {
		if _, err := metav1.LabelSelectorAsSelector(&role.NamespaceSelector); err != nil {
			return fmt.Errorf("spec.roleLimits.roles[%d].namespaceSelector: %w", i, err)
		}
	}
	return nil
}
