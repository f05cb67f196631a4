package resize

import (
	"github.com/poolbudget/poolbudget/internal/explain"
	"github.com/poolbudget/poolbudget/internal/snapshot"
)

func (r *Review) blockerOf(pod *snapshot.PodUsage, u *snapshot.WorkloadUsage, h health) explain.Blocker {
	if blocker := r.real(pod, u, h); blocker.Kind != explain.OnlyReadyPod {
		return blocker
	}
	return explain.Blocker{}
}
