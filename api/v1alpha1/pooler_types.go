package v1alpha1

import "k8s.io/apimachinery/pkg/types"

// The reasons of PoolersInSync.
const (
	// ReasonInSync: every pooler pod runs with its limits, as far as they can be checked.
	ReasonInSync = "InSync"
	// ReasonApplying: new limits are on their way to the pods.
	ReasonApplying = "Applying"
	// ReasonNamespaceNotAllowed: the operator may not use the pooler's namespace.
	ReasonNamespaceNotAllowed = "NamespaceNotAllowed"
	// ReasonConfigMapNotOwned: the ConfigMap exists, and was not created for this pooler.
	ReasonConfigMapNotOwned = "ConfigMapNotOwned"
	// ReasonWriteFailed: the API server refused a write to the ConfigMap or to a pod.
	ReasonWriteFailed = "WriteFailed"
	// ReasonConsoleUnreachable: a pod's console cannot be used.
	ReasonConsoleUnreachable = "ConsoleUnreachable"
	// ReasonVersionTooOld: a pod runs a PgBouncer that has no limits for each user.
	ReasonVersionTooOld = "VersionTooOld"
	// ReasonVersionDiffers: a pod runs another version than the declared one.
	ReasonVersionDiffers = "VersionDiffers"
	// ReasonIncludeMissing: a pod does not load the [users] file.
	ReasonIncludeMissing = "IncludeMissing"
	// ReasonLimitDiffers: a pod lets a user open more connections than were counted.
	ReasonLimitDiffers = "LimitDiffers"
	// ReasonUndeclaredDatabase: a user connects to more databases than were declared.
	ReasonUndeclaredDatabase = "UndeclaredDatabase"
	// ReasonUnlistedUser: a user who is not listed holds server connections.
	ReasonUnlistedUser = "UnlistedUser"
	// ReasonNoWorkload: no workload runs the pooler, so its connections are not counted.
	ReasonNoWorkload = "NoWorkload"
	// ReasonClientLimitTooLow: a pod's max_client_conn is below maxClientConnections.
	ReasonClientLimitTooLow = "ClientLimitTooLow"
)

// The listen_port of PgBouncer by default, and in CloudNativePG.
const (
	DefaultPoolerPort = 6432
	CloudNativePGPort = 5432
)

// MaxCountedPods is the most pods that PoolerStatus lists.
const MaxCountedPods = 100

// Pooler is a PgBouncer in front of the server. Its pod template carries the
// budget label and the annotation poolbudget.io/pooler with its name.
//
// +kubebuilder:validation:XValidation:rule="!has(self.configMap) || (has(self.version) && has(self.consoleSecretRef))",message="configMap needs version and consoleSecretRef: new limits are loaded and checked through the console"
// +kubebuilder:validation:XValidation:rule="!(has(self.configMap) && has(self.poolerRef))",message="configMap cannot go with poolerRef: a CloudNativePG Pooler includes no file"
// +kubebuilder:validation:XValidation:rule="has(self.configMap) || self.users.all(u, !has(u.min))",message="min and max need configMap: without it the pooler is only counted, so give each user its fixed size"
// +kubebuilder:validation:XValidation:rule="has(self.poolerRef) ? self.users.all(u, !has(u.size)) : self.users.all(u, has(u.size) || has(u.min))",message="each user needs size, or min and max; with poolerRef it takes neither, since the Pooler's default_pool_size counts"
// +kubebuilder:validation:XValidation:rule="has(self.poolerRef) || has(self.maxClientConnections)",message="maxClientConnections is required: it is each pod's max_client_conn"
// +kubebuilder:validation:XValidation:rule="!has(self.consoleTLS) || has(self.consoleSecretRef)",message="consoleTLS needs consoleSecretRef"
// +kubebuilder:validation:XValidation:rule="has(self.configMap) || self.users.all(u, !has(u.idleTransactionTimeout) && !has(u.queryTimeout) && !has(u.clientIdleTimeout) && !has(u.transactionTimeout))",message="a user's timeouts need configMap: without it nothing is written"
// +kubebuilder:validation:XValidation:rule="!has(self.poolerRef) || self.users.all(u, !has(u.poolMode))",message="poolMode cannot go with poolerRef: the Pooler's own counts"
type Pooler struct {
	// name is what the pooler annotation and a pool's via field say.
	// +required
	Name Name `json:"name"`

	// namespace holds the pooler's pods, its ConfigMap and its Secret.
	// +required
	Namespace Name `json:"namespace"`

	// version is PgBouncer's major and minor version, such as "1.24". It decides
	// which keys are written, and is checked against the console.
	// +optional
	// +kubebuilder:validation:MaxLength=16
	// +kubebuilder:validation:Pattern=`^[0-9]{1,3}\.[0-9]{1,3}(\.[0-9]{1,3})?$`
	Version string `json:"version,omitempty"`

	// configMap names the ConfigMap that the operator creates and keeps the
	// [users] file in. When absent, the pooler is only counted, at fixed sizes.
	// +optional
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	ConfigMap string `json:"configMap,omitempty"`

	// consoleSecretRef names the Secret with the keys username and password of
	// one of PgBouncer's admin_users. When absent, the console is not read.
	// +optional
	ConsoleSecretRef *LocalReference `json:"consoleSecretRef,omitempty"`

	// port is PgBouncer's listen_port, where the console is reached on each pod.
	// Default 6432, and 5432 with poolerRef.
	// +optional
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=65535
	Port int32 `json:"port,omitempty"`

	// consoleTLS requires TLS to the console and checks each pod's certificate
	// against the key ca.crt of the console Secret. When absent, TLS is used where
	// the pod offers it, unchecked, and the password is never sent as clear text.
	// +optional
	ConsoleTLS *ConsoleTLS `json:"consoleTLS,omitempty"`

	// poolerRef names a CloudNativePG Pooler, which is then counted from its own
	// instances and default_pool_size.
	// +optional
	PoolerRef *LocalReference `json:"poolerRef,omitempty"`

	// maxClientConnections is each pod's max_client_conn. With poolerRef it may
	// be absent, and is then read from the Pooler.
	// +optional
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=1000000
	MaxClientConnections int32 `json:"maxClientConnections,omitempty"`

	// overhead is each pod's connections outside the users' pools, such as
	// auth_user's. Default 0. With poolerRef it is at least the auth user's pool.
	// +optional
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=10000
	Overhead int32 `json:"overhead,omitempty"`

	// users are the roles that connect through the pooler.
	// +required
	// +listType=map
	// +listMapKey=name
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=200
	Users []PoolerUser `json:"users"`
}

// ConsoleTLS says how a pooler pod's certificate is checked.
type ConsoleTLS struct {
	// serverName is the name that the certificate must carry, such as the Service's.
	// +required
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	ServerName string `json:"serverName"`
}

// LocalReference names an object in the pooler's namespace.
type LocalReference struct {
	// name is the object's name.
	// +required
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	Name string `json:"name"`
}

// PoolerUser is one role's pool in a pooler. Sizes are for each pooler pod and database.
//
// +kubebuilder:validation:XValidation:rule="has(self.min) == has(self.max) && !(has(self.size) && has(self.min))",message="give min and max together, or size alone"
// +kubebuilder:validation:XValidation:rule="!has(self.min) || !has(self.max) || self.min <= self.max",message="min must not be above max"
type PoolerUser struct {
	// name is the PostgreSQL role.
	// +required
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=63
	Name string `json:"name"`

	// min is the smallest pool that the user may be given.
	// +optional
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=10000
	Min int32 `json:"min,omitempty"`

	// max is the largest pool that the user may be given.
	// +optional
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=10000
	Max int32 `json:"max,omitempty"`

	// size is a fixed pool size, in place of min and max.
	// +optional
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=10000
	Size int32 `json:"size,omitempty"`

	// databases is the number of [databases] entries that the user connects to;
	// it has a pool on each. Default 1.
	// +optional
	// +kubebuilder:default=1
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=1000
	Databases int32 `json:"databases,omitempty"`

	// weight is the user's part of what is left above the floors. Default 1.
	// +optional
	// +kubebuilder:default=1
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=1000
	Weight int32 `json:"weight,omitempty"`

	// poolMode is the user's pool_mode. The operator's line replaces any other
	// [users] line of that name, so a mode for one user belongs here. Without
	// configMap it states what the ini sets. When absent, the database's or the
	// global mode applies, and is read from the console.
	// +optional
	// +kubebuilder:validation:Enum=session;transaction;statement
	PoolMode string `json:"poolMode,omitempty"`

	// idleTransactionTimeout disconnects a client that idles this long inside a
	// transaction, from PgBouncer 1.24. It also ends the lock that some tools hold
	// during a migration. When absent, PgBouncer's own setting applies.
	// +optional
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]{1,5}([.][0-9]{1,3})?(ms|s|m|h)){1,4}$') && duration(self) > duration('0s')",message="must be a positive duration with a unit, such as 500ms, 2s or 15m"
	IdleTransactionTimeout *Duration `json:"idleTransactionTimeout,omitempty"`

	// queryTimeout is the user's query_timeout, from PgBouncer 1.24. When absent, PgBouncer's own applies.
	// +optional
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]{1,5}([.][0-9]{1,3})?(ms|s|m|h)){1,4}$') && duration(self) > duration('0s')",message="must be a positive duration with a unit, such as 500ms, 2s or 15m"
	QueryTimeout *Duration `json:"queryTimeout,omitempty"`

	// clientIdleTimeout is the user's client_idle_timeout, from PgBouncer 1.24. When absent, PgBouncer's own applies.
	// +optional
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]{1,5}([.][0-9]{1,3})?(ms|s|m|h)){1,4}$') && duration(self) > duration('0s')",message="must be a positive duration with a unit, such as 500ms, 2s or 15m"
	ClientIdleTimeout *Duration `json:"clientIdleTimeout,omitempty"`

	// transactionTimeout is the user's transaction_timeout, from PgBouncer 1.25. When absent, PgBouncer's own applies.
	// +optional
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]{1,5}([.][0-9]{1,3})?(ms|s|m|h)){1,4}$') && duration(self) > duration('0s')",message="must be a positive duration with a unit, such as 500ms, 2s or 15m"
	TransactionTimeout *Duration `json:"transactionTimeout,omitempty"`

	// maxClientConnections is the user's max_user_client_connections in each pod, from
	// PgBouncer 1.24. Its clients' pools are sized and admitted against it. When absent,
	// only the pooler's limit counts.
	// +optional
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=1000000
	MaxClientConnections int32 `json:"maxClientConnections,omitempty"`
}

// PoolerStatus shows one pooler's client slots and its users' shares.
type PoolerStatus struct {
	// name is the pooler's name.
	Name string `json:"name"`

	// clientCapacity is max_client_conn over the pods that stay available in a rollout.
	ClientCapacity int64 `json:"clientCapacity"`
	// clientPlanned is what the pools that connect through it hold at their peaks.
	ClientPlanned int64 `json:"clientPlanned"`
	// clientHeld is what their live pods may open now.
	ClientHeld int64 `json:"clientHeld"`

	// shares are the planned limits, as far as there is room for them now.
	// +optional
	// +listType=atomic
	Shares []Share `json:"shares,omitempty"`

	// currentShares are the limits in its ConfigMap, while those differ from shares.
	// They follow demand within seconds, and are written here less often.
	// +optional
	// +listType=atomic
	CurrentShares []Share `json:"currentShares,omitempty"`

	// sessionUsers are those that its consoles show in session mode, and whose spec states no mode.
	// +optional
	// +listType=atomic
	SessionUsers []string `json:"sessionUsers,omitempty"`

	// pods are those of a pooler that is only counted, up to 100.
	// +optional
	// +listType=atomic
	Pods []CountedPod `json:"pods,omitempty"`
}

// CountedPod is a pod of a pooler whose limits the operator does not write.
type CountedPod struct {
	// name is the pod's name.
	Name string `json:"name"`
	// uid is the pod's UID.
	UID types.UID `json:"uid"`
	// connections is the most that its limits have allowed, or less once its console has shown that.
	Connections int64 `json:"connections"`
}

// Share is one user's limit in each pooler pod.
type Share struct {
	// user is the PostgreSQL role.
	User string `json:"user"`
	// size is its pool_size.
	Size int64 `json:"size"`
	// databases is its number of pools; max_user_connections is size × databases.
	Databases int64 `json:"databases"`
}
