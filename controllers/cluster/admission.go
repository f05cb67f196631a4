package cluster

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/verdict"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// Await waits a moment for the cache to show something that the API server is known to hold.
// A watch that is a second behind must not stop deploys: the gate stands behind admission.
func (w *Watcher) Await(ctx context.Context, shown func() bool) {
	if !shown() {
		_ = wait.PollUntilContextTimeout(ctx, time.Millisecond, time.Second, false, func(context.Context) (bool, error) { return shown(), nil })
	}
}

// AwaitBudgets makes sure that a budget is not taken for missing only because it is milliseconds old.
func (w *Watcher) AwaitBudgets(ctx context.Context, names []string) {
	for _, name := range names {
		if name != "" && w.Budget(name) == nil && w.client.Get(ctx, client.ObjectKey{Name: name}, &v1alpha1.DatabaseBudget{}) == nil {
			w.Await(ctx, func() bool { return w.Budget(name) != nil })
		}
	}
}

// Judge is verdict.Reservations.Judge on this replica's view.
func (w *Watcher) Judge(ctx context.Context, reservations *verdict.Reservations, changes []verdict.Change) ([]verdict.Verdict, *verdict.Reservations) {
	w.catchUp(ctx, reservations)
	return reservations.Judge(w.Cache, changes, w.lastSeen, time.Now())
}

// AllClaims lists those that are admitted and may yet be stored, and those that are.
func (w *Watcher) AllClaims(ctx context.Context, reservations *verdict.Reservations) (pending, stored []*workload.Object) {
	w.catchUp(ctx, reservations)
	return reservations.PendingClaims(w.lastSeen, time.Now()), w.Claims()
}

// catchUp waits for the changes that the reservations no longer list.
func (w *Watcher) catchUp(ctx context.Context, reservations *verdict.Reservations) {
	for kind, landing := range reservations.Landed {
		w.Await(ctx, func() bool {
			return versionIn(w.reached.Load(kind)) >= landing.Version || !time.Now().Before(landing.Expires)
		})
	}
}

func (w *Watcher) lastSeen(object *workload.Object) workload.Version {
	return versionIn(w.seen.Get(object.UID))
}

func versionIn(stored any, _ bool) workload.Version {
	version, _ := stored.(workload.Version)
	return version
}
