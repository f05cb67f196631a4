package workload

import (
	"encoding/json"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/poolspec"
)

// The largest grant that the operator writes: each pool's account and its
// overhead's, whose names hold at most two DNS labels.
const (
	mostAccounts   = 2 * poolspec.MaxPools
	longestAccount = 2*validation.DNS1123LabelMaxLength + len("/reserve/")
	longestGrant   = 16 << 10
)

// readGrant returns nothing for a grant that the operator cannot have written for this very pod.
func readGrant(meta *metav1.ObjectMeta) (charges []Charge, wanted, borrowed int) {
	var grant v1alpha1.Grant
	text := meta.Annotations[v1alpha1.GrantAnnotation]
	if len(text) > longestGrant || json.Unmarshal([]byte(text), &grant) != nil || grant.Pod != string(meta.UID) || len(grant.Connections) > mostAccounts {
		return nil, 0, 0
	}
	charges = make([]Charge, 0, len(grant.Connections))
	for _, account := range slices.Sorted(maps.Keys(grant.Connections)) {
		connections := grant.Connections[account]
		if connections < 1 || len(account) > longestAccount {
			return nil, 0, 0
		}
		charges = append(charges, Charge{Account(account), min(connections, mostPods)})
	}
	return charges, grant.Wanted, max(0, grant.Borrowed)
}

// GrantText is the value of the grant annotation.
func (p *Pod) GrantText() string {
	grant := v1alpha1.Grant{Pod: string(p.UID), Connections: make(map[string]int, len(p.Grant)), Wanted: p.Wanted, Borrowed: p.Borrowed}
	for _, charge := range p.Grant {
		grant.Connections[string(charge.Account)] = charge.Connections
	}
	text, _ := json.Marshal(grant) // strings and numbers always encode
	return string(text)
}

// GrantedIn reports whether the pod's grant has a part in the budget.
func (p *Pod) GrantedIn(budget string) bool {
	return slices.ContainsFunc(p.Grant, func(c Charge) bool { return c.Account.Budget() == budget })
}

// GivenSize is the size that the operator has set for one of the pod's pools, or 0 if that has its own.
// A grant annotates every pool, also one that it leaves out because its budget is in Observe.
func (p *Pod) GivenSize(index int) int {
	if index >= len(p.Sizes) {
		return 0
	}
	if pool := p.Declaration.Pools[index]; !pool.Injected || len(p.Grant) > 0 && !p.GrantedIn(p.Declaration.BudgetOf(pool)) {
		return 0
	}
	return p.Sizes[index]
}

// GivenSizes has the GivenSize of each pool.
func (p *Pod) GivenSizes() (sizes []int) {
	for index := range p.Sizes {
		sizes = append(sizes, p.GivenSize(index))
	}
	return sizes
}

// GrantTotal adds up the grant over all its accounts.
func (p *Pod) GrantTotal() (total int) {
	for _, charge := range p.Grant {
		total += charge.Connections
	}
	return total
}
