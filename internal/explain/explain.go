// Package explain holds the reasons that decisions give, and words them. A
// message names the object, the numbers and the way out.
package explain

import (
	"fmt"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/bounded"
	"github.com/poolbudget/poolbudget/internal/ledger"
	"github.com/poolbudget/poolbudget/internal/spelling"
)

// Reason is one of this package's types.
type Reason = fmt.Stringer

// Message words a reason, within the length that the API takes.
func Message(reason Reason) string { return bounded.Message(reason.String()) }

// The reasons of pods' events, beside those that are also a condition's.
const (
	ReasonGranted               = "Granted"
	ReasonResized               = "Resized"
	ReasonWaitingForConnections = "WaitingForConnections"
	ReasonWaitingForReserve     = "WaitingForReserve"
	ReasonWaitingForOperator    = "WaitingForOperator"
	ReasonWaitingForRoleLimit   = "WaitingForRoleLimit"
	ReasonWaitingForRelease     = "WaitingForRelease"
	ReasonBudgetMissing         = "BudgetMissing"
	ReasonGrantFailed           = "GrantFailed"
	ReasonRefused               = "Refused"
	ReasonUnsized               = "Unsized"
)

// The reasons that admission's refusals are counted under, beside OverBudget.
const (
	ReasonNamespace = "NamespaceNotAllowed"
	ReasonInvalid   = "Invalid"
)

// Code is the word for a reason in the event of a waiting pod, or in a condition.
func Code(reason Reason) string { //nolint:gocyclo // A table, which only a type switch can hold.
	switch reason.(type) {
	case NoSpare, KeptForTraffic, OnLoan:
		return ReasonWaitingForConnections
	case ReleaseArriving:
		return ReasonWaitingForRelease
	case ReserveFull:
		return ReasonWaitingForReserve
	case StatusUnwritten, FileUnwritten:
		return ReasonWaitingForOperator
	case RoleLimitRising:
		return ReasonWaitingForRoleLimit
	case BudgetMissing, NoSuchBudget:
		return ReasonBudgetMissing
	case Unsized:
		return ReasonUnsized
	case PodRefused:
		return ReasonRefused
	case PatchFails:
		return ReasonGrantFailed
	case GuaranteeRising, OtherDeclaration, Shortage, ClaimShort:
		return v1alpha1.ReasonWaitingForRoom
	case NotAdmitted, OverBudget, Overstepped, ClaimOverBudget:
		return v1alpha1.ReasonOverBudget
	case ScaleUpHeld, Overdraft:
		return v1alpha1.ReasonOverdraft
	case ReplacementNeeded, EarlierPodInTheWay:
		return v1alpha1.ReasonReplacementNeeded
	case LongWait, ClaimWaits:
		return v1alpha1.ReasonPodsWaiting
	case InvalidBudget:
		return v1alpha1.ReasonInvalidBudget
	case InvalidWorkload:
		return v1alpha1.ReasonInvalidWorkload
	case StatusRefused:
		return v1alpha1.ReasonStatusWriteFailed
	case StillShared:
		return v1alpha1.ReasonStillShared
	case AutoscalersHeld:
		return v1alpha1.ReasonNoRoomToScale
	case NoneHeld:
		return v1alpha1.ReasonNoAutoscalerHeld
	case InvalidClaim, Invalid:
		return v1alpha1.ReasonInvalidClaim
	case ClaimConflict:
		return v1alpha1.ReasonConflict
	case PodsNotSelected:
		return v1alpha1.ReasonPodsNotSelected
	case NotRouted:
		return v1alpha1.ReasonNotRouted
	case NothingSelected:
		return v1alpha1.ReasonNothingSelected
	case NoPools:
		return v1alpha1.ReasonNoPools
	case Guaranteed, Claimed:
		return v1alpha1.ReasonGuaranteed
	case Observing:
		return v1alpha1.ReasonObserving
	case Fits:
		return v1alpha1.ReasonFits
	}
	return v1alpha1.ReasonInternalError
}

// InternalError is a decision that panicked.
type InternalError struct{ Fault error }

func (r InternalError) String() string { return r.Fault.Error() + "." }

func count(n int, noun string) string { return spelling.Count(n, noun) }

func pods(g ledger.Guarantee) string {
	return fmt.Sprintf("%s × %d", count(g.Pods, "pod"), g.Connections)
}
