package advice

import (
	"fmt"

	"github.com/poolbudget/poolbudget/internal/observe/usage"
)

// UnlistedRole is a role that a workload declares, from a namespace that spec.roleLimits.roles does not select for it.
type UnlistedRole struct {
	Name     string
	Workload usage.Ref
	// Listed is set when the list has the role, for other namespaces.
	Listed bool
	// Inherited is set when the role keeps a limit from before there was a list.
	Inherited bool
}

func (e *evaluation) unlistedRole(role UnlistedRole) {
	evidence := "%s declares it, and spec.roleLimits.roles does not list it, so it is not limited."
	fix := "If the role is that workload's, list it with a namespaceSelector that selects namespace %q."
	switch {
	case role.Listed:
		evidence = "%s declares it, from a namespace that its entry in spec.roleLimits.roles does not select, so that workload alone does not have it limited."
		fix = "If the role is that workload's, have its namespaceSelector select namespace %q. If not, correct the pool's user."
	case role.Inherited:
		evidence = "%s declares it, and it keeps its limit only until spec.roleLimits.roles is written."
	}
	e.advise(RoleNotListed, usage.Role(role.Name).String(), fmt.Sprintf(evidence, role.Workload), fmt.Sprintf(fix, role.Workload.Namespace))
}
