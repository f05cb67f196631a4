package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// DatabaseBudget divides one PostgreSQL server's connections among the
// workloads that name it, in a PoolClaim or in their label poolbudget.io/budget.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,shortName=dbb
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Capacity",type=integer,JSONPath=`.status.capacity`
// +kubebuilder:printcolumn:name="Planned",type=integer,JSONPath=`.status.planned`
// +kubebuilder:printcolumn:name="Held",type=integer,JSONPath=`.status.held`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
// +kubebuilder:printcolumn:name="Mode",type=string,JSONPath=`.spec.mode`,priority=1
// +kubebuilder:printcolumn:name="Autoscaling",type=string,JSONPath=`.spec.autoscaling`,priority=1
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:validation:XValidation:rule="size(self.metadata.name) <= 63",message="metadata.name must be at most 63 characters, since workloads name it in a label"
type DatabaseBudget struct {
	metav1.TypeMeta `json:",inline"`
	// metadata is the standard object metadata.
	// +optional
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// spec describes the server and who may draw on it.
	// +required
	Spec DatabaseBudgetSpec `json:"spec"`

	// status holds the plan, the guarantees and the conditions.
	// +optional
	// +kubebuilder:default={observedGeneration:-1}
	Status DatabaseBudgetStatus `json:"status,omitzero"`
}

// DatabaseBudgetList is a list of budgets.
//
// +kubebuilder:object:root=true
type DatabaseBudgetList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []DatabaseBudget `json:"items"`
}

// DatabaseBudgetSpec describes a server and who may draw on it.
//
// +kubebuilder:validation:XValidation:rule="self.maxConnections > self.reserves.superuser + self.reserves.reserved + (has(self.reserves.named) ? self.reserves.named.map(r, r.connections).sum() : 0) + (has(self.connection) ? 1 : 0)",message="the reserves leave no capacity: superuser + reserved + the named reserves (+ 1 for spec.connection) must be below maxConnections",fieldPath=".reserves"
// +kubebuilder:validation:XValidation:rule="!has(self.roleLimits) || has(self.connection)",message="roleLimits needs spec.connection",fieldPath=".roleLimits"
type DatabaseBudgetSpec struct {
	// maxConnections is the server's max_connections.
	// +required
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=262143
	MaxConnections int32 `json:"maxConnections"`

	// namespaceSelector selects the namespaces whose workloads may draw on this
	// budget. The empty selector {} selects every namespace.
	// +required
	NamespaceSelector metav1.LabelSelector `json:"namespaceSelector"`

	// reserves are the connections that the plan leaves alone. When absent, 3
	// are kept for superusers.
	// +optional
	// +kubebuilder:default={}
	Reserves Reserves `json:"reserves,omitzero"`

	// mode says how far the operator goes. Enforce, the default, sizes pools,
	// rejects changes that cannot fit and holds pods until their connections are
	// free. Warn sizes pools, but never blocks or evicts. Observe only reports.
	// +optional
	// +kubebuilder:default=Enforce
	Mode Mode `json:"mode,omitempty"`

	// autoscaling says what an autoscaled workload is guaranteed. With Reserved,
	// the default, that is its maximum, so all maximums must fit at once. With
	// Shared it is its minimum, and each step above that passes as far as there
	// is room at that moment.
	// +optional
	// +kubebuilder:default=Reserved
	Autoscaling AutoscalingPolicy `json:"autoscaling,omitempty"`

	// resize says when a running pod is evicted so that its replacement gets the
	// planned size. WhenNeeded, the default, does so while a workload's guarantee
	// lacks room, and to grow back the pods that it made small for that. Always does so until every pod runs at its planned
	// size. Never leaves it to the next rollout.
	// +optional
	// +kubebuilder:default=WhenNeeded
	Resize ResizePolicy `json:"resize,omitempty"`

	// quotas cap what groups of namespaces may plan on together. A workload
	// counts against every quota that selects its namespace. When absent, only
	// the capacity applies.
	// +optional
	// +listType=map
	// +listMapKey=name
	// +kubebuilder:validation:MaxItems=32
	Quotas []Quota `json:"quotas,omitempty"`

	// server describes the machine. Pools then stop growing once the workloads
	// at their ceilings hold cores × 2 + spindles connections. When absent,
	// pools grow until the capacity is used.
	// +optional
	Server *Server `json:"server,omitempty"`

	// timeouts are injected into the pools whose driver can take them. When
	// absent, drivers keep their own.
	// +optional
	Timeouts *Timeouts `json:"timeouts,omitempty"`

	// connection lets the operator watch the server through one connection,
	// which is taken off the capacity. When absent, the declarations are trusted.
	// +optional
	Connection *Connection `json:"connection,omitempty"`

	// roleLimits keeps the CONNECTION LIMIT of each role that it lists at what
	// that role's workloads may hold. When absent, the operator limits no role.
	// +optional
	RoleLimits *RoleLimits `json:"roleLimits,omitempty"`

	// poolers are the PgBouncers in front of this server.
	// +optional
	// +listType=map
	// +listMapKey=name
	// +kubebuilder:validation:MaxItems=8
	Poolers []Pooler `json:"poolers,omitempty"`
}

// Mode says how far the operator goes.
// +kubebuilder:validation:Enum=Enforce;Warn;Observe
type Mode string

// The modes.
const (
	ModeEnforce Mode = "Enforce"
	ModeWarn    Mode = "Warn"
	ModeObserve Mode = "Observe"
)

// AutoscalingPolicy says what an autoscaled workload is guaranteed.
// +kubebuilder:validation:Enum=Reserved;Shared
type AutoscalingPolicy string

// The autoscaling policies.
const (
	AutoscalingReserved AutoscalingPolicy = "Reserved"
	AutoscalingShared   AutoscalingPolicy = "Shared"
)

// ResizePolicy says when running pods are evicted to change their size.
// +kubebuilder:validation:Enum=WhenNeeded;Always;Never
type ResizePolicy string

// The resize policies.
const (
	ResizeWhenNeeded ResizePolicy = "WhenNeeded"
	ResizeAlways     ResizePolicy = "Always"
	ResizeNever      ResizePolicy = "Never"
)

// DefaultSuperuserReserve is PostgreSQL's default superuser_reserved_connections.
const DefaultSuperuserReserve = 3

// Reserves are the connections that the plan leaves alone.
type Reserves struct {
	// superuser is the server's superuser_reserved_connections. Default 3.
	// +optional
	// +kubebuilder:default=3
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=262143
	Superuser *int32 `json:"superuser,omitempty"`

	// reserved is the server's reserved_connections plus whatever a provider
	// keeps for itself. Default 0.
	// +optional
	// +kubebuilder:default=0
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=262143
	Reserved int32 `json:"reserved,omitempty"`

	// named sets connections aside for people, tools and the pools that say
	// reserve: NAME, whose pods queue inside it.
	// +optional
	// +listType=map
	// +listMapKey=name
	// +kubebuilder:validation:MaxItems=32
	Named []NamedReserve `json:"named,omitempty"`
}

// NamedReserve is a number of connections set aside under a name.
type NamedReserve struct {
	// name is what a pool's reserve field says to draw on it.
	// +required
	Name Name `json:"name"`

	// connections is the size of the reserve.
	// +required
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=262143
	Connections int32 `json:"connections"`

	// namespaceSelector selects the namespaces whose pods may draw on the reserve.
	// When absent, every namespace that the budget allows may.
	// +optional
	NamespaceSelector *metav1.LabelSelector `json:"namespaceSelector,omitempty"`
}

// Name is a DNS label: lower-case letters, digits and dashes.
// +kubebuilder:validation:MaxLength=63
// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
type Name = string

// Quota caps what a group of namespaces may plan on.
type Quota struct {
	// name identifies the quota in messages.
	// +required
	Name Name `json:"name"`

	// namespaceSelector selects the namespaces that share the quota. The empty
	// selector {} selects every namespace.
	// +required
	NamespaceSelector metav1.LabelSelector `json:"namespaceSelector"`

	// max is the most connections that their workloads may plan on together.
	// +required
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=262143
	Max int32 `json:"max"`
}

// Server describes the machine that PostgreSQL runs on.
type Server struct {
	// cores is the number of physical cores.
	// +required
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=4096
	Cores int32 `json:"cores"`

	// spindles is the number of disks that a query can wait on; 0, the default,
	// when the working set is cached or on SSDs.
	// +optional
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=4096
	Spindles int32 `json:"spindles,omitempty"`
}

// UsefulConnections is the number of busy connections past which the server gets no faster.
func (s Server) UsefulConnections() int { return int(s.Cores)*2 + int(s.Spindles) }

// Timeouts are the limits that pools should keep to.
//
// +kubebuilder:validation:XValidation:rule="!has(self.acquire) || !has(self.request) || duration(self.acquire) < duration(self.request)",message="acquire must be below request, or callers give up before the pool reports that it is exhausted",fieldPath=".acquire"
type Timeouts struct {
	// acquire is how long a request waits for a pooled connection, such as 2s.
	// +optional
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]{1,5}([.][0-9]{1,3})?(ms|s|m|h)){1,4}$') && duration(self) > duration('0s')",message="must be a positive duration with a unit, such as 500ms, 2s or 15m"
	Acquire *Duration `json:"acquire,omitempty"`

	// request is how long callers wait for a whole request, such as 30s.
	// +optional
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]{1,5}([.][0-9]{1,3})?(ms|s|m|h)){1,4}$') && duration(self) > duration('0s')",message="must be a positive duration with a unit, such as 500ms, 2s or 15m"
	Request *Duration `json:"request,omitempty"`

	// networkIdle is how long the network keeps an idle connection, such as 15m.
	// Lifetimes and keepalives are set safely below it.
	// +optional
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]{1,5}([.][0-9]{1,3})?(ms|s|m|h)){1,4}$') && duration(self) > duration('0s')",message="must be a positive duration with a unit, such as 500ms, 2s or 15m"
	NetworkIdle *Duration `json:"networkIdle,omitempty"`

	// leakDetection is how long a connection may be borrowed before the pool logs
	// it, such as 20s.
	// +optional
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]{1,5}([.][0-9]{1,3})?(ms|s|m|h)){1,4}$') && duration(self) > duration('0s')",message="must be a positive duration with a unit, such as 500ms, 2s or 15m"
	LeakDetection *Duration `json:"leakDetection,omitempty"`
}

// Duration is a positive time such as 500ms, 2s or 1h30m.
// controller-gen drops the markers of this alias, so each field of a spec repeats
// the rule: one stored value that does not decode would hide every budget.
type Duration = metav1.Duration
