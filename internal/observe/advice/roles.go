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

func unlistedRoles(in Input) []Finding {
	var found []Finding
	for _, role := range in.UnlistedRoles {
		finding := Finding{RoleNotListed, usage.Ref{Kind: usage.KindRole, Name: role.Name}.String(),
			fmt.Sprintf("%s declares it, and spec.roleLimits.roles does not list it, so it is not limited.", role.Workload),
			fmt.Sprintf("If the role is that workload's, list it with a namespaceSelector that selects namespace %q.", role.Workload.Namespace),
		}
		switch {
		case role.Listed:
			finding.Evidence = fmt.Sprintf("%s declares it, from a namespace that its entry in spec.roleLimits.roles does not select, "+
				"so that workload alone does not have it limited.", role.Workload)
			finding.Fix = fmt.Sprintf("If the role is that workload's, have its namespaceSelector select namespace %q. If not, correct the pool's user.",
				role.Workload.Namespace)
		case role.Inherited:
			finding.Evidence = fmt.Sprintf("%s declares it, and it keeps its limit only until spec.roleLimits.roles is written.", role.Workload)
		}
		found = append(found, finding)
	}
	return found
}
