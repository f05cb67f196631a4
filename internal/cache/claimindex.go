package cache

import (
	"maps"
	"slices"
	"strings"

	"github.com/poolbudget/poolbudget/internal/workload"
)

// claimIndex holds a namespace's claims under one label that each requires, as "app=api" or "app".
type claimIndex struct {
	byLabel map[string][]*workload.Object
	// shared is set once a fork has the map too.
	shared bool
}

func requiredLabels(claim *workload.Object) (required []string) {
	if claim == nil {
		return nil
	}
	// The last is the likeliest to tell claims apart: "name" comes after "instance".
	for _, r := range slices.Backward(claim.Claim.Selector) {
		if workload.Requires(r) {
			for _, value := range r.Values().List() {
				required = append(required, r.Key()+"="+value)
			}
			if required == nil {
				return []string{r.Key()}
			}
			break
		}
	}
	return required
}

func keyOf(label string) string {
	key, _, _ := strings.Cut(label, "=")
	return key
}

func (x claimIndex) with(ref workload.Ref, old, claim *workload.Object) claimIndex {
	next := x.byLabel
	if x.shared || next == nil {
		next = make(map[string][]*workload.Object, len(x.byLabel)+1)
		maps.Copy(next, x.byLabel)
	}
	for _, label := range slices.Concat(requiredLabels(old), requiredLabels(claim)) {
		if next[label] = slices.DeleteFunc(slices.Clone(next[label]), func(other *workload.Object) bool { return other.Ref == ref }); len(next[label]) == 0 {
			delete(next, label)
		}
	}
	for _, label := range requiredLabels(claim) {
		next[label] = append(next[label], claim)
	}
	return claimIndex{byLabel: next}
}

// selecting lists the claims that select pods with these labels, the oldest first.
func (x claimIndex) selecting(labels workload.Labels) (found []*workload.Object) {
	if len(x.byLabel) == 0 {
		return nil
	}
	for pair := range labels.Pairs() {
		found = append(append(found, x.byLabel[pair]...), x.byLabel[keyOf(pair)]...)
	}
	found = slices.DeleteFunc(found, func(claim *workload.Object) bool { return !claim.Selects(labels) })
	slices.SortFunc(found, OlderClaim)
	return slices.Compact(found)
}
