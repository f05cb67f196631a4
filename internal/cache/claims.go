package cache

import (
	"cmp"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/poolbudget/poolbudget/internal/workload"
)

// claimStore holds, by namespace, the claims and what they may select.
type claimStore struct {
	claims      map[string]claimIndex
	inNamespace links[string]
	byLabel     map[string]*labelIndex
	// claimable holds the pods without the label, as they were read. Those that a claim selects are among the pods too, under its declaration.
	claimable map[string]map[types.UID]*workload.Pod
	// claimsVersion grows with each change to a claim's spec.
	claimsVersion int64
}

func newClaimStore() claimStore {
	return claimStore{map[string]claimIndex{}, links[string]{}, map[string]*labelIndex{}, map[string]map[types.UID]*workload.Pod{}, 0}
}

// ClaimsOf lists the claims that select pods with these labels. The first, which is the oldest, has them.
func (c *Cache) ClaimsOf(namespace string, labels workload.Labels) []*workload.Object {
	defer c.lock()()
	return c.claimsOf(namespace, labels)
}

func (c *Cache) claimsOf(namespace string, labels workload.Labels) []*workload.Object {
	return c.claims[namespace].selecting(labels)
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
	for _, s := range c.selectables(namespace) {
		pastRevision := s.template != nil && s.template.IsPart() && s.template.Replicas == 0
		if pastRevision || c.coveredByTemplate(s) {
			continue
		}
		ref, labels := s.read()
		if claims := c.claimsOf(namespace, labels); len(claims) > 0 {
			ref = c.workloadOf(ref)
			found[ref] = append(found[ref], claims...)
		}
	}
	for _, ref := range slices.SortedFunc(maps.Keys(found), workload.Ref.Compare) {
		slices.SortFunc(found[ref], OlderClaim)
		all = append(all, Selection{ref, slices.Compact(found[ref])})
	}
	return all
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
	if claim == nil && len(c.claims[ref.Namespace].byLabel) == 0 && !slices.ContainsFunc(c.inNamespace[ref.Namespace].UnsortedList(), func(other workload.Ref) bool { return other.Kind == ref.Kind }) {
		delete(c.claims, ref.Namespace)
		delete(c.byLabel, ref.Namespace)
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
	return c.hasClaims(namespace)
}

func (c *Cache) hasClaims(namespace string) bool { return c.claims[namespace].byLabel != nil }

// PutClaimable adds or replaces a pod without the label. If a claim selects it, it counts at the claim's largest.
func (c *Cache) PutClaimable(pod *workload.Pod) {
	defer c.lock()()
	if c.claimable[pod.Namespace] == nil {
		c.claimable[pod.Namespace] = map[types.UID]*workload.Pod{}
	}
	c.byLabel[pod.Namespace].replace(selectable{pod: c.claimable[pod.Namespace][pod.UID]}, selectable{pod: pod})
	c.claimable[pod.Namespace][pod.UID] = pod
	c.claimPod(pod)
}

// DeleteClaimable forgets such a pod.
func (c *Cache) DeleteClaimable(namespace string, uid types.UID) {
	defer c.lock()()
	if pod := c.claimable[namespace][uid]; pod != nil {
		c.noteClaims(namespace, pod.Labels)
		c.byLabel[namespace].replace(selectable{pod: pod}, selectable{})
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
