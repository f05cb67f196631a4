package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// DatabaseBudgetStatus holds the plan, the guarantees and the conditions.
type DatabaseBudgetStatus struct {
	// observedGeneration is the generation that this status describes; -1 until
	// the operator has seen the budget.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// autoscaling is Shared while that policy applies, and else absent. After a
	// switch to Reserved it stays until the maximums fit with no pod restarted.
	// +optional
	Autoscaling AutoscalingPolicy `json:"autoscaling,omitempty"`

	// capacity is maxConnections less every reserve.
	// +optional
	Capacity int64 `json:"capacity"`

	// floor is what the workloads need, each at its peak with its smallest pools.
	// In Shared, each counts at its guaranteed pods, here and in planned.
	// +optional
	Floor int64 `json:"floor"`

	// planned is what the workloads hold, each at its peak with its planned pools.
	// +optional
	Planned int64 `json:"planned"`

	// held is what live pods may open now, terminating ones included. It can lag
	// by some seconds.
	// +optional
	Held int64 `json:"held"`

	// waitingPods is the number of pods held at the gate.
	// +optional
	WaitingPods int64 `json:"waitingPods,omitempty"`

	// leader is the operator replica that wrote this status. A new leader writes
	// it before it grants, which voids a write that the old one has under way.
	// +optional
	Leader string `json:"leader,omitempty"`

	// workloads are the members of the budget, by namespace, name and kind.
	// +optional
	// +listType=atomic
	Workloads []WorkloadStatus `json:"workloads,omitempty"`

	// unplannedNamespaces are those in which pods of no listed workload hold
	// connections. Those pods go on counting if their namespace is shut out.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=500
	UnplannedNamespaces []string `json:"unplannedNamespaces,omitempty"`

	// reserves shows the use of the named reserves by pods.
	// +optional
	// +listType=atomic
	Reserves []ReserveStatus `json:"reserves,omitempty"`

	// poolers shows each pooler's client slots and its users' shares.
	// +optional
	// +listType=atomic
	Poolers []PoolerStatus `json:"poolers,omitempty"`

	Observation `json:",inline"`

	// conditions are Ready, Reconciling and Stalled for the whole, and
	// WithinBudget, ScalingLimited, ServerObserved, UsageWithinGrants and PoolersInSync for the parts.
	// +optional
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// MaxUnplannedNamespaces is the length of DatabaseBudgetStatus.UnplannedNamespaces.
const MaxUnplannedNamespaces = 500

// WorkloadStatus is one workload's part of the plan.
type WorkloadStatus struct {
	// kind is the workload's kind.
	Kind string `json:"kind"`
	// namespace is the workload's namespace.
	Namespace string `json:"namespace"`
	// name is the workload's name.
	Name string `json:"name"`

	// peakPods is the most pods that the plan counts for it, draining ones aside.
	// In Shared those are its guaranteed replicas and their surge.
	PeakPods int64 `json:"peakPods"`

	// guaranteedReplicas is what its autoscaler can always scale it to. It is
	// absent unless it has one, in Shared.
	// +optional
	GuaranteedReplicas int64 `json:"guaranteedReplicas,omitempty"`

	// scalingLimited is set while its autoscaler wants more replicas than there is room for.
	// +optional
	ScalingLimited bool `json:"scalingLimited,omitempty"`

	// replicas is the number of pods that it wants now. In an overdraft it stays
	// at what ran when that began: only those are replaced past the capacity.
	// +optional
	Replicas int64 `json:"replicas,omitempty"`

	// pools are its pools on this budget, in the order of its annotation.
	// +optional
	// +listType=atomic
	Pools []PoolStatus `json:"pools,omitempty"`

	// guarantees are what no neighbour can take from it: one for the server, and
	// one for each pooler that it connects through.
	// +optional
	// +listType=atomic
	Guarantees []Guarantee `json:"guarantees,omitempty"`

	// adopting is set while pods that carry no budget label belong to it.
	// +optional
	Adopting bool `json:"adopting,omitempty"`

	// overBudget is set while it asks for more than fits, after a change that
	// admission did not check or only warned of.
	// +optional
	OverBudget bool `json:"overBudget,omitempty"`
}

// PoolStatus is one pool's planned size.
type PoolStatus struct {
	// size is what new pods get.
	Size int64 `json:"size"`
	// floor is the least that the pool may be given.
	Floor int64 `json:"floor"`
	// floorRule names what set the floor: min, size, driver, nested or load.
	FloorRule string `json:"floorRule"`
	// bound is the field of the spec that keeps the pool from growing: server, or
	// one of the quotas, as in quotas[0]. It is absent at the pool's max, and at the capacity.
	// +optional
	Bound string `json:"bound,omitempty"`
}

// Guarantee is a number of pods that can always start, each with at least so many connections.
type Guarantee struct {
	// pooler names the pooler whose client slots are guaranteed. When absent,
	// the guarantee is for the server's connections.
	// +optional
	Pooler string `json:"pooler,omitempty"`
	// pods is the number of pods.
	Pods int64 `json:"pods"`
	// connections is the least that each of them gets.
	Connections int64 `json:"connections"`
	// rising is set while the workload is admitted for more than this, and waits for room.
	// +optional
	Rising bool `json:"rising,omitempty"`
}

// ReserveStatus is the use of one named reserve.
type ReserveStatus struct {
	// name is the reserve's name.
	Name string `json:"name"`
	// held is what live pods may open in it now.
	Held int64 `json:"held"`
}
