package cache

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/poolbudget/poolbudget/internal/demand"
	"github.com/poolbudget/poolbudget/internal/snapshot"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// mostDeferred bounds the work that waits for a reader, who on a follower may never come.
const mostDeferred = 4096

// rosters holds each budget's workloads, and what has changed.
type rosters struct {
	byBudget map[string]*roster
	deferred int
	// changed is nil until somebody asks for it, which only the leader does.
	changed sets.Set[string]
	signals chan struct{}
}

func newRosters() rosters {
	return rosters{byBudget: map[string]*roster{}, signals: make(chan struct{}, 1)}
}

// roster is one budget's workloads.
type roster struct {
	// sorted is the list as last read, and is never changed.
	sorted []*snapshot.Workload
	// edits is what has changed since; each is nil until it has been joined again.
	edits map[workload.Ref]*snapshot.Workload
	// untaken is what has changed since TakeChanges; nil before the first call.
	untaken sets.Set[workload.Ref]
}

func (r *roster) refs() []workload.Ref {
	refs := slices.Collect(maps.Keys(r.edits))
	for _, w := range r.sorted {
		refs = append(refs, w.Ref)
	}
	return refs
}

// Changed delivers a value after any change. It has one reader.
func (c *Cache) Changed() <-chan struct{} { return c.signals }

// TakeChanged returns the budgets that anything has changed for since the
// last call, at the first call all, and whether pods wait for each.
func (c *Cache) TakeChanged() (podsWait map[string]bool) {
	defer c.lock()()
	c.refresh()
	if c.changed == nil {
		c.changed = sets.KeySet(c.budgets).Union(sets.KeySet(c.byBudget))
	}
	podsWait = make(map[string]bool, len(c.changed))
	for name := range c.changed {
		podsWait[name] = c.waitingFor[name] > 0
	}
	c.changed = sets.New[string]()
	return podsWait
}

// TakeChanges returns a budget and those of its workloads that have changed since the
// last call. complete is false if that does not say all, as when a workload has gone.
func (c *Cache) TakeChanges(name string) (budget *demand.Budget, changed []*snapshot.Workload, complete bool) {
	defer c.lock()()
	c.refresh()
	r := c.byBudget[name]
	if r == nil {
		return c.budgets[name], nil, false
	}
	complete = r.untaken != nil
	for ref := range r.untaken {
		w := c.current(name, r, ref)
		changed, complete = append(changed, w), complete && w != nil
	}
	r.untaken = sets.New[workload.Ref]()
	return c.budgets[name], changed, complete
}

// Input is all that bears on a budget now.
func (c *Cache) Input(name string) snapshot.Input {
	defer c.lock()()
	c.refresh()
	return snapshot.Input{Budget: c.budgets[name], Workloads: c.settle(name), Namespaces: func(namespace string) labels.Set {
		defer c.lock()()
		return c.namespaceLabels(namespace)
	}}
}

func (r *rosters) signal() {
	select {
	case r.signals <- struct{}{}:
	default:
	}
}

func (r *rosters) noteChange(budget string) {
	if r.changed != nil {
		r.changed.Insert(budget)
	}
	r.signal()
}

func (r *rosters) rosterOf(budget string) *roster {
	if r.byBudget[budget] == nil {
		r.byBudget[budget] = &roster{edits: map[workload.Ref]*snapshot.Workload{}}
	}
	return r.byBudget[budget]
}

// mark has a workload joined again before a budget is next read.
func (r *rosters) mark(budget string, ref workload.Ref) {
	own := r.rosterOf(budget)
	own.edits[ref] = nil
	if own.untaken != nil {
		own.untaken.Insert(ref)
	}
	r.deferred++
	r.noteChange(budget)
}

// markEverywhere marks a workload in each budget that it or its pods name.
func (c *Cache) markEverywhere(ref workload.Ref) {
	var budgets []string
	note := func(names ...string) {
		for _, name := range names {
			if !slices.Contains(budgets, name) {
				budgets = append(budgets, name)
				c.mark(name, ref)
			}
		}
	}
	for _, member := range c.members[ref] {
		note(member.Budget)
	}
	for _, part := range c.partsOf(ref) {
		note(part.Declaration.Budgets...)
	}
	for pod := range c.podsOf(ref) {
		note(c.listedIn(pod)...)
	}
}

// settleIfDue must not run in the middle of a change, which it would take for done.
func (c *Cache) settleIfDue() {
	if len(c.stale) > mostDeferred || c.deferred > mostDeferred+len(c.pods) {
		c.refresh()
		for name := range c.byBudget {
			c.settle(name)
		}
		c.deferred = 0
	}
}

// settle takes a budget's edits into its list.
func (c *Cache) settle(name string) []*snapshot.Workload {
	r := c.byBudget[name]
	if r == nil {
		return nil
	}
	if len(r.edits) > 0 {
		rest, next := snapshot.Input{Workloads: r.sorted}, make([]*snapshot.Workload, 0, len(r.sorted)+len(r.edits))
		for _, ref := range slices.SortedFunc(maps.Keys(r.edits), workload.Ref.Compare) {
			at, found := rest.Find(ref)
			next, rest.Workloads = append(next, rest.Workloads[:at]...), rest.Workloads[at:]
			if found {
				rest.Workloads = rest.Workloads[1:]
			}
			if w := c.current(name, r, ref); w != nil {
				next = append(next, w)
			}
		}
		next = append(next, rest.Workloads...)
		r.sorted, r.edits = next, map[workload.Ref]*snapshot.Workload{}
	}
	if len(r.sorted) == 0 {
		delete(c.byBudget, name)
	}
	return r.sorted
}

// current returns nil for a workload that has no part in the budget.
func (c *Cache) current(name string, r *roster, ref workload.Ref) *snapshot.Workload {
	w, edited := r.edits[ref]
	if edited && w == nil {
		w = c.join(name, ref)
		r.edits[ref] = w
	} else if at, found := (snapshot.Input{Workloads: r.sorted}).Find(ref); !edited && found {
		w = r.sorted[at]
	}
	return w
}
