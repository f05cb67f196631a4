package readiness

import (
	"slices"

	"github.com/poolbudget/poolbudget/internal/explain"
	"github.com/poolbudget/poolbudget/internal/resize"
	"github.com/poolbudget/poolbudget/internal/snapshot"
)

func scaling(s *snapshot.Snapshot) explain.Reason {
	if !s.Budget.Shared {
		return nil
	}
	var held explain.AutoscalersHeld
	for _, u := range s.Workloads {
		if u.ScalingLimited() {
			held = append(held, u.StepRoom())
		}
	}
	if len(held) == 0 {
		return explain.NoneHeld{}
	}
	return held
}

func overstepped(s *snapshot.Snapshot) explain.Reason {
	for _, u := range s.Workloads {
		if slices.ContainsFunc(u.Entries, (*snapshot.Entry).Overstepped) {
			return explain.Overstepped{Room: u.StepRoom()}
		}
	}
	return nil
}

// StillShared says why a switch to Reserved has not taken effect; nil if none is pending.
func StillShared(s *snapshot.Snapshot) explain.Reason {
	if !s.Budget.Switching() {
		return nil
	}
	lack := s.SwitchLacks()
	if lack == nil {
		return nil
	}
	reason := explain.StillShared{Switch: *lack}
	if lack.Largest != nil && s.Budget.Injects() {
		reason.Remedy = new(resize.RemedyFor(lack.Of, lack.Largest.Pod))
	}
	return reason
}
