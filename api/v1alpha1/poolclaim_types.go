package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// PoolClaim declares the pools of the pods that it selects, in place of the
// label and annotations on their templates. It applies to new pods.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Budget",type=string,JSONPath=`.spec.budget`
// +kubebuilder:printcolumn:name="Size",type=integer,JSONPath=`.status.workloads[0].pools[0].size`,description="What new pods get, in the first pool of the first workload"
// +kubebuilder:printcolumn:name="Pods",type=integer,JSONPath=`.status.pods`
// +kubebuilder:printcolumn:name="Held",type=integer,JSONPath=`.status.held`
// +kubebuilder:printcolumn:name="Waiting",type=integer,JSONPath=`.status.waitingPods`,priority=1
// +kubebuilder:printcolumn:name="Mode",type=string,JSONPath=`.status.mode`,priority=1
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type PoolClaim struct {
	metav1.TypeMeta `json:",inline"`
	// metadata is the standard object metadata.
	// +optional
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// spec selects pods, and declares their pools.
	// +required
	Spec PoolClaimSpec `json:"spec"`

	// status is what the selected workloads have of the budget.
	// +optional
	// +kubebuilder:default={observedGeneration:-1}
	Status PoolClaimStatus `json:"status,omitzero"`
}

// PoolClaimList is a list of claims.
//
// +kubebuilder:object:root=true
type PoolClaimList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []PoolClaim `json:"items"`
}

// PoolClaimSpec selects pods, and declares their pools.
//
// +kubebuilder:validation:XValidation:rule="has(self.pools) || has(self.pooler)",message="is missing; declare each pool, as in [{driver: hikari, min: 4, max: 15}] or [{size: 5}]",fieldPath=".pools",reason="FieldValueRequired"
// +kubebuilder:validation:XValidation:rule="!has(self.pools) || !has(self.pooler)",message="cannot go together with pools: a pooler's pools are its users in the budget; put any further connections in the pooler's overhead",fieldPath=".pooler"
type PoolClaimSpec struct {
	// budget names the DatabaseBudget to draw on.
	// +required
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$`
	Budget string `json:"budget"`

	// selector selects pods in the claim's namespace, and the workloads whose
	// pod templates have those labels. It must require at least one label.
	// +required
	// +kubebuilder:validation:XValidation:rule="has(self.matchLabels) && size(self.matchLabels) > 0 || has(self.matchExpressions) && size(self.matchExpressions) > 0",message="would select every pod; require a label, as in {matchLabels: {app: api}}"
	Selector metav1.LabelSelector `json:"selector"`

	// pools are each pod's, as in the annotation poolbudget.io/pools. The empty
	// list says that the pods have none, whatever their label.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=32
	Pools []Pool `json:"pools,omitzero"`

	// pooler, in place of pools, marks the pods as those of the budget's pooler of this name.
	// +optional
	Pooler Name `json:"pooler,omitempty"`

	// maxPods raises each selected workload's peak to this many pods. When
	// absent, an owner of an unknown kind has no planned pods.
	// +optional
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=1000000
	MaxPods int32 `json:"maxPods,omitempty"`

	// guaranteedReplicas raises the replicas that a budget with autoscaling
	// Shared guarantees. When absent, the workload's own annotation applies.
	// +optional
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=1000000
	GuaranteedReplicas int32 `json:"guaranteedReplicas,omitempty"`
}

// Pool is one connection pool of a pod.
//
// +kubebuilder:validation:XValidation:rule="!has(self.size) || !has(self.min) && !has(self.max)",message="cannot be combined with min or max; give either size, or min and max",fieldPath=".size"
// +kubebuilder:validation:XValidation:rule="has(self.size) || has(self.min) && has(self.max)",message="give the pool a fixed size, or a range with min and max"
// +kubebuilder:validation:XValidation:rule="!has(self.min) || !has(self.max) || self.min <= self.max",message="is above max; lower min or raise max",fieldPath=".min"
// +kubebuilder:validation:XValidation:rule="!has(self.reserve) || !has(self.via)",message="cannot be combined with via, since a reserve holds direct connections; remove one of them",fieldPath=".reserve"
// +kubebuilder:validation:XValidation:rule="!has(self.via) || has(self.user)",message="is missing, and via needs it; name the pooler's user that the pool logs in as",fieldPath=".user",reason="FieldValueRequired"
type Pool struct {
	// driver names a preset that knows the variables to set, such as hikari.
	// +optional
	// +kubebuilder:validation:MaxLength=63
	Driver string `json:"driver,omitempty"`
	// min is the least size that the pool may be given.
	// +optional
	Min Count `json:"min,omitempty"`
	// max is the largest.
	// +optional
	Max Count `json:"max,omitempty"`
	// size, in place of min and max, is a fixed size. With no driver or env it is only counted.
	// +optional
	Size Count `json:"size,omitempty"`

	// env holds variables to set, such as {DB_POOL: $(SIZE)}.
	// +optional
	// +kubebuilder:validation:MaxProperties=32
	Env map[string]string `json:"env,omitempty"`
	// variable holds the connection string, for a driver that is sized through it. Default DATABASE_URL.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	Variable string `json:"variable,omitempty"`
	// separator joins a setting to that string. When absent, it is read from the pod.
	// +optional
	// +kubebuilder:validation:MaxLength=1
	Separator string `json:"separator,omitempty"`
	// container is the only one to inject into. When absent, every container gets the variables.
	// +optional
	Container Name `json:"container,omitempty"`

	// processes is the number of copies of the pool in a pod. Default 1, or 2 with the driver grafana.
	// +optional
	Processes Count `json:"processes,omitempty"`
	// overflow is what each copy may open beyond its size.
	// +optional
	// +kubebuilder:validation:Minimum=0
	Overflow int32 `json:"overflow,omitempty"`
	// overhead is each pod's direct connections outside the pool, such as a listener.
	// +optional
	// +kubebuilder:validation:Minimum=0
	Overhead int32 `json:"overhead,omitempty"`
	// weight is the pool's part of what is left above the floors. Default 1.
	// +optional
	Weight Count `json:"weight,omitempty"`

	// budget names another budget than the claim's, for a second server.
	// +optional
	// +kubebuilder:validation:MaxLength=63
	Budget string `json:"budget,omitempty"`
	// reserve names a reserve to draw on, outside the plan.
	// +optional
	Reserve Name `json:"reserve,omitempty"`
	// user is the PostgreSQL role.
	// +optional
	// +kubebuilder:validation:MaxLength=63
	User string `json:"user,omitempty"`
	// via names the pooler that the pool connects through.
	// +optional
	Via Name `json:"via,omitempty"`

	// load raises the floor to what the workload's traffic keeps busy.
	// +optional
	Load *PoolLoad `json:"load,omitempty"`
	// nested raises the floor to where the pool cannot deadlock.
	// +optional
	Nested *PoolNesting `json:"nested,omitempty"`
}

// Count is a whole number from 1.
// +kubebuilder:validation:Minimum=1
// +kubebuilder:validation:Maximum=1000000
type Count = int32

// PoolLoad is a whole workload's traffic at its ceiling.
type PoolLoad struct {
	// requestsPerSecond is the rate of the requests that take a connection.
	// +required
	RequestsPerSecond float64 `json:"requestsPerSecond"`
	// holdTime is how long each holds it, such as 20ms.
	// +required
	// +kubebuilder:validation:MaxLength=32
	HoldTime string `json:"holdTime"`
}

// PoolNesting describes threads that hold several connections at once.
type PoolNesting struct {
	// threads is their number in one process.
	// +required
	Threads Count `json:"threads"`
	// connectionsPerThread is the most that one holds at once.
	// +required
	ConnectionsPerThread Count `json:"connectionsPerThread"`
}
