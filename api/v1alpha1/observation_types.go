package v1alpha1

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Connection says how the operator reaches the server.
type Connection struct {
	// secretRef names the Secret key that holds a PostgreSQL connection string.
	// The same Secret may hold ca.crt, to verify the server, and tls.crt with
	// tls.key, a client certificate.
	// +required
	SecretRef SecretKeyReference `json:"secretRef"`
}

// SecretKeyReference names one key of a Secret.
type SecretKeyReference struct {
	// namespace is the operator's own, or one of the chart's databaseNamespaces.
	// +required
	Namespace Name `json:"namespace"`

	// name is the Secret's name.
	// +required
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	Name string `json:"name"`

	// key is the key within the Secret. Default uri.
	// +optional
	// +kubebuilder:default=uri
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	Key string `json:"key,omitempty"`
}

// RoleLimits makes the server itself hold each role to its grants.
type RoleLimits struct {
	// roles are the roles that may be limited. When absent, no role is newly limited.
	// +optional
	// +listType=map
	// +listMapKey=name
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=200
	Roles []ListedRole `json:"roles,omitempty"`

	// idleInTransactionTimeout is set as each limited role's
	// idle_in_transaction_session_timeout. It also ends the lock that some tools
	// hold during a migration. When absent, each role keeps its own.
	// +optional
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]{1,5}([.][0-9]{1,3})?(ms|s|m|h)){1,4}$') && duration(self) > duration('0s')",message="must be a positive duration with a unit, such as 500ms, 2s or 15m"
	IdleInTransactionTimeout *Duration `json:"idleInTransactionTimeout,omitempty"`
}

// MaxListedRoles is the length of RoleLimits.Roles.
const MaxListedRoles = 200

// ListedRole is a role that may be limited.
type ListedRole struct {
	// name is the PostgreSQL role.
	// +required
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=63
	Name string `json:"name"`

	// namespaceSelector selects the namespaces whose pools and poolers can have
	// the role limited. Write {} for all that the budget allows.
	// +required
	NamespaceSelector metav1.LabelSelector `json:"namespaceSelector"`
}

// The reasons of ServerObserved and UsageWithinGrants.
const (
	// ReasonObserved: the server was read, and its limits are as declared.
	ReasonObserved = "Observed"
	// ReasonLimitsDiffer: the server's limits are not the declared ones.
	ReasonLimitsDiffer = "LimitsDiffer"
	// ReasonMissingPrivilege: the operator's role cannot see other roles' connections.
	ReasonMissingPrivilege = "MissingPrivilege"
	// ReasonUnreachable: the server cannot be read.
	ReasonUnreachable = "Unreachable"
	// ReasonInvalidSecret: the Secret is missing, out of bounds or malformed.
	ReasonInvalidSecret = "InvalidSecret"
	// ReasonRoleLimitFailed: a role's limit cannot be set or given back.
	ReasonRoleLimitFailed = "RoleLimitFailed"
	// ReasonWorkerFailed: the operator's own work on the server or on a pooler has panicked.
	ReasonWorkerFailed = "WorkerFailed"
	// ReasonWithinGrants: nobody holds more than it was granted.
	ReasonWithinGrants = "WithinGrants"
	// ReasonGrantExceeded: a pod or a workload holds more than it was granted.
	ReasonGrantExceeded = "GrantExceeded"
	// ReasonUndeclaredConnections: connections that nobody declared exceed the named reserves.
	ReasonUndeclaredConnections = "UndeclaredConnections"
	// ReasonNotObserved: the server's connections cannot be seen.
	ReasonNotObserved = "NotObserved"
)

// The reasons of the events on a workload's pools. ReasonGrantExceeded is one too.
const (
	// ReasonPoolSaturated: all the connections of a pool stay in use.
	ReasonPoolSaturated = "PoolSaturated"
	// ReasonPoolRecovered: they no longer do.
	ReasonPoolRecovered = "PoolRecovered"
)

// WorkloadAnnotation, on those events, names the workload, so that an event is still found once its pod has gone.
const WorkloadAnnotation = "poolbudget.io/workload"

// EventRepeat is how often those events are sent again while they hold, since events expire.
const EventRepeat = 10 * time.Minute

// The lengths of an Observation's lists.
const (
	// MaxHolders is the most holders shown, of the declared and of the undeclared.
	MaxHolders = 50
	// MaxAdvice is the most pieces of advice shown.
	MaxAdvice = 32
)

// Observation is what the operator has seen of the server and its poolers.
type Observation struct {
	// server holds the server's own limits, as last read through spec.connection.
	// +optional
	Server *ObservedServer `json:"server,omitempty"`

	// usage shows who holds the server's connections. Small changes show within
	// about a minute; the metrics follow every reading. An outage keeps the last figures.
	// +optional
	Usage *Usage `json:"usage,omitempty"`

	// history names the ConfigMap that holds each workload's use of the server
	// over the last two weeks, which "kubectl poolbudget recommend" reads.
	// +optional
	History *HistoryReference `json:"history,omitempty"`

	// advice lists what is worth changing, by code and subject.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=32
	Advice []Advice `json:"advice,omitempty"`

	// limitedRoles are the roles that spec.roleLimits has taken over, with the
	// settings that they get back when it lets them go. Each role's comment on
	// the server holds those too.
	// +optional
	// +listType=atomic
	LimitedRoles []LimitedRole `json:"limitedRoles,omitempty"`
}

// HistoryReference names a ConfigMap.
type HistoryReference struct {
	// namespace is the operator's.
	Namespace string `json:"namespace"`
	// name is the ConfigMap's.
	Name string `json:"name"`
}

// ObservedServer holds the server's own limits.
type ObservedServer struct {
	// maxConnections is its max_connections.
	MaxConnections int64 `json:"maxConnections"`
	// reserved is the sum of its reserve settings, a provider's included.
	Reserved int64 `json:"reserved"`
	// version is PostgreSQL's major version.
	// +optional
	Version int32 `json:"version,omitempty"`
}

// Usage shows who holds the server's client connections. The operator's own,
// parallel workers and WAL senders are not counted.
type Usage struct {
	ConnectionCounts `json:",inline"`

	// undeclared is the part of connections that belongs to no workload of the budget,
	// less what the server's own reserves cover.
	Undeclared int64 `json:"undeclared"`

	// holders are the budget's workloads that hold connections, largest first.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=50
	Holders []Holder `json:"holders,omitempty"`

	// undeclaredHolders are the other clients, largest first.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=50
	UndeclaredHolders []Holder `json:"undeclaredHolders,omitempty"`
}

// ConnectionCounts counts connections by state. The rest are idle.
type ConnectionCounts struct {
	// connections is the number open, in any state.
	Connections int64 `json:"connections"`
	// active is the number that run a statement.
	// +optional
	Active int64 `json:"active,omitempty"`
	// idleInTransaction is the number that wait for their client inside a transaction.
	// +optional
	IdleInTransaction int64 `json:"idleInTransaction,omitempty"`
}

// Holder is a workload that holds connections, or a role where no single workload is known.
type Holder struct {
	// kind is the workload's kind, or Role for a PostgreSQL role.
	Kind string `json:"kind"`
	// namespace is the workload's namespace; absent for a role.
	// +optional
	Namespace string `json:"namespace,omitempty"`
	// name is the workload's or the role's name.
	Name string `json:"name"`

	ConnectionCounts `json:",inline"`

	// granted is what its live pods may open.
	// +optional
	Granted int64 `json:"granted,omitempty"`
	// reserved is the part of a superuser's or a provider's connections that
	// reserves.superuser and reserves.reserved cover.
	// +optional
	Reserved int64 `json:"reserved,omitempty"`
}

// Advice is one thing worth changing.
type Advice struct {
	// code names the rule, such as IdleInTransaction. Codes are stable.
	Code string `json:"code"`
	// subject is the workload, pooler or role concerned; absent for the whole server.
	// +optional
	Subject string `json:"subject,omitempty"`
	// evidence is what was seen. Measured figures are those of the moment that
	// the advice appeared.
	Evidence string `json:"evidence"`
	// fix is what to do.
	Fix string `json:"fix"`
	// since is when the advice appeared.
	Since metav1.Time `json:"since"`
}

// LimitedRole is a role whose CONNECTION LIMIT the operator keeps.
type LimitedRole struct {
	// name is the PostgreSQL role.
	Name string `json:"name"`
	// limit is its CONNECTION LIMIT.
	// +optional
	Limit int64 `json:"limit,omitempty"`
	// listed is set once spec.roleLimits.roles has named it. A role that was
	// limited without that list stays limited until the list is written.
	// +optional
	Listed bool `json:"listed,omitempty"`
	// previousLimit is the CONNECTION LIMIT that it had before; -1 is none.
	PreviousLimit int64 `json:"previousLimit"`
	// keepsOwnTimeout is set while the operator leaves its idle_in_transaction_session_timeout alone.
	// +optional
	KeepsOwnTimeout bool `json:"keepsOwnTimeout,omitempty"`
	// previousIdleInTransactionTimeout is the idle_in_transaction_session_timeout
	// that it had before; absent if it had none of its own, or keeps it.
	// +optional
	PreviousIdleInTransactionTimeout string `json:"previousIdleInTransactionTimeout,omitempty"`
}
