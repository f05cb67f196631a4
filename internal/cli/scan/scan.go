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
	// Live is set for a cluster, and BudgetsHidden if its budgets could not be listed.
	Live, BudgetsHidden bool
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

// scanner is one scan under way.
type scanner struct {
	Input
	Options
	Result *Result
	// members have joined the budget already.
	members []*demand.Member
	// limits are the max_connections that servers state.
	limits map[string]int
	// families are those of the clients' images, and familiesOfNoSign those of each workload in NoSign, with their namespace.
	families         sets.Set[string]
	familiesOfNoSign map[string][]string
}

// Scan looks through the input.
func Scan(in Input, options Options) Result {
	s := &scanner{Input: in, Options: options, Result: &Result{Workloads: len(in.Workloads), Clients: []Client{}}, limits: map[string]int{}}
	s.families, s.familiesOfNoSign = sets.New[string](), map[string][]string{}
	r := s.Result
	r.Server.Budget = s.budgetName()
	for _, w := range in.Workloads {
		s.add(w)
	}
	for _, name := range r.NoSign {
		if s.families.HasAny(s.familiesOfNoSign[name]...) {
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
	case pod.Server != nil:
		r.Servers, s.limits[w.String()] = append(r.Servers, w.String()), pod.Server.MaxConnections
		if len(pod.Pools) > 0 || pod.Pooler != nil {
			s.doubt("the other containers of %s", w)
		}
	case pod.Unsure != "":
		s.doubt("whether %s is %s", w, pod.Unsure)
	case pod.Pooler != nil:
		r.Poolers = append(r.Poolers, &Pooler{Workload: w, Pooler: *pod.Pooler})
		if len(pod.Pools) > 0 {
			s.doubt("the other containers of %s", w)
		}
	case len(pod.Pools) > 0:
		client := Client{Workload: w, Evidence: pod.Evidence, Unseen: pod.Unseen, Sharing: pod.Sharing}
		for _, pool := range pod.Pools {
			client.Pools = append(client.Pools, Pool{Pool: pool})
			if !pool.Endpoint.SecretHost {
				client.Host = cmp.Or(client.Host, pool.Endpoint.Host)
			}
		}
		r.Clients = append(r.Clients, client)
		s.families.Insert(familiesOf(w, pod)...)
	case s.observedOf(w.Ref) > 0: // addObserved names it
	case len(pod.Unseen) > 0:
		r.Opaque = append(r.Opaque, w.String())
		s.doubt("%s", w)
	default:
		r.NoSign, s.familiesOfNoSign[w.String()] = append(r.NoSign, w.String()), familiesOf(w, pod)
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
		r.Elsewhere = append(r.Elsewhere, w.String())
		if s.Budget == "" {
			s.doubt("%s", w)
		}
		return
	}
	r.Adopted = append(r.Adopted, w.String())
	if i < 0 {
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
