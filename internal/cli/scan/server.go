package scan

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/demand"
	"github.com/poolbudget/poolbudget/internal/poolspec"
)

const (
	defaultBudget         = "postgres"
	defaultMaxConnections = 100
)

// Server is the one that a scan is for.
type Server struct {
	// Budget names its budget, and Exists is set if that is there already.
	Budget string `json:"budget"`
	Exists bool   `json:"exists"`
	// Unseen is set where the budget may exist, and could not be read.
	Unseen         bool  `json:"unseen,omitempty"`
	MaxConnections int32 `json:"maxConnections"`
	// Source says where MaxConnections comes from; it is empty for PostgreSQL's default.
	Source string `json:"source,omitempty"`
	// Capacity is what the reserves leave of it.
	Capacity int64 `json:"capacity"`
	// Mode is the budget's.
	Mode v1alpha1.Mode `json:"mode"`

	budget *demand.Budget
}

// isNew reports whether its budget is one to propose.
func (s Server) isNew() bool { return !s.Exists && !s.Unseen }

// budgetName is the user's, or else the only one in use.
func (s *scanner) budgetName() string {
	names := sets.New[string]()
	for _, budget := range s.Budgets {
		names.Insert(budget.Name)
	}
	for _, w := range s.Workloads {
		for _, member := range w.Members {
			names.Insert(member.Budget)
		}
	}
	if only, _ := names.PopAny(); len(names) == 0 {
		return cmp.Or(s.Budget, only, defaultBudget)
	}
	return cmp.Or(s.Budget, defaultBudget)
}

func (s *scanner) existing() *demand.Budget {
	if i := slices.IndexFunc(s.Budgets, func(b *demand.Budget) bool { return b.Name == s.Result.Server.Budget }); i >= 0 {
		return s.Budgets[i]
	}
	return nil
}

func (s *scanner) injects(poolspec.Pool) bool { return s.existing() != nil && s.existing().Injects() }

// findServer takes the limit from the server's own reading, the budget, the user, a server's manifest, or the default.
func (s *scanner) findServer() {
	server := &s.Result.Server
	if server.budget = s.existing(); server.budget != nil {
		server.Exists, server.MaxConnections, server.Source = true, server.budget.Spec.MaxConnections, server.budget.String()
		if seen := server.budget.Status.Server; seen != nil && server.budget.Spec.Connection != nil && seen.MaxConnections < int64(server.MaxConnections) {
			server.MaxConnections, server.Source = int32(seen.MaxConnections), "the server itself"
		}
		if s.MaxConnections > 0 && s.MaxConnections < server.MaxConnections {
			s.doubt("%s, which has more than --max-connections", server.budget)
		}
	} else {
		server.MaxConnections, server.Source = s.statedLimit()
		if server.Unseen = s.BudgetsHidden || len(s.members) > 0 && !s.Live; server.Unseen && s.MaxConnections == 0 {
			s.doubt("the limit of DatabaseBudget %q (give --max-connections)", server.Budget)
		}
		server.budget = demand.NewBudget(&v1alpha1.DatabaseBudget{
			ObjectMeta: metav1.ObjectMeta{Name: server.Budget},
			Spec:       v1alpha1.DatabaseBudgetSpec{MaxConnections: server.MaxConnections, Mode: v1alpha1.ModeObserve},
		})
	}
	server.Capacity, server.Mode = int64(server.budget.Capacity), cmp.Or(server.budget.Spec.Mode, v1alpha1.ModeEnforce)
}

// statedLimit takes the smallest of several servers, since it is not known which one the clients use.
func (s *scanner) statedLimit() (limit int32, source string) {
	if s.MaxConnections > 0 {
		return s.MaxConnections, "--max-connections"
	}
	for _, name := range slices.Sorted(maps.Keys(s.limits)) {
		stated, from := int32(s.limits[name]), name
		if stated <= v1alpha1.DefaultSuperuserReserve {
			stated, from = defaultMaxConnections, ""
		}
		if limit == 0 || stated < limit {
			limit, source = stated, from
		}
	}
	return cmp.Or(limit, defaultMaxConnections), source
}

// checkLimitApplies doubts a limit from a server's manifest, where the clients name a host outside the cluster.
func (s *scanner) checkLimitApplies() {
	r := s.Result
	if _, fromManifest := s.limits[r.Server.Source]; fromManifest && slices.ContainsFunc(r.Hosts(), func(host string) bool {
		return strings.Count(host, ".") > 1 && !strings.Contains(host, ".svc")
	}) {
		s.doubt("whether the clients use %s (give --max-connections)", r.Server.Source)
	}
}
