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
	// MaxClientConnections is max_client_conn.
	MaxClientConnections int `json:"maxClientConnections"`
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
		// What is not a number reads as 0, no limit, which no budget admits.
		parameter := func(name, pgbouncerDefault string) int {
			value, _ := strconv.ParseInt(strings.TrimSpace(cmp.Or(pooler.Spec.PgBouncer.Parameters[name], pgbouncerDefault)), 10, 32)
			return max(0, int(value))
		}
		into.Pooler = &PoolerLimits{
			PoolSize:             parameter("default_pool_size", "20"),
			MaxUserConnections:   parameter("max_user_connections", "0"),
			MaxClientConnections: parameter("max_client_conn", "100"),
		}
		if into.Pooler.PoolSize > 0 {
			into.Pooler.PoolSize += parameter("reserve_pool_size", "0")
		}
		into.Scale = deploymentScale(countOr(pooler.Spec.Instances, 1), pooler.Spec.DeploymentStrategy)
		into.Selector = "cnpg.io/poolerName=" + pooler.Name
		return &pooler.Spec.Template
	}),
})
