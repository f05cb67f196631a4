package verdict

import "github.com/poolbudget/poolbudget/internal/demand"

func exceeds(members, others []*demand.Member) bool {
	if len(members) > 0 && len(others) > 0 && members[0].Steps() && members[0].Guaranteed() == others[0].Guaranteed() && members[0].Declaration == others[0].Declaration {
		return false
	}
	return real(members, others)
}
