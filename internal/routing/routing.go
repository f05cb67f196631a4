// Package routing turns claims into webhooks that the API server calls for what they select, and for nothing else.
// Each of its webhooks costs every request in the cluster a little, so many claims share one.
package routing

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/poolbudget/poolbudget/internal/cache"
	"github.com/poolbudget/poolbudget/internal/workload"
)

const (
	// MaxBytes is the most that all selectors may take, which keeps a configuration within etcd's 1.5 MiB.
	MaxBytes = 500_000
	// The API server works through a whole group for a request that nearly matches, and compiles no expression above 100,000 bytes.
	groupClaims, groupBytes = 100, 32_000
)

// route is one claim's selector in CEL, as a list of [key, whether the label must match, values].
type route struct {
	claim *workload.Object
	text  string
	// required holds the values of each label that it requires; none where any will do.
	required map[string][]string
	keys     string
	// before is what its namespace's older claims take.
	before int
}

func routeOf(claim *workload.Object) route {
	r := route{claim: claim, required: map[string][]string{}}
	var terms []string
	for _, requirement := range claim.Claim.Selector {
		values, list, sign := requirement.Values().List(), "", "-"
		if len(values) > 0 {
			list = "," + strings.Join(values, ",") + ","
		}
		if workload.Requires(requirement) {
			r.required[requirement.Key()], sign = values, "+"
		}
		terms = append(terms, fmt.Sprintf("[%q,%q,%q]", requirement.Key(), sign, list))
	}
	r.text, r.keys = "["+strings.Join(terms, ",")+"]", strings.Join(slices.Sorted(maps.Keys(r.required)), ",")
	return r
}

func (r route) size() int { return len(r.text) + len(r.claim.Namespace) }

// Group is the claims that share a webhook.
type Group []route

// Groups divides the claims that need routing. Past MaxBytes it leaves out the newest of the namespaces that take the most.
func Groups(claims []*workload.Object) (groups []Group, leftOut []*workload.Object) {
	var routes []route
	taken, total := map[string]int{}, 0
	for _, claim := range slices.SortedFunc(slices.Values(claims), cache.OlderClaim) {
		if r := routeOf(claim); claim.Declaration != nil {
			r.before = taken[claim.Namespace]
			routes, taken[claim.Namespace] = append(routes, r), r.before+r.size()
		}
	}
	slices.SortStableFunc(routes, func(a, b route) int { return a.before - b.before })
	routes = slices.DeleteFunc(routes, func(r route) bool {
		if total += r.size(); total > MaxBytes {
			leftOut = append(leftOut, r.claim)
		}
		return total > MaxBytes
	})

	// Claims that require the same labels go together, so that a webhook's own selectors turn most pods away before its condition is run.
	order := func(a, b route) int {
		return cmp.Or(cmp.Compare(a.keys, b.keys), cmp.Compare(a.claim.Namespace, b.claim.Namespace), cmp.Compare(a.text, b.text))
	}
	slices.SortFunc(routes, order)
	for _, r := range slices.CompactFunc(routes, func(a, b route) bool { return order(a, b) == 0 }) {
		if total += r.size(); len(groups) == 0 || len(groups[len(groups)-1]) == groupClaims || total > groupBytes {
			groups, total = append(groups, nil), r.size()
		}
		groups[len(groups)-1] = append(groups[len(groups)-1], r)
	}
	return groups, leftOut
}

func (g Group) byNamespace() map[string][]string {
	selectors := map[string][]string{}
	for _, r := range g {
		selectors[r.claim.Namespace] = append(selectors[r.claim.Namespace], r.text)
	}
	return selectors
}

func (g Group) namespaceSelector() *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{
		{Key: corev1.LabelMetadataName, Operator: metav1.LabelSelectorOpIn, Values: slices.Sorted(maps.Keys(g.byNamespace()))},
	}}
}

// podSelector passes every pod that one of the claims selects, and perhaps others.
func (g Group) podSelector() *metav1.LabelSelector {
	selector := &metav1.LabelSelector{}
	for _, key := range slices.Sorted(maps.Keys(g[0].required)) {
		values, byAll, anyValue := sets.New[string](), true, false
		for _, r := range g {
			own, required := r.required[key]
			values, byAll, anyValue = values.Insert(own...), byAll && required, anyValue || len(own) == 0
		}
		if byAll && anyValue {
			selector.MatchExpressions = append(selector.MatchExpressions, metav1.LabelSelectorRequirement{Key: key, Operator: metav1.LabelSelectorOpExists})
		} else if byAll {
			selector.MatchExpressions = append(selector.MatchExpressions, metav1.LabelSelectorRequirement{Key: key, Operator: metav1.LabelSelectorOpIn, Values: sets.List(values)})
		}
	}
	return selector
}

// selects is true in CEL if one of the claims selects the labels l. The selectors are data, since
// the API server takes a time to check an expression that grows with the square of its operators.
func (g Group) selects() string {
	var entries []string
	selectors := g.byNamespace()
	for _, namespace := range slices.Sorted(maps.Keys(selectors)) {
		entries = append(entries, fmt.Sprintf("%q:[%s]", namespace, strings.Join(selectors[namespace], ",")))
	}
	return "{" + strings.Join(entries, ",") + `}[?request.namespace].orValue([]).exists(s, s.all(r, ` +
		`(r[0] in l && (r[2] == "" || r[2].contains("," + string(l[r[0]]) + ","))) == (r[1] == "+")))`
}
