package cache

import (
	"iter"
	"slices"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/poolbudget/poolbudget/internal/workload"
)

// podStore holds the labelled pods by their direct owners, and each workload's unlabelled ones.
type podStore struct {
	pods   map[types.UID]*workload.Pod
	groups map[workload.Ref]*group
	// owners holds the owners of each workload's pods.
	owners links[workload.Ref]
	// selectable holds, by namespace, the owners that have had pods whose labels are kept.
	selectable links[string]
	// waitingIn counts the pods at the gate by namespace, and waitingFor by budget.
	waitingIn, waitingFor map[string]int

	unlabelled map[workload.Ref][]*workload.Pod
	// unlisted holds the workloads whose unlabelled pods are not known yet.
	unlisted sets.Set[workload.Ref]
}

type group struct {
	workload workload.Ref
	pods     map[types.UID]*workload.Pod
}

func newPodStore() podStore {
	return podStore{
		pods: map[types.UID]*workload.Pod{}, groups: map[workload.Ref]*group{}, owners: links[workload.Ref]{}, selectable: links[string]{},
		waitingIn: map[string]int{}, waitingFor: map[string]int{},
		unlabelled: map[workload.Ref][]*workload.Pod{}, unlisted: sets.New[workload.Ref](),
	}
}

// Pod returns nil for a pod that is gone.
func (c *Cache) Pod(uid types.UID) *workload.Pod {
	defer c.lock()()
	return c.pods[uid]
}

// PutPod adds a labelled pod, or replaces an older version of it, from which it takes when it came to the gate.
func (c *Cache) PutPod(pod *workload.Pod) {
	defer c.lock()()
	if old := c.pods[pod.UID]; old == nil {
		c.replacePod(nil, pod)
	} else if old.Version < pod.Version {
		if !old.Queued {
			pod.Seen = old.Seen
		}
		c.replacePod(old, pod)
	}
}

// AssumePod replaces a pod with what a patch will make of it, and reports false if the pod has moved on.
// A patch names the version that it applies to, so the next version shows its outcome for good.
func (c *Cache) AssumePod(pod *workload.Pod) bool {
	defer c.lock()()
	old := c.pods[pod.UID]
	if old == nil || old.Version != pod.Version {
		return false
	}
	c.replacePod(old, pod)
	return true
}

// DeletePod forgets a pod.
func (c *Cache) DeletePod(uid types.UID) {
	defer c.lock()()
	if old := c.pods[uid]; old != nil && !old.Unlabelled { // else it has only lost its label
		c.replacePod(old, nil)
	}
}

// WaitingIn is the number of a namespace's pods at the gate.
func (c *Cache) WaitingIn(namespace string) int {
	defer c.lock()()
	return c.waitingIn[namespace]
}

// PodsWithoutBudget counts the pods that name a budget which does not exist, once for each.
func (c *Cache) PodsWithoutBudget() (pods int) {
	defer c.lock()()
	for _, pod := range c.pods {
		for _, name := range budgetsOf(pod) {
			if c.budgets[name] == nil {
				pods++
			}
		}
	}
	return pods
}

func (c *Cache) replacePod(old, pod *workload.Pod) {
	if pod != nil && (pod.Stopped || pod.Declaration == nil) {
		pod = nil
	}
	if old != nil {
		g := c.groups[old.Owner]
		c.count(old, g, -1)
		delete(c.pods, old.UID)
		c.byLabel[old.Namespace].replace(selectable{pod: old}, selectable{})
		if delete(g.pods, old.UID); len(g.pods) == 0 {
			delete(c.groups, old.Owner)
			c.owners.remove(g.workload, old.Owner)
			c.selectable.remove(old.Namespace, old.Owner)
		}
	}
	if pod != nil {
		g := c.groups[pod.Owner]
		if g == nil {
			g = &group{c.workloadOf(pod.Owner), map[types.UID]*workload.Pod{}}
			c.groups[pod.Owner] = g
			c.owners.add(g.workload, pod.Owner)
		}
		if pod.Labels != "" {
			c.selectable.add(pod.Namespace, pod.Owner)
			c.byLabel[pod.Namespace].replace(selectable{}, selectable{pod: pod})
		}
		c.pods[pod.UID], g.pods[pod.UID] = pod, pod
		c.count(pod, g, 1)
	}
	if old == nil || pod == nil || old.Owner != pod.Owner || old.Labels != pod.Labels || !old.Declaration.Equal(pod.Declaration) {
		for _, changed := range [...]*workload.Pod{old, pod} {
			if changed == nil {
				continue
			}
			c.noteClaims(changed.Namespace, changed.Labels)
			if c.standInOf(changed) != nil {
				c.standInFor(changed.Owner)
			}
		}
	}
	c.settleIfDue()
}

func (c *Cache) count(pod *workload.Pod, g *group, sign int) {
	add := func(counts map[string]int, key string, counted bool) {
		if counted {
			counts[key] += sign
		}
		if counts[key] == 0 {
			delete(counts, key)
		}
	}
	add(c.waitingIn, pod.Namespace, pod.Gated && !pod.Terminating())
	for _, budget := range c.listedIn(pod) {
		c.mark(budget, g.workload)
	}
	for _, budget := range budgetsOf(pod) {
		add(c.waitingFor, budget, pod.Waiting())
	}
}

// listedIn leaves out the budgets that do not exist, but for the label's. Else any pod could cost as much as 32.
func (c *Cache) listedIn(pod *workload.Pod) []string {
	budgets := budgetsOf(pod)
	if len(budgets) == 1 {
		return budgets
	}
	return slices.DeleteFunc(slices.Clone(budgets), func(name string) bool { return name != pod.Declaration.Budget && c.budgets[name] == nil })
}

// markPodsOf is for a budget that has come or gone.
func (c *Cache) markPodsOf(budget string) {
	for _, pod := range c.pods {
		if pod.Declaration.Budget != budget && slices.Contains(budgetsOf(pod), budget) {
			c.mark(budget, c.groups[pod.Owner].workload)
			c.mark(pod.Declaration.Budget, c.groups[pod.Owner].workload)
		}
	}
}

// budgetsOf includes the grant's, so that editing a running pod's label frees nothing.
func budgetsOf(pod *workload.Pod) []string {
	budgets := pod.Declaration.Budgets
	for _, charge := range pod.Grant {
		if budget := charge.Account.Budget(); !slices.Contains(budgets, budget) {
			budgets = append(slices.Clip(budgets), budget)
		}
	}
	return budgets
}

// regroup moves those of a workload's pods that belong to another by now.
func (c *Cache) regroup(ref workload.Ref) {
	for owner := range c.owners[ref] {
		if next := c.workloadOf(owner); next != ref {
			c.markEverywhere(ref)
			c.owners.remove(ref, owner)
			c.owners.add(next, owner)
			c.groups[owner].workload = next
			c.markEverywhere(next)
		}
	}
}

func (p *podStore) podsOf(ref workload.Ref) iter.Seq[*workload.Pod] {
	return func(yield func(*workload.Pod) bool) {
		for owner := range p.owners[ref] {
			for _, pod := range p.groups[owner].pods {
				if !yield(pod) {
					return
				}
			}
		}
	}
}

// standInFor makes a workload of an owner whose kind is unknown, for as long
// as it has pods that state max-pods, or whose claim does. The newest speaks for all.
func (c *Cache) standInFor(owner workload.Ref) {
	if owner.Known() {
		return
	}
	var newest *workload.Pod
	var standIn *workload.Object
	for pod := range c.podsOf(owner) {
		if newest != nil && pod.Older(newest) < 0 {
			continue
		}
		if own := c.standInOf(pod); own != nil {
			newest, standIn = pod, own
		}
	}
	c.replace(owner, standIn)
}

func (c *Cache) standInOf(pod *workload.Pod) *workload.Object {
	return pod.Under(c.claimsOf(pod.Namespace, pod.Labels)).StandIn()
}
