package cache

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/poolbudget/poolbudget/internal/workload"
)

// claimStore holds, by namespace, the claims and what they may select.
type claimStore struct {
	claims      map[string]claimIndex
	inNamespace links[string]
	// claimable holds the pods without the label, as they were read. Those that a claim selects are among the pods too, under its declaration.
	claimable map[string]map[types.UID]*workload.Pod
	// claimsVersion grows with each change to a claim's spec.
	claimsVersion int64
}

func newClaimStore() claimStore {
	return claimStore{map[string]claimIndex{}, links[string]{}, map[string]map[types.UID]*workload.Pod{}, 0}
}

// claimIndex holds a namespace's claims under one label that each requires, as "app=api" or "app". It is never changed.
type claimIndex map[string][]*workload.Object

func keysOf(claim *workload.Object) (keys []string) {
	if claim == nil {
		return nil
	}
	// The last is the likeliest to tell claims apart: "name" comes after "instance".
	for _, r := range slices.Backward(claim.Claim.Selector) {
		if workload.Requires(r) {
			for _, value := range r.Values().List() {
				keys = append(keys, r.Key()+"="+value)
			}
			if keys == nil {
				return []string{r.Key()}
			}
			break
		}
	}
	return keys
}

func (x claimIndex) with(ref workload.Ref, old, claim *workload.Object) claimIndex {
	next := make(claimIndex, len(x)+1)
	maps.Copy(next, x)
	for _, key := range slices.Concat(keysOf(old), keysOf(claim)) {
		if next[key] = slices.DeleteFunc(slices.Clone(next[key]), func(other *workload.Object) bool { return other.Ref == ref }); len(next[key]) == 0 {
			delete(next, key)
		}
	}
	for _, key := range keysOf(claim) {
		next[key] = append(next[key], claim)
	}
	return next
}

// ClaimsOf lists the claims that select pods with these labels. The first, which is the oldest, has them.
func (c *Cache) ClaimsOf(namespace string, labels workload.Labels) []*workload.Object {
	defer c.lock()()
	return c.claimsOf(namespace, labels)
}

func (c *Cache) claimsOf(namespace string, labels workload.Labels) (found []*workload.Object) {
	index := c.claims[namespace]
	if len(index) == 0 {
		return nil
	}
	for pair := range labels.Pairs() {
		key, _, _ := strings.Cut(pair, "=")
		found = append(append(found, index[pair]...), index[key]...)
	}
	found = slices.DeleteFunc(found, func(claim *workload.Object) bool { return !claim.Selects(labels) })
	slices.SortFunc(found, OlderClaim)
	return slices.Compact(found)
}

// OlderClaim orders claims by age.
func OlderClaim(a, b *workload.Object) int {
	return cmp.Or(cmp.Compare(a.Created, b.Created), a.Compare(b.Ref))
}

// Claims lists all of them, in no order.
func (c *Cache) Claims() (claims []*workload.Object) {
	defer c.lock()()
	for namespace := range c.claims {
		for ref := range c.inNamespace[namespace] {
			if ref.Kind == workload.ClaimKind.Name {
				claims = append(claims, c.objects[ref])
			}
		}
	}
	return claims
}

// Selection is a workload, or an owner of pods, with all claims that select it, the oldest first.
type Selection struct {
	workload.Ref
	Claims []*workload.Object
}

// Selections lists what a namespace's claims select, in order.
func (c *Cache) Selections(namespace string) (all []Selection) {
	defer c.lock()()
	found := map[workload.Ref][]*workload.Object{}
	c.eachSelectable(namespace, func(ref workload.Ref, labels workload.Labels, pod *workload.Pod) {
		if pod == nil && c.objects[ref].IsPart() && c.objects[ref].Replicas == 0 {
			return // a past revision
		}
		if claims := c.claimsOf(namespace, labels); len(claims) > 0 {
			ref = c.workloadOf(ref)
			found[ref] = append(found[ref], claims...)
		}
	})
	for _, ref := range slices.SortedFunc(maps.Keys(found), workload.Ref.Compare) {
		slices.SortFunc(found[ref], OlderClaim)
		all = append(all, Selection{ref, slices.Compact(found[ref])})
	}
	return all
}

// eachSelectable visits a namespace's templates, and those of its pods that stand for none, under their owners' names.
func (c *Cache) eachSelectable(namespace string, visit func(workload.Ref, workload.Labels, *workload.Pod)) {
	for ref := range c.inNamespace[namespace] {
		visit(ref, c.objects[ref].Labels, nil)
	}
	for _, pod := range c.claimable[namespace] {
		visit(pod.Owner, pod.Labels, pod)
	}
	for owner := range c.selectable[namespace] {
		if template := c.objects[c.groups[owner].workload]; template != nil && len(template.Claims) > 0 {
			continue
		}
		for _, pod := range c.groups[owner].pods {
			visit(owner, pod.Labels, pod)
		}
	}
}

// selectedBy lists the templates, and the pods that stand for none, which a claim selects as it is or as it is stored.
func (c *Cache) selectedBy(claim, stored *workload.Object) (templates []workload.Ref, pods []*workload.Pod) {
	c.eachSelectable(cmp.Or(claim, stored).Namespace, func(ref workload.Ref, labels workload.Labels, pod *workload.Pod) {
		switch {
		case !claim.Selects(labels) && !stored.Selects(labels):
		case pod == nil:
			templates = append(templates, ref)
		default:
			pods = append(pods, pod)
		}
	})
	return templates, pods
}

// SelectedBy lists the workloads whose templates a claim selects, and one pod of each other owner.
func (c *Cache) SelectedBy(claim *workload.Object) (templates []workload.Ref, pods []*workload.Pod) {
	defer c.lock()()
	templates, pods = c.selectedBy(claim, nil)
	templates = slices.DeleteFunc(templates, func(ref workload.Ref) bool { return c.objects[ref].IsPart() })
	slices.SortFunc(templates, workload.Ref.Compare)
	pods = slices.DeleteFunc(pods, func(pod *workload.Pod) bool {
		_, byTemplate := slices.BinarySearchFunc(templates, c.workloadOf(pod.Owner), workload.Ref.Compare)
		return byTemplate
	})
	slices.SortFunc(pods, func(p, q *workload.Pod) int { return cmp.Or(p.Owner.Compare(q.Owner), q.Older(p)) })
	return templates, slices.CompactFunc(pods, func(p, q *workload.Pod) bool { return p.Owner == q.Owner })
}

// affectedByClaim lists the workloads whose demand depends on a claim, or did on the stored one.
func (c *Cache) affectedByClaim(claim *workload.Object) []workload.Ref {
	templates, pods := c.selectedBy(claim, c.objects[claim.Ref])
	affected := sets.New[workload.Ref]()
	for _, ref := range templates {
		affected.Insert(c.affected(c.objects[ref])...)
	}
	for _, pod := range pods {
		affected.Insert(c.workloadOf(pod.Owner))
	}
	return slices.SortedFunc(maps.Keys(affected), workload.Ref.Compare)
}

// claimChanged follows a claim that has come, changed or gone.
func (c *Cache) claimChanged(ref workload.Ref, old, claim *workload.Object) {
	c.claims[ref.Namespace] = c.claims[ref.Namespace].with(ref, old, claim)
	if claim == nil && len(c.claims[ref.Namespace]) == 0 && !slices.ContainsFunc(c.inNamespace[ref.Namespace].UnsortedList(), func(other workload.Ref) bool { return other.Kind == ref.Kind }) {
		delete(c.claims, ref.Namespace)
	}
	c.claimsVersion++
	c.noteChange(cmp.Or(claim, old).Claim.Budget)
	templates, pods := c.selectedBy(claim, old)
	for _, ref := range templates {
		c.replace(ref, c.objects[ref])
	}
	owners := sets.New[workload.Ref]()
	for _, pod := range pods {
		owners.Insert(pod.Owner)
		if pod.Declaration == nil {
			c.claimPod(pod)
		}
	}
	for owner := range owners {
		c.standInFor(owner)
		c.markEverywhere(c.workloadOf(owner)) // for its pods at the gate
	}
}

// noteClaims has the status of those looked at again that select these labels, though they may have none of the pods.
func (c *Cache) noteClaims(namespace string, labels workload.Labels) {
	for _, claim := range c.claimsOf(namespace, labels) {
		c.noteChange(claim.Claim.Budget)
	}
}

// ClaimsVersion is the same for as long as no claim comes, goes or changes its spec.
func (c *Cache) ClaimsVersion() int64 {
	defer c.lock()()
	return c.claimsVersion
}

// HasClaims reports whether the namespace has any.
func (c *Cache) HasClaims(namespace string) bool {
	defer c.lock()()
	return c.claims[namespace] != nil
}

// PutClaimable adds or replaces a pod without the label. If a claim selects it, it counts at the claim's largest.
func (c *Cache) PutClaimable(pod *workload.Pod) {
	defer c.lock()()
	if c.claimable[pod.Namespace] == nil {
		c.claimable[pod.Namespace] = map[types.UID]*workload.Pod{}
	}
	c.claimable[pod.Namespace][pod.UID] = pod
	c.claimPod(pod)
}

// DeleteClaimable forgets such a pod.
func (c *Cache) DeleteClaimable(namespace string, uid types.UID) {
	defer c.lock()()
	if pod := c.claimable[namespace][uid]; pod != nil {
		c.noteClaims(namespace, pod.Labels)
	}
	if delete(c.claimable[namespace], uid); len(c.claimable[namespace]) == 0 {
		delete(c.claimable, namespace)
	}
	if old := c.pods[uid]; old != nil && old.Unlabelled {
		c.replacePod(old, nil)
	}
}

func (c *Cache) claimPod(pod *workload.Pod) {
	c.noteClaims(pod.Namespace, pod.Labels)
	if old := c.pods[pod.UID]; old == nil || old.Unlabelled || old.Version < pod.Version {
		claims := c.claimsOf(pod.Namespace, pod.Labels)
		pod = pod.Under(claims)
		if len(claims) > 0 && claims[0].Claim.Earlier != nil {
			pod.Declaration = claims[0].Claim.Earlier
		}
		c.replacePod(old, pod)
	}
}

// unselectedOf is the labels of pods that run a claimed workload's template, and that its claim misses.
func (g *graph) unselectedOf(object *workload.Object) workload.Labels {
	other := cmp.Or(g.primaryOf(object), g.objects[object.CopyOf])
	if other != nil && len(object.Claims) > 0 && len(other.Claims) == 0 && other.Declaration == nil {
		return other.Labels
	}
	if object.Overridden != nil { // its experiments keep the template's own declaration
		return ""
	}
	return object.Unselected
}
