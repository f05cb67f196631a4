package scan

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/demand"
	"github.com/poolbudget/poolbudget/internal/poolspec"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// Proposal is how the clients could join the budget.
type Proposal struct {
	// NewBudget is the manifest of a budget that does not exist yet.
	NewBudget string `json:"newBudget,omitempty"`
	// NewNamespaces and NewPoolers, which is YAML, are what a budget that exists has to be given.
	NewNamespaces []string `json:"newNamespaces,omitempty"`
	NewPoolers    string   `json:"newPoolers,omitempty"`
	Joins         []Join   `json:"joins,omitempty"`
	// Unproposed says which clients have no Join, and why.
	Unproposed []string `json:"unproposed,omitempty"`
	// Unfilled is set when any of it has a Placeholder.
	Unfilled bool `json:"unfilled,omitempty"`
	// ProposedFloor is the budget's total at the proposed minimums, with the least for each Placeholder.
	ProposedFloor int64 `json:"proposedFloor"`
	// Shortfalls name the limits that the floors do not fit.
	Shortfalls []string `json:"shortfalls,omitempty"`
	// Ways are set where the peaks do not fit.
	demand.Ways
}

// Join is how one workload joins.
type Join struct {
	workload.Ref
	Notes []string `json:"notes,omitempty"`
	// Claim is a PoolClaim. Where no labels set its pods apart, Patch is the part to add to its own manifest.
	Claim string `json:"claim,omitempty"`
	Patch string `json:"patch,omitempty"`
}

// candidate is a workload that can join, with its pools at today's sizes or else as a pooler.
type candidate struct {
	Client
	declared []v1alpha1.Pool
	spec     v1alpha1.PoolClaimSpec
}

func (s *scanner) propose() {
	r := s.Result
	candidates := s.candidates()
	if len(candidates) == 0 {
		return
	}
	draft := s.draftBudget(candidates)
	budget, members := s.shrinkToFit(draft, candidates)
	if limit := budget.Limits(slices.Values(members))[0]; limit.Over() || r.Connections > r.Server.Capacity {
		r.Ways = demand.WaysUnder(budget, limit, members)
		if !limit.Over() {
			r.Together = nil
		}
	}
	if r.SharedFloor > 0 && r.Server.isNew() {
		draft.Spec.Autoscaling = v1alpha1.AutoscalingShared
		budget, members = s.shrinkToFit(draft, candidates)
		r.SharedFloor = budget.Limits(slices.Values(members))[0].Floor
	}
	s.write(draft, candidates)
	for i, limit := range budget.Limits(slices.Values(members)) {
		if i == 0 {
			r.ProposedFloor = int64(limit.Floor)
		}
		if limit.Over() && (limit.Account.Pooler() == "" || !r.Unfilled) {
			r.Shortfalls = append(r.Shortfalls, fmt.Sprintf("%s needs %d and has %d", &limit, limit.Floor, limit.Capacity))
		}
	}
}

func (s *scanner) candidates() (all []candidate) {
	r := s.Result
	add := func(c candidate) {
		why := ""
		switch {
		case c.Namespace == metav1.NamespaceSystem || c.Namespace == "poolbudget-system":
			why = "pods in its namespace cannot join"
		case c.Template.Spec.NodeName != "" && c.Known():
			why = "pods with spec.nodeName cannot wait for a grant"
		case slices.ContainsFunc(c.Pools, Pool.lacksPooler):
			why = "scan it together with its pooler"
		case len(c.Pools) > poolspec.MaxPools:
			why = fmt.Sprintf("it has more than %d pools", poolspec.MaxPools)
		}
		if why != "" {
			r.Unproposed = append(r.Unproposed, c.String()+": "+why)
			return
		}
		c.spec.Budget, c.declared = r.Server.Budget, c.declare()
		if !c.Known() {
			c.spec.MaxPods = int32(c.PeakPods)
			if c.PeakGuessed {
				c.spec.MaxPods = unfilled
			}
		}
		all = append(all, c)
	}
	for _, pooler := range r.Poolers {
		if !pooler.Joined {
			add(candidate{Client: Client{Workload: pooler.Workload}, spec: v1alpha1.PoolClaimSpec{Pooler: pooler.Entry}})
		}
	}
	for _, client := range r.Clients {
		add(candidate{Client: client})
	}
	return all
}

// draftBudget is the budget with all that the candidates need. One that may exist is never printed, so it cannot be overwritten.
func (s *scanner) draftBudget(candidates []candidate) *v1alpha1.DatabaseBudget {
	r, stored := s.Result, s.Result.Server.budget
	draft := stored.DeepCopy()
	var added []v1alpha1.Pooler
	for _, pooler := range r.Poolers {
		if entry := s.entryOf(pooler); len(entry.Users) > len(s.storedEntry(pooler).Users) {
			draft.Spec.Poolers = append(slices.DeleteFunc(draft.Spec.Poolers, func(p v1alpha1.Pooler) bool { return p.Name == entry.Name }), entry)
			added = append(added, entry)
		}
	}
	namespaces := sets.New[string]()
	for _, c := range candidates {
		if r.Server.isNew() || c.spec.Pooler == "" && (r.Server.Unseen || s.member(c.Workload, &workload.Declaration{}, stored).NamespaceDenied) {
			namespaces.Insert(c.Namespace)
		}
	}
	if !r.Server.isNew() {
		r.NewNamespaces = sets.List(namespaces)
		if len(added) > 0 {
			r.NewPoolers = toYAML(map[string]any{"poolers": added})
		}
		return draft
	}
	for _, member := range s.members {
		namespaces.Insert(member.Namespace)
	}
	draft.Spec.NamespaceSelector.MatchExpressions = []metav1.LabelSelectorRequirement{
		{Key: corev1.LabelMetadataName, Operator: metav1.LabelSelectorOpIn, Values: sets.List(namespaces)},
	}
	return draft
}

// shrinkToFit gives each pool half of today's size as its min, and halves that until the floors fit.
// Pods may run at the floor, so it should be no lower than it must. Each Placeholder counts as the least that it can be.
func (s *scanner) shrinkToFit(draft *v1alpha1.DatabaseBudget, candidates []candidate) (*demand.Budget, []*demand.Member) {
	open := draft.DeepCopy()
	open.Spec.NamespaceSelector = metav1.LabelSelector{}
	for _, pooler := range open.Spec.Poolers {
		for i := range pooler.Users {
			pooler.Users[i].Size = max(pooler.Users[i].Size, -pooler.Users[i].Size)
		}
	}
	budget := demand.NewBudget(open)
	var joined []*demand.Member
	for _, member := range s.members {
		joined = append(joined, s.member(Workload{Ref: member.Ref, Peak: member.Peak, Object: member.Object}, member.Declaration, budget))
	}
	// The status also has the floors of the workloads that the scan does not see.
	budget.Capacity = max(0, budget.Capacity-max(0, int(draft.Status.Floor)-budget.Limits(slices.Values(joined))[0].Floor))
	for divisor := int32(2); ; divisor *= 2 {
		members, shrinks := slices.Clone(joined), false
		for i := range candidates {
			c := &candidates[i]
			pools, more := c.shrunk(c.declared, divisor)
			c.spec.Pools, shrinks = pools, shrinks || more
			declaration := workload.PoolerDeclaration(budget.Name, c.spec.Pooler)
			if c.spec.Pooler == "" {
				declaration = workload.Declare(map[string]string{v1alpha1.BudgetLabel: budget.Name}, map[string]string{v1alpha1.PoolsAnnotation: annotation(c.floored())})
			}
			members = append(members, s.member(c.Workload, declaration, budget))
		}
		if !shrinks || !slices.ContainsFunc(budget.Limits(slices.Values(members)), func(l demand.Limit) bool { return l.Account.Pooler() == "" && l.Over() }) {
			return budget, members
		}
	}
}

// floored are the pools with their least sizes as a rule, so that no way out goes below them.
func (c candidate) floored() []v1alpha1.Pool {
	pools := slices.Clone(c.spec.Pools)
	for i := range pools {
		if least := c.Pools[i].least(); least > 1 && pools[i].Size != unfilled {
			pools[i].Nested = &v1alpha1.PoolNesting{Threads: least - 1, ConnectionsPerThread: 2}
		}
	}
	return pools
}

func (s *scanner) member(w Workload, declaration *workload.Declaration, budget *demand.Budget) *demand.Member {
	member := &demand.Member{Ref: w.Ref, Budget: budget.Name, Object: w.Object, Peak: w.Peak, Declaration: declaration, NamespaceLabels: s.namespaceLabels(w.Namespace)}
	member.Resolve(budget, func(workload.Ref) *workload.Object { return w.Object })
	return member
}

func (s *scanner) write(draft *v1alpha1.DatabaseBudget, candidates []candidate) {
	r, claims := s.Result, s.NewClaims()
	if r.Server.isNew() {
		r.NewBudget = manifestOf("DatabaseBudget", draft.ObjectMeta, draft.Spec)
	}
	r.Unfilled = strings.Contains(r.NewBudget+r.NewPoolers, Placeholder)
	for _, c := range candidates {
		if c.Object.Pooler != nil {
			continue // poolerRef is enough
		}
		join := Join{Ref: c.Ref, Notes: c.notes(c.spec.Pools)}
		if claim := claims.For(c.Workload, c.spec); claim == nil {
			join.Patch = patchOf(c.Kind, c.spec)
		} else {
			join.Claim = ClaimManifest(claim)
		}
		r.Joins, r.Unfilled = append(r.Joins, join), r.Unfilled || strings.Contains(join.Claim+join.Patch, Placeholder)
	}
}

func (s *scanner) namespaceLabels(name string) map[string]string {
	return labels.Merge(s.Namespaces[name], labels.Set{corev1.LabelMetadataName: name})
}
