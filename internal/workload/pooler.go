package workload

import (
	"cmp"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// PoolerKindName is the kind of CloudNativePG's Pooler.
const PoolerKindName = "Pooler"

type cnpgPooler struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		Instances          *int32                    `json:"instances"`
		Template           corev1.PodTemplateSpec    `json:"template"`
		DeploymentStrategy appsv1.DeploymentStrategy `json:"deploymentStrategy"`
		PgBouncer          struct {
			PoolMode   string            `json:"poolMode"`
			Parameters map[string]string `json:"parameters"`
		} `json:"pgbouncer"`
	} `json:"spec"`
}

// PoolerLimits are the limits that a pooler states for each of its pods.
type PoolerLimits struct {
	// PoolSize is default_pool_size plus reserve_pool_size; 0 is no limit.
	PoolSize int `json:"poolSize"`
	// MaxUserConnections is max_user_connections; 0 is no limit.
	MaxUserConnections int `json:"maxUserConnections"`
	// MaxDatabaseConnections is max_db_connections; 0 is no limit.
	MaxDatabaseConnections int `json:"maxDatabaseConnections"`
	// MaxClientConnections is max_client_conn.
	MaxClientConnections int `json:"maxClientConnections"`
	// Session is set in session mode.
	Session bool `json:"session"`
}

// ReadPoolerLimits takes PgBouncer's pool_mode and its other settings, of which any may be absent.
func ReadPoolerLimits(mode string, settings map[string]string) PoolerLimits {
	// What is not a number reads as 0, no limit, which no budget admits.
	number := func(name, pgbouncerDefault string) int {
		value, _ := strconv.ParseInt(strings.TrimSpace(cmp.Or(settings[name], pgbouncerDefault)), 10, 32)
		return max(0, int(value))
	}
	limits := PoolerLimits{
		PoolSize:               number("default_pool_size", "20"),
		MaxUserConnections:     number("max_user_connections", "0"),
		MaxDatabaseConnections: number("max_db_connections", "0"),
		MaxClientConnections:   number("max_client_conn", "100"),
		Session:                cmp.Or(mode, "session") == "session",
	}
	if limits.PoolSize > 0 {
		limits.PoolSize += number("reserve_pool_size", "0")
	}
	return limits
}

func (l *PoolerLimits) equal(other *PoolerLimits) bool {
	return l == other || l != nil && other != nil && *l == *other
}

// +kubebuilder:rbac:groups=postgresql.cnpg.io,resources=poolers,verbs=list;watch
// +kubebuilder:rbac:groups=apiextensions.k8s.io,resources=customresourcedefinitions,verbs=list;watch,resourceNames=poolers.postgresql.cnpg.io

var _ = register(Kind{
	Name:          PoolerKindName,
	Resource:      schema.GroupVersionResource{Group: "postgresql.cnpg.io", Version: "v1", Resource: "poolers"},
	Custom:        true,
	Runs:          "Deployment",
	ReplicasField: "instances",
	Scalable:      true,
	reader: reads(func(pooler *cnpgPooler, into *Object) *corev1.PodTemplateSpec {
		into.Pooler = new(ReadPoolerLimits(pooler.Spec.PgBouncer.PoolMode, pooler.Spec.PgBouncer.Parameters))
		into.Scale = deploymentScale(countOr(pooler.Spec.Instances, 1), pooler.Spec.DeploymentStrategy)
		into.Selector = "cnpg.io/poolerName=" + pooler.Name
		return &pooler.Spec.Template
	}),
})
