package v1alpha1

// The condition types. The first three follow kstatus.
const (
	ConditionReady             = "Ready"
	ConditionReconciling       = "Reconciling"
	ConditionStalled           = "Stalled"
	ConditionWithinBudget      = "WithinBudget"
	ConditionServerObserved    = "ServerObserved"
	ConditionUsageWithinGrants = "UsageWithinGrants"
	ConditionPoolersInSync     = "PoolersInSync"
	ConditionScalingLimited    = "ScalingLimited"
)

// The reasons of Ready, Reconciling, Stalled and WithinBudget.
const (
	// ReasonGuaranteed: every workload is admitted and has its full guarantee.
	ReasonGuaranteed = "Guaranteed"
	// ReasonObserving: the mode is Observe, which holds nothing up.
	ReasonObserving = "Observing"
	// ReasonFits: the floors and the live pods are within the capacity.
	ReasonFits = "Fits"
	// ReasonOverBudget: the floors add up to more than the capacity or a quota.
	ReasonOverBudget = "OverBudget"
	// ReasonOverdraft: running pods and guarantees add up to more than the capacity.
	ReasonOverdraft = "Overdraft"
	// ReasonWaitingForRoom: a guarantee is short until larger pods have gone.
	ReasonWaitingForRoom = "WaitingForRoom"
	// ReasonReplacementNeeded: a guarantee is short, and the pod in its way cannot be evicted.
	ReasonReplacementNeeded = "ReplacementNeeded"
	// ReasonPodsWaiting: a pod has waited long at the gate, though no guarantee is short.
	ReasonPodsWaiting = "PodsWaiting"
	// ReasonStillShared: spec.autoscaling is Reserved, and there is no room for the maximums yet.
	ReasonStillShared = "StillShared"
	// ReasonStatusWriteFailed: the API server refuses the whole status, so it holds only the guarantees.
	ReasonStatusWriteFailed = "StatusWriteFailed"
	// ReasonInternalError: a decision on the budget failed through a fault in the operator.
	ReasonInternalError = "InternalError"
	// ReasonInvalidWorkload: a workload's declaration cannot be used.
	ReasonInvalidWorkload = "InvalidWorkload"
	// ReasonInvalidBudget: the budget's own spec cannot be used.
	ReasonInvalidBudget = "InvalidBudget"
)

// The reasons of ScalingLimited.
const (
	// ReasonNoRoomToScale: an autoscaler wants more replicas than there is room for now.
	ReasonNoRoomToScale = "NoRoomToScale"
	// ReasonNoAutoscalerHeld: none does.
	ReasonNoAutoscalerHeld = "NoAutoscalerHeld"
)
