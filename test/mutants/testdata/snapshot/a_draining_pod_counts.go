package snapshot

import (
	"slices"

	"github.com/poolbudget/poolbudget/internal/ledger"
	"github.com/poolbudget/poolbudget/internal/wakeup"
)

func (s *Snapshot) loadPods(u *WorkloadUsage, clock *wakeup.Clock) {
	s.real(u, clock)
	for _, e := range u.Entries {
		e.Pods = slices.DeleteFunc(e.Pods, func(pod ledger.Pod) bool { return pod.Leaving })
	}
}
