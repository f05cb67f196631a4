package cache

import (
	"cmp"
	"iter"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/poolbudget/poolbudget/internal/workload"
)

// selectable is a template or a pod, either of which a claim may select.
type selectable struct {
	template *workload.Object
	pod      *workload.Pod
}

// read gives a pod the name of its owner.
func (s selectable) read() (workload.Ref, workload.Labels) {
	switch {
	case s.template != nil:
		return s.template.Ref, s.template.Labels
	case s.pod != nil:
		return s.pod.Owner, s.pod.Labels
	}
	return workload.Ref{}, ""
}

// selectables lists all of a namespace's.
func (c *Cache) selectables(namespace string) (all []selectable) {
	for ref := range c.inNamespace[namespace] {
		all = append(all, selectable{template: c.objects[ref]})
	}
	for _, pod := range c.claimable[namespace] {
		all = append(all, selectable{pod: pod})
	}
	for owner := range c.selectable[namespace] {
		for _, pod := range c.groups[owner].pods {
			all = append(all, selectable{pod: pod})
		}
	}
	return all
}

// coveredByTemplate reports whether it is a pod that counts, and whose workload's template has a claim.
func (c *Cache) coveredByTemplate(s selectable) bool {
	if s.pod == nil || c.pods[s.pod.UID] != s.pod {
		return false
	}
	template := c.objects[c.groups[s.pod.Owner].workload]
	return template != nil && len(template.Claims) > 0
}

// labelIndex holds a namespace's selectables under "app=api" and "app", for those keys alone that its claims have required.
type labelIndex struct {
	keys    sets.Set[string]
	byLabel map[string]sets.Set[selectable]
}

// replace does nothing to a nil index, and takes a zero selectable for none.
func (x *labelIndex) replace(old, next selectable) {
	if x == nil {
		return
	}
	for _, label := range x.labelsOf(old) {
		if x.byLabel[label].Delete(old); len(x.byLabel[label]) == 0 {
			delete(x.byLabel, label)
		}
	}
	for _, label := range x.labelsOf(next) {
		if x.byLabel[label] == nil {
			x.byLabel[label] = sets.New[selectable]()
		}
		x.byLabel[label].Insert(next)
	}
}

func (x *labelIndex) labelsOf(s selectable) (indexed []string) {
	_, labels := s.read()
	for pair := range labels.Pairs() {
		if key := keyOf(pair); x.keys.Has(key) {
			indexed = append(indexed, pair, key)
		}
	}
	return indexed
}

// spareKeys is how many more keys an index may have than its claims require. Those of refused and deleted claims would else pile up.
const spareKeys = 32

// withAnyOf lists a namespace's selectables that have one of some labels. The index is kept while the namespace has claims.
func (c *Cache) withAnyOf(namespace string, labels []string) iter.Seq[selectable] {
	x := c.byLabel[namespace]
	if x == nil || len(x.keys) > len(c.claims[namespace].byLabel)+spareKeys {
		x = &labelIndex{sets.New[string](), map[string]sets.Set[selectable]{}}
	}
	if c.hasClaims(namespace) {
		c.byLabel[namespace] = x
	}
	found := sets.New[selectable]()
	for _, label := range labels {
		if !x.keys.Has(keyOf(label)) {
			x.keys.Insert(keyOf(label))
			for _, s := range c.selectables(namespace) {
				x.replace(selectable{}, s)
			}
		}
		maps.Copy(found, x.byLabel[label])
	}
	return maps.Keys(found)
}

// selectedBy lists the templates, and the pods that stand for none, which a claim selects as it is or as it is stored.
func (c *Cache) selectedBy(claim, stored *workload.Object) (templates []workload.Ref, pods []*workload.Pod) {
	for s := range c.withAnyOf(cmp.Or(claim, stored).Namespace, slices.Concat(requiredLabels(claim), requiredLabels(stored))) {
		switch ref, labels := s.read(); {
		case !claim.Selects(labels) && !stored.Selects(labels) || c.coveredByTemplate(s):
		case s.pod == nil:
			templates = append(templates, ref)
		default:
			pods = append(pods, s.pod)
		}
	}
	return templates, pods
}
