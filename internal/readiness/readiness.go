// Package readiness decides a budget's conditions.
package readiness

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/bounded"
	"github.com/poolbudget/poolbudget/internal/demand"
	"github.com/poolbudget/poolbudget/internal/explain"
	"github.com/poolbudget/poolbudget/internal/resize"
	"github.com/poolbudget/poolbudget/internal/snapshot"
)

// Report is why a budget is ready or not.
type Report struct {
	// Ready is an explain.Guaranteed, an explain.Observing, or what is wrong. WithinBudget is an explain.Fits, or what is over.
	Ready, WithinBudget explain.Reason
	// Also names a pod that a person must replace, where Ready is about something else.
	Also explain.Reason
	// Scaling is an explain.AutoscalersHeld or an explain.NoneHeld in Shared, and else nil.
	Scaling explain.Reason
	// Stalled is set when what is wrong takes a person.
	Stalled bool
}

// Of judges a budget. longWait is a pod that has waited too long, or nil.
func Of(s *snapshot.Snapshot, review *resize.Review, longWait *explain.LongWait) Report {
	over, overdraft := overBudget(s), review.Overdraft()
	lacking, stalled := lackOfRoom(s, review, overdraft, longWait)
	if over == nil && (lacking == nil || stalled) {
		over = overstepped(s)
	}
	report := Report{WithinBudget: explain.Fits{Floors: floorUnder(s, &s.Limits[0]), Capacity: s.Budget.Capacity}, Scaling: scaling(s)}
	if over != nil {
		report.WithinBudget = over
	} else if overdraft != nil {
		report.WithinBudget = *overdraft
	}

	pending := StillShared(s)
	switch invalid := cmp.Or(invalidBudget(s), over, invalidWorkload(s)); {
	case invalid != nil:
		report.Ready, report.Stalled = invalid, true
		_, needed := lacking.(explain.ReplacementNeeded)
		if _, hasRemedy := invalid.(explain.Overstepped); needed && !hasRemedy {
			report.Also = lacking
		}
	case lacking != nil:
		report.Ready, report.Stalled = lacking, stalled
	case longWait != nil:
		report.Ready, report.Stalled = *longWait, longWait.Stalled
	case pending != nil:
		report.Ready, report.Stalled = pending, true
	default:
		report.Ready = guaranteed(s)
	}
	if !s.Budget.Injects() {
		observing := explain.Observing{Workloads: guaranteed(s).Workloads}
		if _, fine := report.Ready.(explain.Guaranteed); !fine {
			observing.Finding = report.Ready
		}
		report.Ready, report.Also, report.Stalled = observing, nil, false
	}
	return report
}

// Apply sets the conditions of a status. Without a WithinBudget it leaves that one and ScalingLimited as they are.
func (r Report) Apply(conditions *[]metav1.Condition, generation int64, now time.Time) {
	set := func(kind string, holds bool, reason explain.Reason, message string) {
		condition := metav1.Condition{
			Type: kind, Status: metav1.ConditionFalse, Reason: explain.Code(reason), Message: bounded.Message(message),
			ObservedGeneration: generation, LastTransitionTime: metav1.NewTime(now),
		}
		if holds {
			condition.Status = metav1.ConditionTrue
		}
		meta.SetStatusCondition(conditions, condition)
	}
	message := r.Ready.String()
	if r.Also != nil {
		message += " " + r.Also.String()
	}
	ready := slices.Contains([]string{v1alpha1.ReasonGuaranteed, v1alpha1.ReasonObserving, v1alpha1.ReasonNothingSelected, v1alpha1.ReasonNoPools}, explain.Code(r.Ready))
	set(v1alpha1.ConditionReady, ready, r.Ready, message)
	setWhile := func(holds bool, kind string) {
		if holds {
			set(kind, true, r.Ready, message)
		} else {
			meta.RemoveStatusCondition(conditions, kind)
		}
	}
	setWhile(!ready && !r.Stalled, v1alpha1.ConditionReconciling)
	setWhile(!ready && r.Stalled, v1alpha1.ConditionStalled)
	if r.WithinBudget == nil {
		return
	}
	_, fits := r.WithinBudget.(explain.Fits)
	set(v1alpha1.ConditionWithinBudget, fits, r.WithinBudget, r.WithinBudget.String())
	if _, held := r.Scaling.(explain.AutoscalersHeld); r.Scaling != nil {
		set(v1alpha1.ConditionScalingLimited, held, r.Scaling, r.Scaling.String())
	} else {
		meta.RemoveStatusCondition(conditions, v1alpha1.ConditionScalingLimited)
	}
}

func guaranteed(s *snapshot.Snapshot) (reason explain.Guaranteed) {
	for _, u := range s.Workloads {
		if !u.Listed() {
			continue
		}
		reason.Workloads++
		if !s.Budget.Enforces() || reason.BelowFloor != nil || !reason.Underloaded.IsZero() {
			continue
		}
		if isLoadError(u.Problem) || slices.ContainsFunc(u.Entries, (*snapshot.Entry).ScaledBelowLoad) {
			reason.Underloaded = u.Ref
		}
		for _, pod := range u.Pods {
			if belowFloor(pod) && (reason.BelowFloor == nil || pod.Older(reason.BelowFloor.Pod) < 0) {
				reason.BelowFloor = new(resize.RemedyFor(u, pod.Pod))
			}
		}
	}
	return reason
}

func belowFloor(pod snapshot.PodUsage) bool {
	return pod.Wanted > 0 && !pod.Terminating() && slices.ContainsFunc(pod.Terms.Pools, func(pool demand.Pool) bool {
		return pool.Index < len(pod.Sizes) && pod.Sizes[pool.Index] > 0 && pod.Sizes[pool.Index] < pool.Smallest
	})
}

func isLoadError(problem error) bool {
	_, is := errors.AsType[demand.LoadError](problem)
	return is
}

func invalidBudget(s *snapshot.Snapshot) explain.Reason {
	if s.Budget.Err == nil {
		return nil
	}
	return explain.InvalidBudget{Problem: s.Budget.Err}
}

// invalidWorkload leaves out what an enforced budget keeps out: any namespace could otherwise stall it.
func invalidWorkload(s *snapshot.Snapshot) explain.Reason {
	invalid := slices.DeleteFunc(slices.Clone(s.Workloads), func(u *snapshot.WorkloadUsage) bool {
		return u.Problem == nil || isLoadError(u.Problem) || s.Budget.Enforces() && u.Member != nil && !u.Listed()
	})
	if len(invalid) == 0 {
		return nil
	}
	return explain.InvalidWorkload{Workload: invalid[0].Ref, Problem: invalid[0].Problem, More: len(invalid) - 1}
}

func overBudget(s *snapshot.Snapshot) explain.Reason {
	for _, limit := range s.Limits {
		if !limit.Over() {
			continue
		}
		atFault := s.AtFault(&limit)
		if floorUnder(s, &limit) <= limit.Capacity && !slices.ContainsFunc(atFault, (*snapshot.Entry).OverBudget) {
			continue
		}
		over := explain.OverBudget{Limit: limit, More: len(atFault) - 1}
		if len(atFault) > 0 {
			over.First = &explain.DoesNotFit{Shortfall: s.ShortfallOf(atFault[0]).WithWays(s.Budget, s.Members)}
		}
		return over
	}
	return nil
}

// floorUnder adds up the floors under a limit, with those that have scaled below their load at their guarantees.
func floorUnder(s *snapshot.Snapshot, limit *demand.Limit) int {
	floor := limit.Floor
	for e := range s.EntriesIn(s.Account(limit.Account)) {
		if e.ScaledBelowLoad() && limit.RequestOf(e.Workload.Member) != nil {
			floor -= e.Floor.Cost() - e.Guarantee.Cost()
		}
	}
	return floor
}

func lackOfRoom(s *snapshot.Snapshot, review *resize.Review, overdraft *explain.Overdraft, longWait *explain.LongWait) (reason explain.Reason, stalled bool) {
	if overdraft != nil {
		if overdraft.Outlook.Stalled && overdraft.Outlook.Steps == nil && review.AnyInTheWay() {
			return explain.ReplacementNeeded{Reason: *overdraft}, true
		}
		return *overdraft, overdraft.Outlook.Stalled
	}
	for _, u := range s.Workloads {
		switch shortage := review.Shortage(u); {
		case shortage == nil:
		case shortage.Outlook.Steps != nil: // an autoscaler gives room back by itself, though nobody knows when
			return *shortage, shortage.Outlook.Stalled && longWait != nil && longWait.Stalled
		case shortage.Outlook.Stalled:
			return explain.ReplacementNeeded{Reason: *shortage}, true
		default:
			return *shortage, false
		}
	}
	return nil, false
}
