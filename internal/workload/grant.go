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

// GrantTotal adds up the grant over all its accounts.
func (p *Pod) GrantTotal() (total int) {
	for _, charge := range p.Grant {
		total += charge.Connections
	}
	return total
}
