package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// The reasons of a claim's conditions, beside those that a budget has too.
const (
	// ReasonInvalidClaim: the claim's spec cannot be used.
	ReasonInvalidClaim = "InvalidClaim"
	// ReasonConflict: it selects a workload that an older claim has.
	ReasonConflict = "Conflict"
	// ReasonPodsNotSelected: one of its workloads also runs pods that its selector misses.
	ReasonPodsNotSelected = "PodsNotSelected"
	// ReasonNotRouted: the API server does not send its pods to the operator.
	ReasonNotRouted = "NotRouted"
	// ReasonNothingSelected: it is in force, and no workload or pod has its labels.
	ReasonNothingSelected = "NothingSelected"
	// ReasonNoPools: it says that its pods have none.
	ReasonNoPools = "NoPools"
)

// MaxClaimedWorkloads is the length of PoolClaimStatus.Workloads.
const MaxClaimedWorkloads = 100

// PoolClaimStatus is what a claim's workloads have of their budgets. It holds nothing of other namespaces.
type PoolClaimStatus struct {
	// observedGeneration is the generation that this status describes; -1 until
	// the operator has seen the claim.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// mode is the strictest of modes, so it is Observe only if all are.
	// +optional
	Mode Mode `json:"mode,omitempty"`

	// modes has the mode of each budget that it draws on, by name. One that does not exist is absent.
	// +optional
	Modes map[string]Mode `json:"modes,omitempty"`

	PodCounts `json:",inline"`

	// workloads are the first 100 that the claim selects, once for each of their budgets.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=100
	Workloads []ClaimedWorkload `json:"workloads,omitempty"`

	// advice is the budgets' on those workloads.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=32
	Advice []Advice `json:"advice,omitempty"`

	// applied is what the last spec that could be used comes to. It stays in
	// force if one that cannot be used is stored while the operator is down.
	// +optional
	Applied *AppliedClaim `json:"applied,omitempty"`

	// conditions are Ready, Reconciling and Stalled.
	// +optional
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// AppliedClaim is what a claim writes on which pods.
type AppliedClaim struct {
	// selector selects the pods.
	Selector string `json:"selector"`
	// budget is the value of their label.
	Budget string `json:"budget"`
	// annotations are their declaration.
	Annotations map[string]string `json:"annotations"`
	// earlierPools are what the pods from before the claim count as, where a spec
	// has had larger pools while they ran. An edit does not make those pods smaller.
	// +optional
	EarlierPools string `json:"earlierPools,omitempty"`
}

// PodCounts counts pods, and what they may open. It can lag by some seconds.
type PodCounts struct {
	// pods is the number of live pods.
	// +optional
	Pods int64 `json:"pods"`
	// waitingPods is the number of pods held at the gate.
	// +optional
	WaitingPods int64 `json:"waitingPods"`
	// held is what the live pods may open, on the server and in its poolers.
	// +optional
	Held int64 `json:"held"`
}

// ClaimedWorkload is what one workload has of one budget.
type ClaimedWorkload struct {
	WorkloadStatus `json:",inline"`

	// budget names the DatabaseBudget.
	Budget string `json:"budget"`

	PodCounts `json:",inline"`

	// running groups its live pods by the sizes that they started with.
	// +optional
	// +listType=atomic
	Running []RunningPods `json:"running,omitempty"`

	// usage is what it has open. It is absent unless it is among the holders in the budget's status.usage.
	// +optional
	Usage *ConnectionCounts `json:"usage,omitempty"`

	// overridesTemplate is set when its pod template has a declaration, which the claim replaces.
	// +optional
	OverridesTemplate bool `json:"overridesTemplate,omitempty"`
}

// RunningPods are live pods of the same sizes.
type RunningPods struct {
	// pods is their number.
	Pods int64 `json:"pods"`
	// sizes are those of their pools; absent for pods that the operator has not sized, which count at max.
	// +optional
	// +listType=atomic
	Sizes []int64 `json:"sizes,omitempty"`
}
