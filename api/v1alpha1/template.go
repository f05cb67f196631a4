package v1alpha1

import "strconv"

// What users write on a pod template.
const (
	// BudgetLabel names the budget that the pods draw on.
	BudgetLabel = "poolbudget.io/budget"
	// PoolsAnnotation holds a YAML list of pools. The empty list says that labelled pods have none.
	PoolsAnnotation = "poolbudget.io/pools"
	// MaxPodsAnnotation raises the workload's peak to this many pods.
	MaxPodsAnnotation = "poolbudget.io/max-pods"
	// GuaranteedReplicasAnnotation raises the replicas that a budget with autoscaling Shared guarantees.
	GuaranteedReplicasAnnotation = "poolbudget.io/guaranteed-replicas"
	// PoolerAnnotation marks the pods as those of the budget's pooler of this name.
	PoolerAnnotation = "poolbudget.io/pooler"
)

// What the operator writes on a pod.
const (
	// SchedulingGate holds a pod until its connections are free.
	SchedulingGate = "poolbudget.io/connections"
	// ClaimAnnotation names the PoolClaim that gave the pod its label and declaration.
	ClaimAnnotation = "poolbudget.io/claim"
	// GrantAnnotation holds a Grant as JSON.
	GrantAnnotation = "poolbudget.io/grant"
	// LeaderAnnotation is written on gated pods by a new leader, which voids any
	// patch that the old one has under way.
	LeaderAnnotation = "poolbudget.io/leader"
	// EvictedAnnotation is written on a pod that the operator is about to delete,
	// because only gated pods keep its disruption budget from allowing an eviction.
	EvictedAnnotation = "poolbudget.io/evicted"
	// SyncAnnotation is changed on a pooler's pod to make its kubelet update the
	// mounted ConfigMap now, and not a minute later.
	SyncAnnotation = "poolbudget.io/sync"
)

// RaisedAnnotation is written on a claim by "kubectl poolbudget raise", and holds what an undo takes it back to.
const RaisedAnnotation = "poolbudget.io/raised"

// SizeAnnotation is the pod annotation that holds the size of the pool at this
// index of the pools annotation. Containers read it through the downward API.
func SizeAnnotation(pool int) string { return "poolbudget.io/size-" + strconv.Itoa(pool) }

// Grant records the connections that one pod may open.
// +kubebuilder:object:generate=false
type Grant struct {
	// Pod is the pod's UID. No client knows it when it creates a pod, so a
	// copied or forged grant does not match.
	Pod string `json:"pod"`
	// Connections is the cost in each account: "BUDGET" for the server,
	// "BUDGET/reserve/NAME" for a named reserve, and "BUDGET/pooler/NAME" for a
	// pooler's client slots.
	Connections map[string]int `json:"connections"`
	// Wanted is what they would add up to, had the operator not started the pod
	// small or shrunk the one that it replaces. It is absent otherwise.
	Wanted int `json:"wanted,omitempty"`
	// Borrowed is the part of a pooler pod's connections that it gives back when
	// another pod needs them. It is absent if there is none.
	Borrowed int `json:"borrowed,omitempty"`
}
