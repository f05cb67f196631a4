package v1alpha1

// Connection says how the operator reaches the server.
type Connection struct {
	// secretRef names the Secret key that holds a PostgreSQL connection string.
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
	// idleInTransactionTimeout is set as each limited role's
	// idle_in_transaction_session_timeout. Default 1m.
	// +optional
	// +kubebuilder:default="1m"
	IdleInTransactionTimeout *Duration `json:"idleInTransactionTimeout,omitempty"`
}

// Observation is what the operator has seen of the server and its poolers.
type Observation struct {
	// server holds the server's own limits, as last read through spec.connection.
	// +optional
	Server *ObservedServer `json:"server,omitempty"`
}

// ObservedServer holds the server's own limits.
type ObservedServer struct {
	// maxConnections is its max_connections.
	MaxConnections int64 `json:"maxConnections"`
	// reserved is the sum of its reserve settings, a provider's included.
	Reserved int64 `json:"reserved"`
}
