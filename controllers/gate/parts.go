package gate

import (
	"context"
	"maps"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/decide"
	"github.com/poolbudget/poolbudget/internal/demand"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// This file is what the controllers for poolers and servers use. None of it
// waits for them, so a slow server never holds up a pod.

// Subscribe has notify called after each decision on a budget, and after its
// deletion; only on the leader. Call it before the manager starts. notify must not block.
func (g *Gate) Subscribe(notify func(budget string)) { g.subscribers = append(g.subscribers, notify) }

// Book is a budget as of the last decision; nil if it does not exist, or this replica does not lead.
func (g *Gate) Book(budget string) *decide.Book {
	g.mutex.RLock()
	defer g.mutex.RUnlock()
	return g.books[budget]
}

// Books is Book for every budget.
func (g *Gate) Books() map[string]*decide.Book {
	g.mutex.RLock()
	defer g.mutex.RUnlock()
	return maps.Clone(g.books)
}

// FreshBook is a budget with every grant made so far; nil if it does not exist.
func (g *Gate) FreshBook(budget string) (book *decide.Book) {
	g.cache.With(func(*demand.Index) { book = g.decider.Open(budget, time.Now()) })
	return book
}

// CheckLease returns an error unless this replica may still write.
func (g *Gate) CheckLease() error { return g.lease.Check() }

// Amend has a function applied to every status of the budget that is written
// from now on, in place of the owner's previous one. The status that it gets
// has the stored Observation and conditions. It must be quick, and set only the owner's parts.
func (g *Gate) Amend(budget *demand.Budget, owner string, amend func(*v1alpha1.DatabaseBudgetStatus)) {
	g.cache.With(func(index *demand.Index) {
		if current := index.Budget(budget.Name); current != nil && current.UID == budget.UID {
			g.amendmentsOf(current).byOwner[owner] = amend
		}
	})
	g.statuses.AddAfter(budget.Name, g.statusDelay(g.Book(budget.Name), false))
}

// SetFile is decide.Decider.SetFile.
func (g *Gate) SetFile(budget, pooler string, file *decide.File) {
	g.tell(budget, func(d *decide.Decider) { d.SetFile(budget, pooler, file) })
}

// Regrant changes what a live pooler pod may hold. It fails for a rise that the
// recorded guarantee has no room for, and for a pod that has changed meanwhile.
func (g *Gate) Regrant(ctx context.Context, budget string, uid types.UID, connections int) (err error) {
	var pod *workload.Pod
	g.tell(budget, func(d *decide.Decider) { pod, err = d.Regrant(budget, uid, connections) })
	if err != nil {
		return err
	}
	return g.patchPod(ctx, pod.Namespace, pod.Name, grantPatch(pod))
}

// SetRoleLimits is decide.Decider.SetRoleLimits. Report a lower limit before it
// is applied, and read FreshBook after that; report a higher one once it is applied.
func (g *Gate) SetRoleLimits(budget string, limits map[string]int) {
	g.tell(budget, func(d *decide.Decider) { d.SetRoleLimits(budget, limits) })
}
