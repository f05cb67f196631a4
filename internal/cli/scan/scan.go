// Package scan adds up the PostgreSQL clients that have not joined a budget, and
// proposes how they could. It concludes and proposes only from what was read.
package scan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/poolbudget/poolbudget/internal/demand"
	"github.com/poolbudget/poolbudget/internal/detect"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// Input is what there is to scan.
type Input struct {
	Workloads []Workload
	// Others are the objects of the kinds that the operator does not read.
	Others  []*unstructured.Unstructured
	Budgets []*demand.Budget
	// Claims are those that exist.
	Claims sets.Set[workload.Ref]
	// Namespaces holds the labels of those that are known.
	Namespaces map[string]map[string]string
	Lookup     detect.Lookup
	// Incomplete is set when some workloads could not be read.
	Incomplete bool
}

// Options are what the user said. Each may be zero.
type Options struct {
	Budget         string
	MaxConnections int32
	// Host leaves out the clients that name a server without this text.
	Host string
}

// Workload is what a scan needs to know of a workload.
type Workload struct {
	workload.Ref
	PeakPods int64 `json:"peakPods"`
	// Derivation says where PeakPods comes from.
	Derivation string `json:"derivation"`
	// PeakGuessed is set where it could run more pods than that.
	PeakGuessed bool                    `json:"peakGuessed,omitempty"`
	Peak        workload.Peak           `json:"-"`
	Object      *workload.Object        `json:"-"`
	Template    *corev1.PodTemplateSpec `json:"-"`
	InFile      bool                    `json:"-"`
	// Joined is set once it has a declaration, even of no pool, and Members are what it asks of budgets.
	Joined  bool             `json:"-"`
	Members []*demand.Member `json:"-"`
}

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

// scanner is one scan under way.
type scanner struct {
	Input
	Options
	Result *Result
	// members have joined the budget already.
	members []*demand.Member
	// limits are the max_connections that servers state.
	limits map[string]int
	// families are those of the clients' images, and signless those of each workload in NoSign, with their namespace.
	families sets.Set[string]
	signless map[string][]string
}

// Scan looks through the input.
func Scan(in Input, options Options) Result {
	s := &scanner{Input: in, Options: options, Result: &Result{Workloads: len(in.Workloads), Clients: []Client{}}, limits: map[string]int{}}
	s.families, s.signless = sets.New[string](), map[string][]string{}
	r := s.Result
	r.Server.Budget = s.budgetName()
	for _, w := range in.Workloads {
		s.add(w)
	}
	for _, name := range r.NoSign {
		if s.families.HasAny(s.signless[name]...) {
			s.doubt("%s (its image is like a client's)", name)
		}
	}
	for _, object := range in.Others {
		s.addOther(object)
	}
	s.findServer()
	s.route()
	s.addUp()
	s.propose()
	return *r
}

func (s *scanner) doubt(format string, args ...any) {
	s.Result.Doubts = append(s.Result.Doubts, fmt.Sprintf(format, args...))
}

func (s *scanner) add(w Workload) {
	r := s.Result
	if w.Joined {
		s.addJoined(w)
		return
	}
	pod := detect.Template(w.Template, w.Namespace, s.Lookup)
	switch {
	case w.Object.Pooler != nil:
		r.Poolers = append(r.Poolers, &Pooler{Workload: w})
	case pod.Server != nil && pod.Server.Guessed:
		s.doubt("whether %s is a server or a client", w)
	case pod.Server != nil:
		r.Servers, s.limits[w.String()] = append(r.Servers, w.String()), pod.Server.MaxConnections
		if len(pod.Pools) > 0 || pod.Pooler != nil {
			s.doubt("the other containers of %s", w)
		}
	case pod.Pooler != nil:
		r.Poolers = append(r.Poolers, &Pooler{Workload: w, Pooler: *pod.Pooler})
		if len(pod.Pools) > 0 {
			s.doubt("the other containers of %s", w)
		}
	case len(pod.Pools) > 0:
		client := Client{Workload: w, Evidence: pod.Evidence, Unseen: pod.Unseen, Sharing: pod.Sharing}
		for _, pool := range pod.Pools {
			if client.Pools = append(client.Pools, Pool{Pool: pool}); !pool.Endpoint.SecretHost {
				client.Host = cmp.Or(client.Host, pool.Endpoint.Host)
			}
		}
		r.Clients = append(r.Clients, client)
		s.families.Insert(familiesOf(w, pod)...)
	case len(pod.Unseen) > 0:
		r.Opaque = append(r.Opaque, w.String())
		s.doubt("%s", w)
	default:
		r.NoSign, s.signless[w.String()] = append(r.NoSign, w.String()), familiesOf(w, pod)
	}
}

func familiesOf(w Workload, pod detect.Pod) (families []string) {
	for _, family := range pod.Families() {
		families = append(families, w.Namespace+" "+family)
	}
	return families
}

func (s *scanner) addJoined(w Workload) {
	r := s.Result
	i := slices.IndexFunc(w.Members, func(m *demand.Member) bool { return m.Budget == r.Server.Budget })
	if i < 0 && len(w.Members) > 0 {
		if r.Elsewhere = append(r.Elsewhere, w.String()); s.Budget == "" {
			s.doubt("%s", w)
		}
		return
	}
	if r.Adopted = append(r.Adopted, w.String()); i < 0 {
		return
	}
	member := w.Members[i]
	s.members = append(s.members, member)
	if member.Declaration.Pooler != "" {
		r.Poolers = append(r.Poolers, &Pooler{Workload: w, Entry: member.Declaration.Pooler})
	}
	contradictions := detect.Template(w.Template, w.Namespace, s.Lookup).Contradictions(workload.PoolsToInject(w.Template.Annotations), s.injects)
	if member.Declaration.Pooler == "" && len(contradictions) > 0 || len(member.Requests) == 0 || w.PeakGuessed {
		s.doubt(`the declaration of %s (see "plan")`, w)
	}
}

// addUp gives the verdict.
func (s *scanner) addUp() {
	r := s.Result
	r.JoinedConnections = s.joinedConnections()
	r.Connections, r.ReadConnections = r.JoinedConnections, r.JoinedConnections
	for i := range r.Clients {
		s.addClient(&r.Clients[i])
	}
	for _, pooler := range r.Poolers {
		if pooler.Joined {
			continue
		}
		r.Connections += pooler.Connections
		if pooler.PeakGuessed || slices.ContainsFunc(pooler.Findings, isDoubt) {
			s.doubt("%s", pooler)
		} else {
			r.ReadConnections += pooler.Connections
		}
	}
	s.addObserved()
	s.checkLimitApplies()
	if s.Incomplete {
		s.doubt("the kinds that could not be listed")
	}
	switch capacity := r.Server.Capacity; {
	case r.ReadConnections > capacity:
		r.Verdict = Over
	case len(r.Doubts) > 0 || r.Connections == 0 && len(r.Clients) == 0:
		r.Verdict = CannotTell
	default:
		r.Verdict = Within
	}
}

func isDoubt(finding detect.Finding) bool { return finding.Basis != detect.Read }

func (s *scanner) addClient(client *Client) {
	r := s.Result
	var read int64
	doubted := client.PeakGuessed
	for _, pool := range client.Pools {
		if pool.Pooled {
			continue
		}
		if client.Connections += client.PeakPods * pool.Connections(); !pool.MaybePooled {
			read += client.PeakPods * pool.ReadConnections()
		}
		if pool.Size.Basis == detect.Unknown {
			r.UnknownPools++
		}
		doubted = doubted || slices.ContainsFunc(pool.Findings, isDoubt)
	}
	client.Observed = s.observedOf(client.Ref)
	if doubted || len(client.Unseen) > 0 || client.Observed > client.Connections || slices.ContainsFunc(client.Pools, Pool.lacksPooler) {
		s.doubt("%s", client)
	}
	client.Connections = max(client.Connections, client.Observed)
	r.Connections, r.ReadConnections = r.Connections+client.Connections, r.ReadConnections+max(read, client.Observed)
}

// leaveOutOtherHosts drops the clients whose every pool goes straight to a server that the user did not ask about.
func (s *scanner) leaveOutOtherHosts() {
	r := s.Result
	r.Clients = slices.DeleteFunc(r.Clients, func(client Client) bool {
		other := !slices.ContainsFunc(client.Pools, func(pool Pool) bool {
			return pool.Pooled || pool.Endpoint.Host == "" || pool.Endpoint.Local() || strings.Contains(pool.Endpoint.Host, strings.ToLower(s.Host))
		})
		if other {
			r.OtherHosts = append(r.OtherHosts, client.String())
		}
		return other
	})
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

func (s *scanner) namespaceLabels(name string) map[string]string {
	return labels.Merge(s.Namespaces[name], labels.Set{corev1.LabelMetadataName: name})
}
