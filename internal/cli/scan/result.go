package scan

import (
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/poolbudget/poolbudget/internal/detect"
)

// Client is a workload that seems to connect to PostgreSQL.
type Client struct {
	Workload
	Evidence string `json:"evidence"`
	// Host is the server that it names; empty if that is hidden or kept in a Secret.
	Host  string `json:"host,omitempty"`
	Pools []Pool `json:"pools"`
	// Connections is the most that it opens on the server at its peak, as far as there are numbers.
	Connections int64 `json:"connections"`
	// Observed is what the server shows of it now.
	Observed int64 `json:"observed,omitempty"`
	// Unseen lists where a pool could be set without scan seeing it.
	Unseen []string `json:"unseen,omitempty"`
	// Sharing names the containers that are not counted, since they only share its variables or files.
	Sharing []string `json:"sharing,omitempty"`
}

// Pool is a client's pool, and its way to the server.
type Pool struct {
	detect.Pool
	// Pooled is set where it goes through a pooler, and Via names that if it was found.
	Pooled bool   `json:"pooled,omitempty"`
	Via    string `json:"via,omitempty"`
	// MaybePooled is set where its host cannot be seen, and there is a pooler.
	MaybePooled bool `json:"maybePooled,omitempty"`
}

// Verdict says how the clients compare with the server's limit.
type Verdict string

// The verdicts.
const (
	Within     Verdict = "Within"
	Over       Verdict = "Over"
	CannotTell Verdict = "CannotTell"
)

// Result is what a scan found.
type Result struct {
	// Workloads is the number that were looked at.
	Workloads int       `json:"workloads"`
	Server    Server    `json:"server"`
	Clients   []Client  `json:"clients"`
	Poolers   []*Pooler `json:"poolers,omitempty"`
	Verdict   Verdict   `json:"verdict"`
	// Connections is the total, as far as there are numbers. ReadConnections is the part that rests on no guess.
	Connections     int64 `json:"connections"`
	ReadConnections int64 `json:"readConnections"`
	UnknownPools    int   `json:"unknownPools"`
	// JoinedConnections is the part of the workloads that are in the budget already.
	JoinedConnections int64 `json:"joinedConnections,omitempty"`
	// OtherConnections is the part that the server shows beyond all that was found.
	OtherConnections int64 `json:"otherConnections,omitempty"`
	// Doubts name what keeps the total from being sure.
	Doubts []string `json:"doubts,omitempty"`

	// NoSign are the workloads that show no sign of a database.
	NoSign []string `json:"noSign,omitempty"`
	// Opaque workloads show none either, but take settings from a place that cannot be seen.
	Opaque []string `json:"opaque,omitempty"`
	// Adopted workloads have joined the budget, and Elsewhere another one.
	Adopted   []string `json:"adopted,omitempty"`
	Elsewhere []string `json:"elsewhere,omitempty"`
	// Servers run PostgreSQL itself.
	Servers []string `json:"servers,omitempty"`
	// OtherHosts are the clients that Options.Host leaves out.
	OtherHosts []string `json:"otherHosts,omitempty"`
	// Skipped objects are of kinds that scan cannot read.
	Skipped []string `json:"skipped,omitempty"`

	Proposal
}

// Hosts returns the servers that the clients name.
func (r Result) Hosts() []string {
	hosts := sets.New[string]()
	for _, client := range r.Clients {
		if !client.Pools[0].Pooled {
			hosts.Insert(client.Host)
		}
	}
	return sets.List(hosts.Delete(""))
}
