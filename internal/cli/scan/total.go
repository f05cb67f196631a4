package scan

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/poolbudget/poolbudget/internal/detect"
	"github.com/poolbudget/poolbudget/internal/workload"
)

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
		read, observed := pooler.Connections, s.observedOf(pooler.Ref)
		if pooler.PeakGuessed || pooler.Findings.Guessed() || observed > read {
			s.doubt("%s", pooler)
			read = 0
		}
		pooler.Connections = max(pooler.Connections, observed)
		r.Connections, r.ReadConnections = r.Connections+pooler.Connections, r.ReadConnections+max(read, observed)
	}
	s.doubtIdle()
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

// doubtIdle names what counts nothing only because it has no pods, unless it just lends its template to another.
func (s *scanner) doubtIdle() {
	counted := s.Result.found()
	for _, member := range s.members {
		counted.Insert(member.Ref)
	}
	for _, w := range s.Workloads {
		counted.Delete(w.Object.TemplateFrom)
	}
	for _, w := range s.Workloads {
		if w.PeakPods == 0 && counted.Has(w.Ref) {
			s.doubt("%s (it is %s)", w, w.idleness())
		}
	}
}

// idleness says why it has no pods.
func (w Workload) idleness() string {
	if kind := workload.KindNamed(w.Kind); kind != nil && kind.Batch {
		return "suspended"
	}
	return "scaled to 0"
}

// found are the clients and the poolers that were found.
func (r *Result) found() sets.Set[workload.Ref] {
	found := sets.New[workload.Ref]()
	for _, client := range r.Clients {
		found.Insert(client.Ref)
	}
	for _, pooler := range r.Poolers {
		found.Insert(pooler.Ref)
	}
	return found
}

func (s *scanner) addClient(client *Client) {
	r := s.Result
	var read int64
	doubted := client.PeakGuessed
	for _, pool := range client.Pools {
		if pool.Pooled {
			continue
		}
		client.Connections += client.PeakPods * pool.Connections()
		if !pool.MaybePooled {
			read += client.PeakPods * pool.ReadConnections()
		}
		if pool.Size.Basis == detect.Unknown {
			r.UnknownPools++
		}
		doubted = doubted || pool.Findings.Guessed()
	}
	client.Observed = s.observedOf(client.Ref)
	if doubted || len(client.Unseen) > 0 || client.showsMore() || slices.ContainsFunc(client.Pools, Pool.lacksPooler) {
		s.doubt("%s", client)
	}
	client.Connections = max(client.Connections, client.Observed)
	r.Connections, r.ReadConnections = r.Connections+client.Connections, r.ReadConnections+max(read, client.Observed)
}

// showsMore reports whether the server shows more of it than the pods that it asks for now may open. Its peak is then more too.
func (c Client) showsMore() bool {
	var each int64
	for _, pool := range c.Pools {
		if !pool.Pooled {
			each += pool.Connections()
		}
	}
	return c.Observed > each*min(c.PeakPods, cmp.Or(int64(c.Object.Replicas), c.PeakPods))
}

// joinedConnections is what the budget's workloads may open. Its status knows those that the scan does not see.
func (s *scanner) joinedConnections() int64 {
	budget := s.Result.Server.budget
	most := int64(budget.Limits(slices.Values(s.members))[0].Most)
	if s.Result.Server.Exists && budget.Enforces() {
		most = min(most, int64(budget.Capacity))
	}
	return max(most, budget.Status.Planned, budget.Status.Held)
}

// addObserved adds what the server shows beyond the clients that were found, and beyond the named reserves.
func (s *scanner) addObserved() {
	r, budget := s.Result, s.Result.Server.budget
	usage := budget.Status.Usage
	if usage == nil {
		return
	}
	found := r.found()
	// What is known only by its role may be one of those that were found.
	unnamed, reserved := usage.Undeclared, int64(0)
	for _, holder := range usage.UndeclaredHolders {
		if holder.Namespace != "" {
			unnamed -= holder.Connections
			if !found.Has(workload.RefOfHolder(holder)) {
				r.OtherConnections += holder.Connections
				s.doubt("the peak of %s (the server shows %d of it now)", workload.RefOfHolder(holder), holder.Connections)
			}
		}
	}
	for _, holder := range usage.Holders {
		if holder.Namespace != "" && holder.Connections > holder.Granted {
			s.doubt("the declaration of %s (the server shows %d, and it is granted %d)", workload.RefOfHolder(holder), holder.Connections, holder.Granted)
		}
	}
	for _, reserve := range budget.Spec.Reserves.Named {
		reserved += int64(reserve.Connections)
	}
	r.Connections, r.ReadConnections = r.Connections+r.OtherConnections, r.ReadConnections+r.OtherConnections
	if r.Connections+unnamed-reserved > r.Server.Capacity && unnamed > reserved {
		s.doubt("whose %d of the server's connections are", unnamed)
	}
	least := max(usage.Connections, r.JoinedConnections+usage.Undeclared) - reserved
	r.OtherConnections += max(0, least-r.Connections)
	r.Connections, r.ReadConnections = max(r.Connections, least), max(r.ReadConnections, least)
}

func (s *scanner) observedOf(ref workload.Ref) int64 {
	if budget := s.existing(); budget != nil && budget.Status.Usage != nil {
		for _, holder := range budget.Status.Usage.UndeclaredHolders {
			if ref == workload.RefOfHolder(holder) {
				return holder.Connections
			}
		}
	}
	return 0
}
