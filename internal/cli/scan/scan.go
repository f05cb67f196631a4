// Package scan finds likely PostgreSQL clients among workloads that have not
// joined a budget, and says what it read, assumed and could not see.
package scan

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/demand"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// Server is what the user said of the server that a scan is for.
type Server struct {
	Budget         string
	MaxConnections int32
	// Assumed is set when MaxConnections is PostgreSQL's default and not the user's word.
	Assumed bool
	// Host leaves out the clients that name a server without this text.
	Host string
}

// Capacity is what a budget with the default reserves would have.
func (s Server) Capacity() int64 {
	return int64(demand.DeclaredSlots(&v1alpha1.DatabaseBudgetSpec{MaxConnections: s.MaxConnections}))
}

// Workload is what a scan needs to know of a workload.
type Workload struct {
	workload.Ref
	PeakPods int64 `json:"peakPods"`
	// Derivation says where PeakPods comes from.
	Derivation string                  `json:"derivation"`
	Peak       workload.Peak           `json:"-"`
	Template   *corev1.PodTemplateSpec `json:"-"`
}

// Client is a workload that seems to connect to PostgreSQL.
type Client struct {
	Workload
	Evidence string `json:"evidence"`
	// Host is the server that it names; empty if that is hidden or kept in a Secret.
	Host  string `json:"host,omitempty"`
	Pools []Pool `json:"pools"`
	// Connections is the most that its pools of known size open at its peak.
	Connections int64 `json:"connections"`
	// Unseen lists where a size could be set without scan seeing it.
	Unseen []string `json:"unseen,omitempty"`
}

// Result is what a scan found.
type Result struct {
	// Workloads is the number that were looked at.
	Workloads int      `json:"workloads"`
	Clients   []Client `json:"clients"`
	// Connections is the clients' total. Pools of unknown size come on top.
	Connections  int64 `json:"connections"`
	UnknownPools int   `json:"unknownPools"`
	// ProposedFloor is their total at the proposed minimums.
	ProposedFloor int64 `json:"proposedFloor"`
	// Ways are set where the peaks do not fit.
	demand.Ways
	// Opaque workloads show no sign of a database, but take variables from a place that cannot be seen.
	Opaque []string `json:"opaque,omitempty"`
	// Adopted workloads already name a budget, and are left out.
	Adopted []string `json:"adopted,omitempty"`
	// Poolers are PgBouncers, which a budget counts in another way.
	Poolers []string `json:"poolers,omitempty"`
}

// Scan looks through the workloads.
func Scan(workloads []Workload, lookup Lookup, server Server) Result {
	result := Result{Workloads: len(workloads), Clients: []Client{}}
	for _, w := range workloads {
		client, opaque := inspect(w, lookup)
		switch {
		case w.Template.Labels[v1alpha1.BudgetLabel] != "":
			result.Adopted = append(result.Adopted, w.String())
		case isPgBouncer(w.Template.Spec):
			result.Poolers = append(result.Poolers, w.String())
		case len(client.Pools) == 0 && opaque:
			result.Opaque = append(result.Opaque, w.String())
		case len(client.Pools) > 0 && (client.Host == "" || strings.Contains(client.Host, strings.ToLower(server.Host))):
			result.add(client)
		}
	}
	result.proposeFloors(server.Capacity())
	if max(result.Connections, result.ProposedFloor) > server.Capacity() {
		result.findWays(server)
	}
	return result
}

func (r *Result) add(client Client) {
	r.Clients = append(r.Clients, client)
	r.Connections += client.Connections
	for _, pool := range client.Pools {
		if pool.Basis == Unknown {
			r.UnknownPools++
		}
	}
}

// Hosts returns the servers that the clients name.
func (r Result) Hosts() []string {
	hosts := sets.New[string]()
	for _, client := range r.Clients {
		hosts.Insert(client.Host)
	}
	return sets.List(hosts.Delete(""))
}

func isPgBouncer(pod corev1.PodSpec) bool {
	return len(pod.Containers) > 0 && environment{image: pod.Containers[0].Image}.program() == "pgbouncer"
}

func inspect(w Workload, lookup Lookup) (client Client, opaque bool) {
	client.Workload = w
	pod := w.Template.Spec
	// Other init containers have finished before these open their pools.
	sidecars := slices.DeleteFunc(slices.Clone(pod.InitContainers), func(c corev1.Container) bool { return c.RestartPolicy == nil })
	for _, container := range slices.Concat(pod.Containers, sidecars) {
		env := resolve(container, w.Namespace, lookup)
		evidence := env.evidence()
		if evidence == "" {
			opaque = opaque || len(env.unseen) > 0 && !env.isServer()
			continue
		}
		client.Evidence, client.Host = cmp.Or(client.Evidence, evidence), cmp.Or(client.Host, env.host())
		client.Unseen = slices.Concat(client.Unseen, env.blindSpots(), mountedConfiguration(pod, container))
		for _, pool := range env.pools() {
			pool.Container = container.Name
			client.Pools = append(client.Pools, pool)
			client.Connections += w.PeakPods * pool.Connections()
		}
	}
	slices.Sort(client.Unseen)
	client.Unseen = slices.Compact(client.Unseen)
	return client, opaque
}

func mountedConfiguration(pod corev1.PodSpec, container corev1.Container) []string {
	var files []string
	for _, volume := range pod.Volumes {
		mounted := slices.ContainsFunc(container.VolumeMounts, func(mount corev1.VolumeMount) bool { return mount.Name == volume.Name })
		if mounted && volume.ConfigMap != nil {
			files = append(files, "the files of ConfigMap "+volume.ConfigMap.Name)
		}
	}
	return files
}
